// Reads pods and pod templates: the Secrets that they use, their owner, their readiness and their labels.

import { fieldAt, type JsonObject, listAt, objectAt, stringAt } from '../common/json.ts';
import type { KubeObject } from './objects.ts';

/** Returns a workload's pod template. A Pod counts as its own template. */
export function podTemplateOf(object: JsonObject): unknown {
  const spec = fieldAt(object, 'spec', 'jobTemplate', 'spec') ?? object.spec;
  return fieldAt(spec, 'template') ?? object;
}

export function podSpecOf(object: JsonObject): unknown {
  return fieldAt(podTemplateOf(object), 'spec');
}

export interface SecretUse {
  name: string;
  /** True if the pod can start without the Secret. */
  optional: boolean;
  /** True if a running pod never sees updates, because the Secret is in an environment variable or a subPath mount. */
  neverUpdates: boolean;
  /** The keys that the pod names. The list is empty if the pod takes whichever keys the Secret has. */
  keys: string[];
}

/** Returns the Secrets that the object's pods use, as volumes or as environment variables. */
export function secretUsesOf(object: KubeObject): SecretUse[] {
  const spec = podSpecOf(object);
  const containers = [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')];
  const volumeMounts = containers.flatMap((container) => listAt(container, 'volumeMounts'));
  const fromVolumes = listAt(spec, 'volumes').flatMap((volume) => usesInVolume(volume, volumeMounts));
  return [...fromVolumes, ...containers.flatMap(usesInEnvironment)];
}

function usesInVolume(volume: unknown, volumeMounts: unknown[]): SecretUse[] {
  const ownMounts = volumeMounts.filter((mount) => fieldAt(mount, 'name') === fieldAt(volume, 'name'));
  const hasSubPathMount = ownMounts.some((mount) => fieldAt(mount, 'subPath') || fieldAt(mount, 'subPathExpr'));
  const projectedSources = listAt(volume, 'projected', 'sources');
  // Without `items`, each file is named after its key. If a volume has several sources, a file may come from any of them.
  const subPathKeys = projectedSources.length > 1 ? [] : ownMounts.flatMap((mount) => stringAt(mount, 'subPath') || []);
  return [volume, ...projectedSources].flatMap((source) => {
    const itemKeys = listAt(source, 'secret', 'items').flatMap((item) => stringAt(item, 'key') ?? []);
    return toSecretUses(fieldAt(source, 'secret'), hasSubPathMount, itemKeys.length > 0 ? itemKeys : subPathKeys);
  });
}

function usesInEnvironment(container: unknown): SecretUse[] {
  const fromVariables = listAt(container, 'env').flatMap((variable) => {
    const reference = fieldAt(variable, 'valueFrom', 'secretKeyRef');
    const key = stringAt(reference, 'key');
    return toSecretUses(reference, true, key ? [key] : []);
  });
  const fromSources = listAt(container, 'envFrom').map((source) => fieldAt(source, 'secretRef'));
  return [...fromVariables, ...fromSources.flatMap((reference) => toSecretUses(reference, true, []))];
}

function toSecretUses(reference: unknown, neverUpdates: boolean, keys: string[]): SecretUse[] {
  const name = stringAt(reference, 'secretName') ?? stringAt(reference, 'name');
  return name ? [{ name, optional: fieldAt(reference, 'optional') === true, neverUpdates, keys }] : [];
}

/** Returns the Deployment, StatefulSet or DaemonSet that controls a pod, in kubectl's form `kind/name`. */
export function workloadOf(pod: KubeObject): string | undefined {
  const owner = listAt(pod, 'metadata', 'ownerReferences').find((reference) => fieldAt(reference, 'controller'));
  const kind = stringAt(owner, 'kind');
  const name = stringAt(owner, 'name') ?? '';
  if (kind === 'StatefulSet' || kind === 'DaemonSet') return `${kind.toLowerCase()}/${name}`;
  // A ReplicaSet is named after its Deployment, followed by the value of the pod-template-hash label.
  const suffix = `-${stringAt(pod, 'metadata', 'labels', 'pod-template-hash')}`;
  return kind === 'ReplicaSet' && name.endsWith(suffix) ? `deployment/${name.slice(0, -suffix.length)}` : undefined;
}

export interface PodNotReady {
  /** The reason as the STATUS column of "kubectl get pods" shows it, such as CrashLoopBackOff. */
  reason: string;
  /** The name of a container that has crashed. Its log should show the cause. */
  crashedContainer?: string | undefined;
}

/** Returns the reason why a pod is not ready, or undefined if it is ready. */
export function whyPodNotReady(pod: KubeObject): PodNotReady | undefined {
  if (pod.metadata.deletionTimestamp) return { reason: 'Terminating' };
  const condition = (type: string): unknown =>
    listAt(pod, 'status', 'conditions').find((candidate) => fieldAt(candidate, 'type') === type);
  if (fieldAt(condition('Ready'), 'status') === 'True') return undefined;

  const containers = [...listAt(pod, 'status', 'initContainerStatuses'), ...listAt(pod, 'status', 'containerStatuses')];
  for (const container of containers) {
    const waiting = stringAt(container, 'state', 'waiting', 'reason');
    if (waiting === 'CrashLoopBackOff' || fieldAt(container, 'state', 'terminated', 'exitCode')) {
      const reason = waiting ?? stringAt(container, 'state', 'terminated', 'reason') ?? 'Error';
      return { reason, crashedContainer: stringAt(container, 'name') };
    }
    if (waiting) return { reason: waiting };
  }
  return {
    reason: stringAt(condition('PodScheduled'), 'reason') ?? stringAt(condition('Ready'), 'reason') ?? 'Pending',
  };
}

/** Returns true if the labels match a LabelSelector. A missing selector matches everything. */
export function selectorMatches(selector: unknown, labels: JsonObject): boolean {
  const matchLabels = Object.entries(objectAt(selector, 'matchLabels'));
  return (
    matchLabels.every(([key, value]) => fieldAt(labels, key) === value) &&
    listAt(selector, 'matchExpressions').every((expression) => expressionMatches(expression, labels))
  );
}

function expressionMatches(expression: unknown, labels: JsonObject): boolean {
  const value = fieldAt(labels, stringAt(expression, 'key') ?? '');
  const operator = stringAt(expression, 'operator');
  if (operator === 'Exists') return value !== undefined;
  if (operator === 'DoesNotExist') return value === undefined;
  const isListed = listAt(expression, 'values').includes(value);
  return operator === 'In' ? isListed : !isListed;
}
