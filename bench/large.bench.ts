// Measures runs on clusters with many or large objects. Each cluster has its own control plane.

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { cli, succeeds, words } from '../test/support/cli.ts';
import { pathOf } from '../test/support/cluster.ts';
import { app, cluster, relay, VALIDATING, withCluster } from '../test/support/e2e.ts';
import { listener } from '../test/support/loop.ts';
import { base64, crd, decoded, secret, tlsValues, webhooks } from '../test/support/objects.ts';
import { makeCa, makeServer } from '../test/support/openssl.ts';
import { scratch } from '../test/support/process.ts';
import { BIN, findTool } from '../test/support/tools.ts';
import { localService, startWebhook, type Webhook } from '../test/support/webhook.ts';
import { expectNoGrowth, startLoop } from './loop.ts';
import { type Figure, measure, print } from './measure.ts';
import { largeCrd } from './schema.ts';

/** Creates a webhook server with 50 entries, which are 30 webhooks and 20 CRDs. The server sends its CA too. */
async function installLargeApp(namespace: string): Promise<Webhook> {
  const server = await startWebhook();
  const service = { name: 'hook', namespace: await cluster.namespace(namespace), port: server.port };
  await cluster.create(localService('hook', namespace));
  const args = words(`create -n ${namespace} --secret-name tls --host hook.${namespace}.svc`);
  await succeeds(cli(args, { env: { KUBECONFIG: cluster.admin } }));
  const { ca, cert, key } = decoded(await cluster.get('Secret', 'tls', namespace));
  server.load({ cert: cert + ca, key });
  const crds = Array.from({ length: 20 }, (_, index) => largeCrd(`t${index}s.${namespace}.example.com`, service, 8));
  for (const target of [webhooks('Validating', namespace, service, 30), ...crds]) {
    const text = JSON.stringify(target).replaceAll('"clientConfig":{', `"clientConfig":{"caBundle":"${base64(ca)}",`);
    await cluster.must('POST', pathOf(target.kind), text);
  }
  return server;
}

withCluster('on a large cluster', () => {
  const servers: Webhook[] = [];
  beforeAll(async () => {
    for (let index = 0; index < 10; index++) servers.push(await installLargeApp(`app${index}`));
  });
  afterAll(() => {
    for (const server of servers) server.stop();
  });

  test('status --all', { timeout: 0 }, async () => {
    const env = { KUBECONFIG: cluster.admin, HOME: scratch() };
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

  test('the exporter, with probes and scrapes', { timeout: 0 }, async () => {
    // 500 checks take about 15 minutes. The RSS goes up and down by about 15 MiB, so the check for growth can fail by chance.
    const checks = Number(process.env.CHECKS ?? 500);
    const { flag, metrics } = await listener();
    const running = startLoop(`status --all --probe auto --interval 1s ${flag}`);
    const scraping = setInterval(metrics, 1000);
    onTestFinished(() => clearInterval(scraping));
    await expectNoGrowth(running, checks, { peakMib: 160, growthMib: 5 });

    const healthy = async () => (await metrics()).match(/^webhook_certgen_entry_healthy\{.* 1$/gm)?.length;
    expect(await healthy()).toBe(500);
    // Only a probe can see this change, so it shows that the checks did probe the servers.
    servers[0].load(makeServer(makeCa(), ['hook.app0.svc']));
    await running.untilPass(running.passes() + 2);
    expect(await healthy()).toBe(450);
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

const status = (flags = '') => ({ args: [BIN, ...words(`status --all ${flags}`)], env: { KUBECONFIG: cluster.admin } });

/** Creates webhooks with this bundle, each of which calls its own Service in a new namespace. Returns the namespace. */
async function calledServices(count: number, bundle: string): Promise<string> {
  const namespace = await cluster.namespace();
  for (let index = 0; index < count; index++) {
    const service = { name: `hook${index}`, namespace };
    const target = webhooks('Validating', `${namespace}-${index}`, service);
    Object.assign(target.webhooks[0].clientConfig, { caBundle: base64(bundle) });
    await cluster.create(localService(service.name, namespace));
    await cluster.create(target);
  }
  return namespace;
}

withCluster('beside large Secrets', () => {
  test('status --all', { timeout: 0 }, async () => {
    const namespace = await calledServices(1, makeCa().cert);
    const data = { blob: randomBytes(300_000).toString('base64') };
    for (let index = 0; index < 250; index++)
      await cluster.create(secret(namespace, {}, { metadata: { name: `blob${index}` }, data }));
    const figures = await measure(3, { 'status --all': status() });
    print('250 Secrets of 300 kB', figures);
    expect(figures['status --all'].mib).toBeLessThan(192);
  });
});

withCluster('with many certificates', () => {
  test('status --all', { timeout: 0 }, async () => {
    const issuer = makeCa();
    const figures: Record<string, Figure> = {};
    for (const services of [5, 50]) {
      const namespace = await calledServices(services, issuer.cert);
      for (let index = 0; index < services * 60; index++) {
        const values = tlsValues(makeServer(issuer, [`hook${index}.${namespace}.svc`]));
        await cluster.create(secret(namespace, values, { metadata: { name: `tls${index}` } }));
      }
      Object.assign(figures, await measure(3, { [`${services} Services`]: status() }));
      for (let index = 0; index < services; index++) await cluster.remove(VALIDATING, `${namespace}-${index}`);
    }
    print('60 Secrets of one CA for each Service', figures);
    expect(figures['50 Services'].cpu / figures['5 Services'].cpu).toBeLessThan(12);
  });
});

withCluster('with many CRDs', () => {
  test('status --all, and a renewal at 150 ms for each request', { timeout: 0 }, async () => {
    const site = await app();
    await site.install();
    for (let index = 0; index < 2000; index++) {
      const object = crd(`t${index}s.g${index % 50}.example.com`);
      // The versions are not served, because serving them costs the API server much more.
      for (const version of object.spec.versions) version.served = false;
      await cluster.create(object);
    }
    const via = await relay({ before: () => sleep(150) });
    const env = { KUBECONFIG: cluster.kubeconfig({ server: via.url }) };
    const figures = await measure(1, { 'status --all': { ...status(), env } });
    print(`2,000 small CRDs, ${via.requests.length} requests`, figures);
    expect(via.requests.length).toBeLessThan(100);
    await succeeds(site.ensure('--renew', { via }), 'Promoted');
  });
});
