// Measures how fast `ensure --interval` repairs a bundle, and what it costs while it has nothing to do.

import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { succeeds } from '../test/support/cli.ts';
import { freePort } from '../test/support/control-plane.ts';
import { type App, app, cluster, relay, VALIDATING, withCluster } from '../test/support/e2e.ts';
import { wipeBundle } from '../test/support/loop.ts';
import { bundlesOf, crd, webhooks } from '../test/support/objects.ts';
import { until } from '../test/support/process.ts';
import { expectNoGrowth, report, startLoop } from './loop.ts';
import { largeCrd } from './schema.ts';

const PASSES = 5000;
const CRD = 'CustomResourceDefinition';
const WITHOUT_PAUSES = ['--require', join(import.meta.dirname, 'no-pause.cjs')];
const start = ({ namespace }: App, flags: string, nodeFlags?: string[], kubeconfig?: string) =>
  startLoop(`ensure -n ${namespace} --secret-name tls ${flags}`, nodeFlags, kubeconfig);

/** Measures a minute of idle time. */
async function expectCheapWhenIdle(title: string, running: ReturnType<typeof start>): Promise<void> {
  const before = running.cpuMs();
  await sleep(60_000);
  const percent = (100 * (running.cpuMs() - before)) / 60_000;
  report(
    `${title}: ${percent.toFixed(2)}% of a core, ${running.mib('VmHWM').toFixed(0)} MiB, ${running.sockets()} sockets.`,
  );
  expect.soft(percent).toBeLessThan(1);
  expect.soft(running.mib('VmHWM')).toBeLessThanOrEqual(112);
}

withCluster('ensure --interval', () => {
  test(`memory and sockets over ${PASSES} passes`, { timeout: 0 }, async () => {
    const site = await app();
    await site.install();
    const running = start(site, `--webhook-name ${site.namespace} --interval 1s`, WITHOUT_PAUSES);
    await expectNoGrowth(running, PASSES, { peakMib: 128, growthMib: 3 });
  });

  test('processor time when idle at 10s', { timeout: 0 }, async () => {
    const site = await app();
    await site.install();
    const running = start(
      site,
      `--webhook-name ${site.namespace} --interval 10s --listen 127.0.0.1:${await freePort()}`,
    );
    await running.untilPass(4);
    await expectCheapWhenIdle('Idle at 10s', running);
  });

  test.each([
    ['nothing else happens', false],
    ['a probe hangs', true],
  ])('the time from a wipe to its repair at 30s, while %s', { timeout: 0 }, async (situation, hangs) => {
    const site = await app();
    await site.install();
    if (hangs) {
      // This server never answers. Each repair is followed by a probe, which is still waiting at the next wipe.
      site.server.stop();
      const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(
        site.server.port,
        '127.0.0.1',
      );
      onTestFinished(() => void silent.close());
    }
    await start(site, `--webhook-name ${site.namespace} --interval 30s`).untilPass(2);
    const times: number[] = [];
    for (let wipe = 0; wipe < 21; wipe++) {
      await sleep(1500);
      await wipeBundle(site);
      const wipedAt = performance.now();
      while (!bundlesOf(await cluster.get(VALIDATING, site.namespace))[0]) await sleep(5);
      times.push(performance.now() - wipedAt);
    }
    times.sort((a, b) => a - b);
    report(`Repair while ${situation}: median ${times[10].toFixed(0)} ms, slowest ${times[20].toFixed(0)} ms.`);
    expect.soft(times[10]).toBeLessThanOrEqual(25);
  });

  test('after 1,000 broken watches', { timeout: 0 }, async () => {
    const site = await app();
    const names = Array.from({ length: 7 }, (_, index) => `${site.namespace}-${index}`);
    for (const flavour of ['Validating', 'Mutating'] as const)
      for (const name of names) await cluster.create(webhooks(flavour, name, site.service));
    const via = await relay();
    const running = start(site, `--webhook-name ${names} --interval 10s`, [], cluster.kubeconfig({ server: via.url }));
    // A watch that has lasted for a second is replaced without a longer pause.
    for (let broken = 0; broken < 1000; broken += 15) {
      await until('all watches', () => via.watches.size === 15);
      await sleep(1200);
      for (const watch of via.watches) watch.destroy();
    }
    await sleep(5000);
    await expectCheapWhenIdle('Idle with 15 watches, after 1,000 broken ones', running);
  });

  test('the download of an idle pass over 30 CRDs of 1 MB', { timeout: 0 }, async () => {
    const site = await app();
    const names = Array.from({ length: 30 }, (_, index) => `t${index}s.example.com`);
    for (const name of names) await cluster.create(largeCrd(name, site.service, 41));
    await succeeds(site.run(`ensure --crds ${names} --timeout 10m`));
    for (const flags of [`--crds ${names}`, '--crd-api-groups example.com']) {
      const running = start(site, `${flags} --interval 2s --timeout 10m`);
      await running.untilPass(3);
      const [bytes, passes] = [running.bytesRead(), running.passes()];
      await running.untilPass(passes + 3);
      const perPass = (running.bytesRead() - bytes) / 3;
      report(
        `${flags.split(' ')[0]}: ${Math.round(perPass / 1000)} kB a pass, and ${running.mib('VmHWM').toFixed(0)} MiB.`,
      );
      expect.soft(perPass).toBeLessThan(1_000_000);
    }
  });
});

