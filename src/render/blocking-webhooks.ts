// Exempts the printed workloads and their pods from the fail-closed webhooks in the manifests. Such a webhook would otherwise
// reject the pod that has to create its certificate, and then every other pod as well.

import type { Workspace } from '../backends/workspace.ts';
import { listIfReadable } from '../certmanager/limitations.ts';
import { groupBy } from '../common/collections.ts';
import { type FieldChange, type JsonObject, listAt, objectAt, stringAt, withValues } from '../common/json.ts';
import { displayName, type KubeObject, type Manifest, refOf } from '../kube/objects.ts';
import { podSpecOf, podTemplateOf } from '../kube/pods.ts';
import type { Store } from '../kube/store.ts';
import {
  BINDING,
  blockingWebhooks,
  exemptionFor,
  namespaceLabelsOf,
  REQUESTS_BY_WORKLOAD,
  type RequiredRequest,
  SECRET_WRITE,
} from '../targets/pod-admission.ts';

/** The objects of one kind and one namespace that must be admitted, and that every selector treats alike. */
interface Admission {
  request: RequiredRequest;
  labels: JsonObject;
  namespaceLabels: JsonObject;
  /** The ServiceAccounts of their pods, as NAMESPACE/NAME. */
  accounts: string[];
}

export async function exemptFromBlockingWebhooks(workspace: Workspace, renderedObjects: Manifest[]): Promise<void> {
  const { store, log } = workspace;
  const admissions = await admissionsOf(store, renderedObjects);
  const kinds = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'] as const;
  const textPattern = /\b(?:pods|deployments|replicasets|jobs|cronjobs|secrets)\b|\*/;
  for (const target of await listIfReadable(workspace, kinds, { textPattern })) {
    const blocked = admissions.flatMap((admission) => {
      const { labels, namespaceLabels, request } = admission;
      return blockingWebhooks(target, request, labels, namespaceLabels).map((entry) => ({ ...admission, entry }));
    });
    const changes: FieldChange[] = [];
    for (const ofWebhook of groupBy(blocked, ({ entry }) => entry.path.join()).values()) {
      const { entry } = ofWebhook[0];
      changes.push(withExemptions(target, [...entry.path.slice(0, -1), 'matchConditions'], ofWebhook));
      log.info(
        `${displayName(refOf(target))} (${entry.name}) would keep webhook-certgen from starting, so the output exempts the ServiceAccounts of webhook-certgen from that webhook. The exemption is in matchConditions, which needs Kubernetes 1.28 or later.`,
      );
    }
    if (changes.length > 0) await store.update(target, withValues(target, changes));
  }
}

function withExemptions(target: KubeObject, path: FieldChange[0], blocked: Admission[]): FieldChange {
  const added = [...groupBy(blocked, ({ request }) => request.kind).values()].map((ofKind) => {
    const accounts = new Set(ofKind.flatMap((admission) => admission.accounts));
    return exemptionFor('exempt-webhook-certgen', accounts, ofKind[0].request);
  });
  const others = listAt(target, ...path).filter((other) => !added.some(({ name }) => name === stringAt(other, 'name')));
  return [path, [...others, ...added]];
}

async function admissionsOf(store: Store, renderedObjects: Manifest[]): Promise<Admission[]> {
  const admissions = new Map<string, Admission>();
  for (const workload of renderedObjects) {
    const { namespace } = workload.metadata;
    const account = stringAt(podSpecOf(workload), 'serviceAccountName');
    if (!namespace || !account) continue;
    const namespaceLabels = namespaceLabelsOf(namespace, await store.get({ kind: 'Namespace', name: namespace }));
    for (const request of [...(REQUESTS_BY_WORKLOAD[workload.kind] ?? []), BINDING, SECRET_WRITE]) {
      const labels = labelsIn(request, workload);
      const key = JSON.stringify([request.kind, namespace, labels]);
      const admission = admissions.get(key) ?? { request, labels, namespaceLabels, accounts: [] };
      admission.accounts.push(`${namespace}/${account}`);
      admissions.set(key, admission);
    }
  }
  return [...admissions.values()];
}

/** Returns the labels of the request's object. The objects that a controller creates get those of the pod template. */
function labelsIn(request: RequiredRequest, workload: Manifest): JsonObject {
  if (request === BINDING || request === SECRET_WRITE) return {};
  return objectAt(request.kind === workload.kind ? workload : podTemplateOf(workload), 'metadata', 'labels');
}
