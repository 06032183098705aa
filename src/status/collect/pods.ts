// Reads what `status` needs to know about pods: their labels, their readiness and the Secrets that they mount.

import type { Workspace } from '../../backends/workspace.ts';
import { type JsonObject, objectAt, stringAt } from '../../common/json.ts';
import type { KubeObject } from '../../kube/objects.ts';
import {
  type PodNotReady,
  type SecretUse,
  secretUsesOf,
  selectorMatches,
  whyPodNotReady,
  workloadOf,
} from '../../kube/pods.ts';
import { isListed, type ListResult, listInNamespace } from '../../probe/routes.ts';

export interface Pod {
  name: string;
  labels: JsonObject;
  serviceAccount: string;
  workload: string | undefined;
  secrets: SecretUse[];
  notReady: PodNotReady | undefined;
  /** When the kubelet accepted the pod. It is NaN if that has not happened. */
  startTime: number;
}

/** Lists the pods that have not terminated. */
export function listPods(workspace: Workspace, namespace: string): Promise<ListResult<Pod>> {
  return listInNamespace(workspace, 'Pod', { namespace }, (pod) => (hasTerminated(pod) ? [] : [summarizePod(pod)]));
}

function hasTerminated(pod: KubeObject): boolean {
  const phase = stringAt(pod, 'status', 'phase');
  return phase === 'Succeeded' || phase === 'Failed';
}

function summarizePod(pod: KubeObject): Pod {
  return {
    name: pod.metadata.name,
    labels: objectAt(pod, 'metadata', 'labels'),
    serviceAccount: stringAt(pod, 'spec', 'serviceAccountName') ?? 'default',
    workload: workloadOf(pod),
    secrets: secretUsesOf(pod),
    notReady: whyPodNotReady(pod),
    startTime: Date.parse(stringAt(pod, 'status', 'startTime') ?? ''),
  };
}

/** Returns the pods that match the Service's selector, or none if the pods could not be listed. */
export function podsSelectedBy(service: KubeObject | undefined, pods: ListResult<Pod>): Pod[] {
  const matchLabels = objectAt(service, 'spec', 'selector');
  if (!isListed(pods) || Object.keys(matchLabels).length === 0) return [];
  return pods.filter(({ labels }) => selectorMatches({ matchLabels }, labels));
}

export function mountedSecretNames(pods: Pod[]): Set<string> {
  return new Set(pods.flatMap(({ secrets }) => secrets.map(({ name }) => name)));
}

export function mountsSecret({ secrets }: Pod, secret: KubeObject): boolean {
  return secrets.some(({ name }) => name === secret.metadata.name);
}