withCluster('beside 1,200 conversion CRDs of 190 kB', () => {
  test('a renewal, and the exporter', { timeout: 0 }, async () => {
    const [site, other] = [await app(), await app()];
    await site.install('--validity 90d');
    const count = Number(process.env.CRDS ?? 1200);
    for (let index = 0; index < count; index++) {
      // With this many schemas of 190 kB that consist of fields, the API server would need over 20 GB of memory.
      const object = largeCrd(`t${index}s.example.net`, other.service, 0);
      Object.assign(object.spec.versions[0].schema.openAPIV3Schema, { description: 'word '.repeat(38_000) });
      await cluster.create(object);
    }

    const { cert } = await site.values();
    const loop = start(site, `--webhook-name ${site.namespace} --validity 30d --interval 10s --timeout 5m`);
    await until('the renewal', async () => (await site.values()).cert !== cert, 300_000);
    report(`A renewal: ${loop.mib('VmHWM').toFixed(0)} MiB.`);
    expect.soft(loop.mib('VmHWM')).toBeLessThanOrEqual(160);

    const port = await freePort();
    const exporter = startLoop(`status --all --probe auto --interval 5s --timeout 5m --listen 127.0.0.1:${port}`);
    // The API server goes on updating the status of new CRDs for a while, which makes the exporter download them again.
    await exporter.untilPass(10);
    const [bytes, passes] = [exporter.bytesRead(), exporter.passes()];
    await exporter.untilPass(passes + 3);
    const perCheck = (exporter.bytesRead() - bytes) / 3;
    const idleMib = exporter.mib('VmHWM');
    const socket = connect(port, '127.0.0.1')
      .on('error', () => {})
      .pause();
    socket.write('GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(1000));
    await sleep(3000);
    socket.destroy();
    report(
      `The exporter: ${Math.round(perCheck / 1000)} kB a check, ${idleMib.toFixed(0)} MiB, and ${exporter.mib('VmHWM').toFixed(0)} MiB after 1,000 unread scrapes.`,
    );
    expect.soft(perCheck).toBeLessThan(count * 5000);
    expect.soft(exporter.mib('VmHWM')).toBeLessThanOrEqual(160);
  });
});

// This cluster is a new one, because a list of all CRDs would otherwise include the large ones above.
withCluster('ensure --interval', () => {
  test('beside 2,000 other CRDs, of which ten change each second', { timeout: 0 }, async () => {
    const site = await app();
    const own = Array.from({ length: 9 }, (_, index) => `t${index}s.own.example.org`);
    const others = Array.from({ length: 2000 }, (_, index) => `t${index}s.g${index % 50}.example.org`);
    for (const name of own) await cluster.create(crd(name, site.service));
    for (const name of others) await cluster.create(crd(name));
    let changes = 0;
    const change = () => cluster.merge(CRD, others[changes++ % 2000], { metadata: { labels: { n: `${changes}` } } });
    const changing = setInterval(change, 100);
    for (const flags of [`--crds ${own}`, '--crd-api-groups own.example.org']) {
      await succeeds(site.run(`ensure ${flags} --timeout 10m`));
      const running = start(site, `${flags} --interval 30s`);
      await running.untilPass(4);
      await expectCheapWhenIdle(`Idle with ${flags.split(' ')[0]} beside changing CRDs`, running);
    }
    clearInterval(changing);
  });
});
