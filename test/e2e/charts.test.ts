import { expect, test } from 'vitest';
import { charts } from '../fixtures/charts.json' with { type: 'json' };
import { cli, succeeds } from '../support/cli.ts';
import { cluster, relay, withCluster } from '../support/e2e.ts';
import { apiService, bundlesOf, crd, webhooks } from '../support/objects.ts';
import { verifies } from '../support/openssl.ts';

function flag(args: string[], name: string): string {
  const index = args.indexOf(name);
  return index >= 0 ? args[index + 1] : (args.find((arg) => arg.startsWith(`${name}=`))?.slice(name.length + 1) ?? '');
}

withCluster('public charts', () => {
  // Two rows are releases of one chart, so the second upgrades what the first installed.
  test.each(charts)('$source', async ({ runs, secretVerbs, clusterRules, targets, secretKeys }) => {
    const namespace = await cluster.namespace(flag(runs[0], '--namespace'));
    const hosts = flag(runs[0], '--host').split(',');
    const service = { name: hosts.find((host) => host.endsWith('.svc'))?.split('.')[0] as string, namespace };
    const setsConversion = runs.flat().some((arg) => arg.startsWith('--crds={'));
    for (const { kind, name } of targets) {
      if (await cluster.exists(kind, name)) continue;
      if (kind === 'APIService') await cluster.create(apiService(name, service));
      else if (kind === 'CustomResourceDefinition')
        await cluster.create(crd(name, setsConversion ? undefined : service));
      else await cluster.create(webhooks(kind.startsWith('Validating') ? 'Validating' : 'Mutating', name, service, 2));
    }
    const rules = clusterRules.map(({ apiGroup, resource, ...rest }) => ({
      apiGroups: [apiGroup],
      resources: [resource],
      ...rest,
    }));
    const token = await cluster.account(namespace, secretVerbs, rules);
    const runAll = async () => {
      const via = await relay();
      const env = { KUBECONFIG: cluster.kubeconfig({ server: via.url }, { token }) };
      for (const args of runs) expect((await succeeds(cli(args, { env }))).warnings).toEqual([]);
      return via;
    };

    await runAll();
    const values = await cluster.values(namespace, flag(runs[0], '--secret-name'));
    expect(Object.keys(values)).toEqual(expect.arrayContaining(secretKeys));
    const ca = values['ca.crt'] ?? values.ca;
    for (const host of hosts) expect(verifies(ca, values['tls.crt'] ?? values.cert, host), host).toBe(true);
    for (const { kind, name } of targets)
      expect(new Set(bundlesOf(await cluster.get(kind, name)))).toEqual(new Set([ca]));

    expect((await runAll()).requests.filter(({ method }) => method !== 'GET')).toEqual([]);
  });
});
