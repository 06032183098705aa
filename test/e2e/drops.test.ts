import { describe, expect, test } from 'vitest';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { pathOf, WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, app, cluster, relay, VALIDATING, webhookServer, withCluster } from '../support/e2e.ts';
import { base64, webhooks } from '../support/objects.ts';
import { foreignValues, pemBlocks, verifies } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { localService } from '../support/webhook.ts';
import { workload } from '../support/workloads.ts';

// The steps that remove trust. Each case starts from fail-closed webhooks that work, and admissions must still pass.
const SOON = '--settle 200ms --timeout 6s';
const HELD = /have not loaded the live certificate.*: localhost:\d+\..*Restart a server.*--service.*--force/s;
const LEAK = `--renew --restart deployment/server --drop-previous ${SOON}`;

async function installed(): Promise<App> {
  const site = await app();
  await site.install();
  return site;
}

/** Its server still has the certificate that was live before. */
async function renewed(): Promise<App> {
  const site = await installed();
  await succeeds(site.ensure('--renew --settle 0'));
  return site;
}

/** A Deployment that has always rolled out. `onRestart` is what its pods do. */
async function rolling(site: App, onRestart = async () => {}) {
  await cluster.create(workload('Deployment', site.namespace, { replicas: 0 }));
  const status = { observedGeneration: 1000 };
  await cluster.must('PATCH', `${pathOf('Deployment', 'server', site.namespace)}/status`, { status });
  return relay({ after: ({ method, path }) => method === 'PATCH' && path.includes('deployments') && onRestart() });
}

async function restore({ namespace }: App, backup, how: 'in place' | 'with a new UID'): Promise<void> {
  const { annotations } = backup.metadata;
  const object = { ...backup, metadata: { name: 'tls', namespace, annotations } };
  if (how === 'in place') return cluster.must('PUT', pathOf('Secret', 'tls', namespace), object);
  await cluster.remove('Secret', 'tls', namespace);
  await cluster.create(object);
}

const casIn = async (site: App) => (await site.bundles()).map((bundle) => pemBlocks(bundle).length);

