// The match conditions that exempt our pods from a broken webhook, as a real API server evaluates them.

import { expect, test } from 'vitest';
import { annotated, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { app, cluster, MUTATING, VALIDATING, withCluster } from '../support/e2e.ts';
import { exampleChart, startHelm } from '../support/helm.ts';
import { documentsOf } from '../support/objects.ts';
import { apply, render } from '../support/operator.ts';
import { until } from '../support/process.ts';

const podOf = (namespace: string, serviceAccountName?: string, name = 'probe') => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace, labels: { 'app.kubernetes.io/name': 'webhook-certgen' } },
  spec: { serviceAccountName, containers: [{ name: 'c', image: 'i' }] },
});

/** Returns a webhook on everything in two namespaces, whose server has no certificate yet. */
async function brokenWebhook() {
  const site = await app();
  const { namespace } = site;
  const other = await cluster.namespace();
  await site.run(`create --host ${site.host}`);
  for (const where of [namespace, other])
    for (const name of ['default', 'tls-certgen', 'server'])
      await cluster.api('POST', pathOf('ServiceAccount', '', where), { metadata: { name } });
  const { metadata: _, ...target } = { ...(await cluster.get(VALIDATING, namespace)) };
  for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, namespace);
  const values = [namespace, other];
  Object.assign(target.webhooks[0], {
    objectSelector: {},
    namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] },
    rules: [
      {
        apiGroups: ['', 'apps', 'batch'],
        apiVersions: ['*'],
        operations: ['*'],
        resources: ['pods/*', 'configmaps', 'secrets', 'namespaces', 'deployments/*', 'jobs', 'cronjobs'],
      },
    ],
  });
  const createPod = async (...args: Parameters<typeof podOf>) =>
    (await cluster.api('POST', `${pathOf('Pod', '', args[0])}?dryRun=All`, podOf(...args))).status;
  const isBlocking = () => until('the webhook', async () => (await createPod(namespace)) === 500);
  /** Returns the statuses of binding two pods to a node, and of creating a Secret as our account and as another one. */
  async function scheduleAndWrite(): Promise<number[]> {
    const statuses = [];
    for (const name of ['tls-certgen-abc', 'other']) {
      await cluster.create(podOf(namespace, 'tls-certgen', name));
      const binding = { apiVersion: 'v1', kind: 'Binding', metadata: { name }, target: { name: 'node' } };
      statuses.push(
        (await cluster.api('POST', `${pathOf('Pod', name, namespace)}/binding?dryRun=All`, binding)).status,
      );
    }
    for (const account of ['tls-certgen', 'server']) {
      const line = `create secret generic any -n ${namespace} --dry-run=server --as-group system:masters`;
      const created = cluster.kubectl([...words(line), `--as=system:serviceaccount:${namespace}:${account}`]);
      statuses.push(
        await created.then(
          () => 201,
          () => 500,
        ),
      );
    }
    return statuses;
  }
  return { site, other, target: { ...target, metadata: { name: namespace } }, createPod, isBlocking, scheduleAndWrite };
}

withCluster('a fail-closed webhook on Pods', () => {
  test.each(['--interval 10s', '--schedule @daily'])('admits only the objects of "manifests -f %s"', async (flags) => {
    const { site, other, target, createPod, isBlocking, scheduleAndWrite } = await brokenWebhook();
    const { namespace } = site;
    const asked = [issuer('self', undefined, namespace), certificate({}, 'serving', namespace)];
    const input = streamOf([...asked, annotated(target, `${namespace}/serving`)]);
    const printed = documentsOf((await render(`manifests --image i ${flags}`, input)).stdout);
    await apply(streamOf(printed.filter(({ kind }) => kind === VALIDATING)));
    await isBlocking();
    await apply(streamOf(printed));
    expect(await createPod(namespace, 'tls-certgen')).toBe(201);
    expect([await createPod(namespace, 'server'), await createPod(other, 'tls-certgen')]).toEqual([500, 500]);
    expect(await scheduleAndWrite()).toEqual([201, 500, 201, 500]);

    // Every other request must reach the webhook. An error in the expression would reject it instead.
    await cluster.create(podOf(namespace, 'tls-certgen', 'ours'));
    await cluster.merge('Pod', 'ours', { metadata: { labels: { a: 'b' } } }, namespace);
    await site.run(`ensure --validating-name ${namespace}`).then(() => site.reload());
    await until('an admission', async () => (await createPod(namespace)) === 201);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'ours', namespace } };
    const requests: [string, string, object?][] = [
      ['POST', pathOf('ConfigMap', '', namespace), { metadata: { name: 'any' } }],
      ['PATCH', pathOf('Namespace', namespace), { metadata: { labels: { a: 'b' } } }],
      ['POST', `${pathOf('Pod', 'ours', namespace)}/eviction?dryRun=All`, eviction],
      ['DELETE', pathOf('Pod', 'ours', namespace)],
    ];
    for (const request of requests) {
      const { reviews } = site.server.counts;
      await cluster.must(...request);
      expect(site.server.counts.reviews, request[1]).toBeGreaterThan(reviews);
    }
  });

  test("admits the pods that the library chart's condition names", async () => {
    const { site, target, createPod, isBlocking, scheduleAndWrite } = await brokenWebhook();
    const { namespace } = site;
    const include =
      'include "webhook-certgen.matchCondition" (dict "context" $ "secretName" "tls" "serviceAccounts" (list "server"))';
    target.webhooks[0].matchConditions = ['CONDITION'];
    const template = streamOf([target]).replace('CONDITION', `{{ ${include} }}`);
    const chart = await exampleChart({ 'webhook.yaml': template, 'certgen.yaml': '' });
    await apply((await startHelm(['template', chart, '-n', namespace]).exit).stdout);
    await isBlocking();
    expect([await createPod(namespace, 'tls-certgen'), await createPod(namespace, 'server')]).toEqual([201, 201]);
    expect(await scheduleAndWrite()).toEqual([201, 500, 201, 500]);
    const settings = '(dict "context" $ "secretName" "tls" "validating" (list "v") "image" "i" "validity" "90d")';
    const objects = await exampleChart({
      'webhook.yaml': '',
      'certgen.yaml': `{{ include "webhook-certgen.objects" ${settings} }}`,
    });
    await apply((await startHelm(['template', objects, '-n', namespace]).exit).stdout);
    expect(await cluster.kubectl(words(`get jobs,cronjobs -o name -n ${namespace}`))).toMatch(/^job.*\ncronjob/);
  });
});
