import { at, type JsonObject, listAt, objectAt, textAt } from '../common/json.ts';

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
