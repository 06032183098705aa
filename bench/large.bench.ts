// Clusters with many or large CRDs, each on a control plane of its own.
import { expect, test } from 'vitest';
import { BIN, cli, succeeds, words } from '../test/support/cli.ts';
import { pathOf } from '../test/support/cluster.ts';
import { cluster, relay, withCluster } from '../test/support/e2e.ts';
import { crd, type Service, webhooks } from '../test/support/objects.ts';
import { scratch } from '../test/support/process.ts';
import { findTool } from '../test/support/tools.ts';
import { localService } from '../test/support/webhook.ts';
import { measure, print } from './measure.ts';
import { schema } from './schema.ts';

/** Each copy of the schema adds about 20 kB. */
function largeCrd(name: string, service: Service, copies: number) {
  const properties = Object.fromEntries(Array.from({ length: copies }, (_, index) => [`part${index}`, schema(3)]));
  const object = crd(name, service);
  object.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties } as never };
  return object;
}

withCluster('on a large cluster', () => {
  test('status --all', { timeout: 0 }, async () => {
    const env = { KUBECONFIG: cluster.admin, HOME: scratch() };
    const namespaces = Array.from({ length: 10 }, (_, index) => `app${index}`);
    for (const namespace of namespaces) {
      const service = { name: 'hook', namespace: await cluster.namespace(namespace) };
      await cluster.create(localService('hook', namespace));
      await succeeds(cli(words(`create -n ${namespace} --secret-name tls --host hook.${namespace}.svc`), { env }));
      const caBundle = (await cluster.get('Secret', 'tls', namespace)).data.ca;
      const crds = Array.from({ length: 20 }, (_, index) =>
        largeCrd(`t${index}s.${namespace}.example.com`, service, 8),
      );
      for (const target of [webhooks('Validating', namespace, service, 30), ...crds]) {
        const text = JSON.stringify(target).replaceAll('"clientConfig":{', `"clientConfig":{"caBundle":"${caBundle}",`);
        await cluster.must('POST', pathOf(target.kind), text);
      }
    }
    const figures = await measure(3, {
      'kubectl get crd -o json': { program: findTool('kubectl'), args: words('get crd -o json'), env },
      'status --all': { args: [BIN, 'status', '--all'], env },
    });
    const via = await relay();
    const { stdout } = await succeeds(
      cli(['status', '--all'], { env: { KUBECONFIG: cluster.kubeconfig({ server: via.url }) } }),
    );
    const size = JSON.stringify(largeCrd('a.b.c', { name: 'a', namespace: 'a' }, 8)).length;
    print(
      `200 CRDs of ${Math.round(size / 1000)} kB, ${via.requests.length} requests: ${stdout.split('\n').at(-2)}`,
      figures,
    );
    expect.soft(figures['status --all'].ms).toBeLessThan(figures['kubectl get crd -o json'].ms);
    expect.soft(figures['status --all'].mib).toBeLessThan(160);
  });
});

withCluster('with large CRDs', () => {
  test('a renewal', { timeout: 0 }, async () => {
    const service = { name: 'hook', namespace: await cluster.namespace('bench') };
    const names = Array.from({ length: 30 }, (_, index) => `t${index}s.example.com`);
    for (const name of names) await cluster.create(largeCrd(name, service, 41));
    const renew = (targets: string) => ({
      args: [BIN, ...words(`ensure -n bench --secret-name tls --renew --settle 0 --timeout 10m ${targets}`)],
      env: { KUBECONFIG: cluster.admin },
    });
    const figures = await measure(1, {
      'by name': renew(`--crds ${names}`),
      'by group': renew('--crd-api-groups example.com'),
    });
    print(
      `Renewing 30 CRDs of ${Math.round(JSON.stringify(largeCrd('a.b.c', service, 41)).length / 1000)} kB`,
      figures,
    );
    for (const { mib } of Object.values(figures)) expect.soft(mib).toBeLessThan(192);
  });
});
