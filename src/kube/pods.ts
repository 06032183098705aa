import type { JsonObject } from '../common/json.ts';
import { at, listAt, objectAt, textAt } from '../common/json.ts';
import type { KubeObject } from './objects.ts';

/** Of a Pod, or of anything with a pod template. */
export function podSpecOf(object: KubeObject): unknown {
  const spec = at(object, 'spec', 'jobTemplate', 'spec') ?? object.spec;
  return at(spec, 'template', 'spec') ?? spec;
}

/** The names of the Secrets that its pods get, as files or as variables. */
export function secretsUsedBy(object: KubeObject): string[] {
  const spec = podSpecOf(object);
  const mounted = listAt(spec, 'volumes').flatMap((volume) => [
    textAt(volume, 'secret', 'secretName'),
    ...listAt(volume, 'projected', 'sources').map((source) => textAt(source, 'secret', 'name')),
  ]);
  const inVariables = [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')].flatMap((container) => [
    ...listAt(container, 'env').map((variable) => textAt(variable, 'valueFrom', 'secretKeyRef', 'name')),
    ...listAt(container, 'envFrom').map((source) => textAt(source, 'secretRef', 'name')),
  ]);
  return [...mounted, ...inVariables].flatMap((name) => name ?? []);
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
