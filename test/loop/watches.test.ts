import { expect, test } from 'vitest';
import { planWatches } from '../../src/loop/watches.ts';

const crds = (count: number) =>
  Array.from({ length: count }, (_, index) => ({ kind: 'CustomResourceDefinition', name: `c${index}` }));
const SECRET = { kind: 'Secret', name: 'tls', namespace: 'app' };
const ALL_CRDS = { kind: 'CustomResourceDefinition', name: '' };

test.each([
  ['eight objects of a kind, each named twice', [...crds(8), ...crds(8)], crds(8)],
  ['nine objects of a kind', crds(9), [ALL_CRDS]],
  ['an API group', [...crds(1), ALL_CRDS], [ALL_CRDS]],
])('the watches for %s', (_name, refs, expected) => {
  expect(planWatches([SECRET, ...refs])).toEqual([SECRET, ...expected]);
});
