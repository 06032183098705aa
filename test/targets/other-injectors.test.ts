// Which of cainjector's annotations takes effect, and what is left of a target without them.

import { expect, test } from 'vitest';
import { injectorAnnotationOf, withoutInjectorAnnotations } from '../../src/targets/other-injectors.ts';

const FROM = 'cert-manager.io/inject-ca-from';
const target = (annotations?: object) => ({ kind: 'APIService', metadata: { name: 'a', annotations } });

test.each([
  [{ [FROM]: ' app/serving ' }, { source: 'Certificate', value: 'app/serving' }],
  [
    { [FROM]: 'app/serving', [`${FROM}-secret`]: 'app/tls' },
    { source: 'Secret', value: 'app/tls' },
  ],
  [{ 'cert-manager.io/inject-apiserver-ca': 'false' }, undefined],
  [{ [FROM]: '' }, undefined],
])('the annotations %j ask for %j', (annotations, expected) => {
  expect(injectorAnnotationOf(target(annotations))).toEqual(expected && expect.objectContaining(expected));
});

test.each([
  [{ [FROM]: 'app/serving' }, undefined],
  [{ [FROM]: 'app/serving', mine: 'x' }, { mine: 'x' }],
  [{}, {}],
])('the annotations %j become %j', (before, after) => {
  expect(withoutInjectorAnnotations(target(before))).toEqual(target(after));
});
