import type { JsonObject } from '../common/json.ts';
import { at, listAt, objectAt, textAt } from '../common/json.ts';
import type { KubeObject } from './objects.ts';

/** Of a Pod, or of anything with a pod template. */
export function podSpecOf(object: KubeObject): unknown {
  const spec = at(object, 'spec', 'jobTemplate', 'spec') ?? object.spec;
  return at(spec, 'template', 'spec') ?? spec;
}

/** The Secrets that its pods get, as files or as variables. A pod starts without one that is optional. */
export function secretUsesOf(object: KubeObject): { name: string; optional: boolean }[] {
  const spec = podSpecOf(object);
  const mounted = listAt(spec, 'volumes').flatMap((volume) => [volume, ...listAt(volume, 'projected', 'sources')]);
  const inVariables = [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')].flatMap((container) => [
    ...listAt(container, 'env').map((variable) => at(variable, 'valueFrom', 'secretKeyRef')),
    ...listAt(container, 'envFrom').map((source) => at(source, 'secretRef')),
  ]);
  return [...mounted.map((source) => at(source, 'secret')), ...inVariables].flatMap((use) => {
    const name = textAt(use, 'secretName') ?? textAt(use, 'name');
    return name ? { name, optional: at(use, 'optional') === true } : [];
  });
}

export function usesSecret(object: KubeObject, secretName: string): boolean {
  return secretUsesOf(object).some(({ name }) => name === secretName);
}

/** The Deployment, StatefulSet or DaemonSet that made a pod, as kubectl names it. */
export function workloadOf(pod: KubeObject): string | undefined {
  const owner = listAt(pod, 'metadata', 'ownerReferences').find((reference) => at(reference, 'controller'));
  const kind = textAt(owner, 'kind');
  const name = textAt(owner, 'name') ?? '';
  if (kind === 'StatefulSet' || kind === 'DaemonSet') return `${kind.toLowerCase()}/${name}`;
  // A Deployment names its ReplicaSets after itself and this label.
  const suffix = `-${textAt(pod, 'metadata', 'labels', 'pod-template-hash')}`;
  return kind === 'ReplicaSet' && name.endsWith(suffix) ? `deployment/${name.slice(0, -suffix.length)}` : undefined;
}

/** A LabelSelector. One that is left out selects everything. */
export function selects(selector: unknown, labels: JsonObject): boolean {
  const pairs = Object.entries(objectAt(selector, 'matchLabels'));
  return (
    pairs.every(([key, value]) => at(labels, key) === value) &&
    listAt(selector, 'matchExpressions').every((expression) => holds(expression, labels))
  );
}

function holds(expression: unknown, labels: JsonObject): boolean {
  const value = at(labels, textAt(expression, 'key') ?? '');
  const operator = textAt(expression, 'operator');
  if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
  return listAt(expression, 'values').includes(value) === (operator === 'In');
}
