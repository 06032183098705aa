// Which webhooks can keep a pod from being created.

import { expect, test } from 'vitest';
import { blockingWebhooks, matchesPodCreation, namespaceLabelsOf } from '../../src/targets/pod-admission.ts';
import { webhooks } from '../support/objects.ts';

const POD_CREATION = { apiGroups: [''], operations: ['CREATE'], resources: ['pods'] };

function configuration(changes: object) {
  const target = webhooks('Validating', 'a', { name: 'hook', namespace: 'app' });
  const webhook = { ...target.webhooks[0], objectSelector: undefined, rules: [POD_CREATION], ...changes };
  return { ...target, webhooks: [webhook] };
}

test.each([
  [{}, true],
  [{ apiGroups: ['*'], operations: ['*'], resources: ['*'] }, true],
  [{ resources: ['*/*'], scope: 'Namespaced' }, true],
  [{ operations: ['UPDATE'] }, false],
  [{ apiGroups: ['metrics.k8s.io'] }, false],
  [{ resources: ['pods/exec'] }, false],
  [{ resources: ['*'], scope: 'Cluster' }, false],
])('a rule with %j matches the creation of a pod: %s', (changes, matches) => {
  expect(matchesPodCreation(configuration({ rules: [{ ...POD_CREATION, ...changes }] }))).toBe(matches);
});

test.each([
  [{}, true],
  [{ failurePolicy: 'Ignore' }, false],
  [{ rules: [] }, false],
  [{ objectSelector: { matchLabels: { app: 'server' } } }, true],
  [{ objectSelector: { matchLabels: { app: 'other' } } }, false],
  [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'app' } } }, true],
  [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'other' } } }, false],
])('a webhook on pods with %j blocks a pod while it is broken: %s', (changes, blocks) => {
  const blocking = blockingWebhooks(configuration(changes), { app: 'server' }, namespaceLabelsOf('app', undefined));
  expect(blocking).toHaveLength(Number(blocks));
});
