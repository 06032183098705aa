// Which webhooks "manifests -f" exempts its pods from. The expression itself runs in test/e2e/exemption.test.ts.

import { expect, test } from 'vitest';
import { annotated, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';
import { documentsOf, webhooks } from '../support/objects.ts';

const rule = (resources: string[], apiGroups = ['*'], more = {}) => ({
  rules: [{ apiGroups, apiVersions: ['v1'], operations: ['CREATE'], resources, ...more }],
});
const PODS = rule(['pods'], ['']);
const without = (key: string, ...values: string[]) => ({ matchExpressions: [{ key, operator: 'NotIn', values }] });

async function conditionsFor(fields: object, flags = '', more: object[] = []) {
  const target = webhooks('Mutating', 'm', { name: 'hook', namespace: 'app' });
  Object.assign(target.webhooks[0], { objectSelector: undefined }, fields);
  const input = streamOf([issuer(), certificate(), annotated(target), ...more]);
  const { stdout, warnings } = await succeeds(runInProcess(words(`manifests --image i -f - ${flags}`), { input }));
  expect(warnings).toHaveLength(more.length > 0 ? 1 : 0);
  return documentsOf(stdout).find(({ kind }) => kind === target.kind).webhooks[0].matchConditions ?? [];
}

test.each([
  ['Pods', PODS, '', ['pods']],
  ['Pods and their subresources', rule(['pods/*']), '', ['pods', 'bindings']],
  ['Secrets', rule(['secrets']), '', ['secrets']],
  ['updates of Jobs', rule(['jobs'], ['batch'], { operations: ['UPDATE'] }), '', ['jobs']],
  ['Deployments, with a Job', rule(['deployments'], ['apps']), '', []],
  ['Deployments, with a Deployment', rule(['deployments'], ['apps']), '--interval 10s', ['deployments']],
  ['everything, with a CronJob', rule(['*']), '--schedule @daily', ['jobs', 'pods', 'secrets', 'cronjobs']],
  [
    'everything, with a Deployment',
    rule(['*/*']),
    '--interval 10s',
    ['deployments', 'replicasets', 'pods', 'bindings', 'secrets'],
  ],
  ['ConfigMaps', rule(['configmaps']), '', []],
  ['the pods of another API group', rule(['pods'], ['metrics.k8s.io']), '', []],
  ['cluster-scoped objects', rule(['*'], ['*'], { scope: 'Cluster' }), '', []],
  ['updates of Pods', rule(['pods'], [''], { operations: ['UPDATE'] }), '', []],
  ['Pods that fails open', { ...PODS, failurePolicy: 'Ignore' }, '', []],
  ['Pods with the default policy', { ...PODS, failurePolicy: undefined }, '', ['pods']],
  [
    'the pods of other namespaces',
    { ...PODS, namespaceSelector: without('kubernetes.io/metadata.name', 'app') },
    '',
    [],
  ],
  ['pods with other labels', { ...PODS, objectSelector: without('app.kubernetes.io/name', 'webhook-certgen') }, '', []],
])('a webhook on %s', async (_name, fields, flags, resources) => {
  const names = (await conditionsFor(fields, flags)).map(({ name }) => name);
  expect(names).toEqual(resources.map((resource) => `exempt-webhook-certgen-${resource}`));
});

test("the webhook's own conditions stay, and every printed account is exempt", async () => {
  const own = { name: 'own', expression: 'true' };
  const metrics = [issuer('self', undefined, 'other'), certificate({ secretName: 'metrics' }, 'metrics', 'other')];
  const [first, added] = await conditionsFor({ ...PODS, matchConditions: [own] }, '--interval 10s', metrics);
  expect(first).toEqual(own);
  expect(added.expression).toContain('["app/tls-certgen","other/metrics-certgen"]');
});
