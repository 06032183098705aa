// Which webhooks can keep a pod from being created.

import { expect, test } from 'vitest';
import {
  blockingWebhooks,
  mayBlockNewPods,
  namespaceLabelsOf,
  restartRequestsOf,
} from '../../src/targets/pod-admission.ts';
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
  [{ apiGroups: ['apps'], operations: ['UPDATE'], resources: ['deployments'] }, true],
  [{ apiGroups: ['apps'], resources: ['deployments/scale'] }, false],
  [{ resources: ['*'], scope: 'Cluster' }, false],
])('a rule with %j may block new pods: %s', (changes, matches) => {
  expect(mayBlockNewPods(configuration({ rules: [{ ...POD_CREATION, ...changes }] }))).toBe(matches);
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
  const [podCreation] = restartRequestsOf();
  const blocking = blockingWebhooks(
    configuration(changes),
    podCreation,
    { app: 'server' },
    namespaceLabelsOf('app', undefined),
  );
  expect(blocking).toHaveLength(Number(blocks));
});