withCluster('a drop', () => {
  test('waits for a server that has not reloaded, and goes through once it has', async () => {
    const site = await renewed();
    const via = await relay();
    await survives(site, async () => {
      await fails(site.patch('--drop-previous --timeout 5s', { via }), 1, HELD);
      expect((await succeeds(site.patch('--drop-previous --dry-run'))).warnings.join()).toMatch('stays trusted');
      expect(via.writes()).toEqual([]);
      const { seen, result } = site.start(`patch --webhook-name ${site.namespace} --drop-previous`);
      await until('the wait', () => seen.stderr.includes('Waiting'));
      await site.reload();
      await succeeds(result, 'Dropped 1 previous CA');
    });
    expect(await casIn(site)).toEqual([1, 1]);
  });

  test('waits for such a server also when a deploy has wiped the bundles, and repairs those', async () => {
    const site = await renewed();
    for (const flavour of ['Validating', 'Mutating'] as const) {
      const { kind, webhooks: bare } = webhooks(flavour, site.namespace, site.service);
      await cluster.merge(kind, site.namespace, { webhooks: bare });
    }
    await fails(site.patch('--drop-previous --timeout 5s'), 1, HELD);
    await site.works();
  });

  test('with --force probes no server, and calls fail', async () => {
    const site = await renewed();
    const { connections } = site.server.counts;
    await succeeds(site.patch('--drop-previous --force'), 'Dropped');
    expect(site.server.counts.connections).toBe(connections);
    await until('a refusal', async () => (await site.admit()).includes('unknown authority'));
    await fails(site.patch('--force'), 2, '--force needs --drop-previous');
  });

  test('happens if the server is absent, but not if the server cannot be found', async () => {
    const site = await renewed();
    site.server.stop();
    await succeeds(site.patch('--drop-previous'), /The drop does not wait for localhost.*refused.*\nDropped/);
    await succeeds(site.ensure('--renew --settle 0'));
    const token = await cluster.account(site.namespace, ['get', 'update'], [WEBHOOK_PERMISSIONS('get', 'update')]);
    const run = site.patch('--drop-previous --timeout 4s', { token });
    await fails(run, 1, /Could not check .*permission to list.*the old key is still trusted.*--force/);
    expect(await casIn(site)).toEqual([2, 2]);
  });

  test('is not made unasked because the API server had a hiccup', async () => {
    const site = await renewed();
    const via = await relay({ before: ({ path }) => (path.includes('/services') ? { status: 503 } : undefined) });
    await fails(site.patch('--drop-previous --timeout 5s', { via }), 1, '503');
    expect(via.writes()).toEqual([]);
  });

  test("does not take the wrong workload's rollout for proof", async () => {
    const site = await installed();
    await rolling(site);
    await survives(site, async () => {
      await fails(site.ensure(LEAK), 1, HELD);
      const { warnings } = await succeeds(site.ensure(`--restart deployment/server --drop-previous-after 0 ${SOON}`));
      expect(warnings).toEqual([expect.stringContaining('stays trusted')]);
    });
    expect(await casIn(site)).toEqual([2, 2]);
  });

  test('after a leak ends the trust in that key everywhere, and spares a neighbour with its own Secret', async () => {
    const site = await installed();
    const leaked = await site.values();
    const neighbour = await webhookServer();
    const its = foreignValues([`second.${site.namespace}.svc`]);
    neighbour.load({ cert: its['tls.crt'], key: its['tls.key'] });
    await cluster.create(localService('second', site.namespace));
    const [first] = (await cluster.get(VALIDATING, site.namespace)).webhooks;
    const service = { name: 'second', namespace: site.namespace, port: neighbour.port };
    const second = { ...first, name: 'second.example.com', clientConfig: { service, caBundle: base64(its['ca.crt']) } };
    await cluster.merge(VALIDATING, site.namespace, { webhooks: [first, second] });

    const via = await rolling(site, site.reload);
    await survives(site, () => fails(site.ensure(LEAK, { via }), 1, `yet: localhost:${neighbour.port}.`));
    const { ca } = await site.values();
    expect([verifies(ca, leaked.cert), await site.bundles()]).toEqual([false, [ca, ca + its['ca.crt'], ca]]);
    await succeeds(site.patch('--service hook --drop-previous'));
  });

  test('under a mistyped --secret-name, run twice, takes nothing away', async () => {
    const site = await installed();
    await rolling(site);
    const line = `ensure -n ${site.namespace} --secret-name tsl --webhook-name ${site.namespace} ${LEAK}`;
    const run = () => cli(words(line), { env: { KUBECONFIG: cluster.admin } });
    await survives(site, async () => {
      expect((await run()).said).toMatch(/No CA was dropped.*had no usable certificate/);
      await fails(run(), 1, HELD);
    });
  });

  test.each([
    ['no entry', '--service typo', 1],
    ['a target that is not there', '--validating-name typo', 1],
    ['no target', '--crd-api-groups typo', 0],
  ])('that finds %s leaves the Secret as it is', async (_name, selection, code) => {
    const site = await renewed();
    const before = await site.values();
    expect((await site.run(`patch ${selection} --drop-previous --timeout 5s`)).code).toBe(code);
    await survives(site, () => succeeds(site.ensure()));
    expect(await site.values()).toEqual(before);
  });

  test('is the only step that connects to a server', async () => {
    const site = await installed();
    const { connections } = site.server.counts;
    const via = await relay();
    await succeeds(site.create('--renew', { via }));
    await succeeds(site.patch('--promote --settle 0', { via }));
    await succeeds(site.patch('--drop-previous-after 1h', { via }));
    expect([site.server.counts.connections, via.calls().filter((call) => / services|slices/.test(call))]).toEqual([
      connections,
      [],
    ]);

    await fails(site.patch('--drop-previous --timeout 5s'), 1, HELD);
    expect(site.server.counts.connections).toBeGreaterThan(connections);
  });

  describe.each(['in place', 'with a new UID'] as const)('after a Secret is restored %s', (how) => {
    test.each(['patch', 'ensure --renew --settle 200ms'])('%s keeps the newer CA', async (command) => {
      const site = await installed();
      const backup = await site.secret();
      await succeeds(site.ensure('--renew --settle 200ms'));
      await site.reload();
      await restore(site, backup, how);
      const verbs = command === 'patch' ? ['get', 'create'] : ['get', 'update'];
      const token = await cluster.account(site.namespace, verbs, [WEBHOOK_PERMISSIONS('get', 'update')]);
      for (const _run of [1, 2]) {
        const run = () =>
          succeeds(site.run(`${command} --webhook-name ${site.namespace}`, { token }), 'Kept 1 other CA');
        await survives(site, run);
      }
    });

    test('a timed drop reaches a shared entry', async () => {
      const site = await installed();
      await cluster.remove('Secret', 'tls', site.namespace);
      await succeeds(site.ensure());
      const earlier = await site.values();
      await succeeds(site.ensure('--renew --settle 200ms'));
      await site.reload();
      await restore(site, await site.secret(), how);
      await survives(site, () => succeeds(site.patch('--drop-previous-after 0'), 'Dropped'));
      expect((await site.bundles()).map((bundle) => verifies(bundle, earlier.cert))).toEqual([false, false]);
    });
  });

  test.each<[string, (hook) => object[]]>([
    ['renamed', (hook) => [{ ...hook, name: 'renamed.example.com' }]],
    [
      'added',
      (hook) => [hook, { ...hook, name: 'added.example.com', clientConfig: { service: hook.clientConfig.service } }],
    ],
  ])('a webhook that is %s gets what the target trusts for its host', async (_name, change) => {
    const site = await installed();
    await cluster.remove('Secret', 'tls', site.namespace);
    await succeeds(site.ensure());
    const [hook] = (await cluster.get(VALIDATING, site.namespace)).webhooks;
    await cluster.merge(VALIDATING, site.namespace, { webhooks: change(hook) });
    await succeeds(site.ensure());
    await site.works();
    await survives(site, () => succeeds(site.ensure('--renew --settle 200ms')));
    expect(new Set(await casIn(site))).toEqual(new Set([3]));
  });
});
