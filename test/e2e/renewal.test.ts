// A fail-closed webhook is called without pause, with a new handshake each time, while its certificate is renewed.
import { X509Certificate } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { exits, fails, succeeds } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, app, cluster, relay, withCluster } from '../support/e2e.ts';
import { secret } from '../support/objects.ts';
import { goValues, pemBlocks, verifies } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { traffic } from '../support/webhook.ts';

const SETTLE = '--settle 1s';

/**
 * Gives the failed admissions. The server reloads `delay` after each change of the Secret, and in any case at the end.
 */
async function failuresDuring(site: App, delay: number | 'never', work: () => Promise<unknown>): Promise<string[]> {
  const { connections } = site.server.counts;
  const calls = traffic(site.admit);
  const timers: NodeJS.Timeout[] = [];
  let served = (await site.values()).cert;
  const kubelet = traffic(async () => {
    const { cert, key } = await site.values();
    if (cert !== served && delay !== 'never') timers.push(setTimeout(() => site.server.load({ cert, key }), delay));
    served = cert;
    return sleep(5, '');
  });
  const someMore = (from = calls.tally.calls) => until('admissions', () => calls.tally.calls > from + 20);
  try {
    await someMore();
    await work();
    await sleep(delay === 'never' ? 300 : delay + 50);
    await someMore();
    await kubelet.stop();
    await site.reload();
    await someMore();
  } finally {
    await Promise.all([calls.stop(), kubelet.stop()]);
    timers.forEach(clearTimeout);
  }
  if (calls.tally.failures.length === 0)
    expect(site.server.counts.connections - connections).toBeGreaterThanOrEqual(2 * calls.tally.calls);
  return calls.tally.failures;
}

async function renewsCleanly(delay: number | 'never', work: (site: App) => Promise<unknown>): Promise<void> {
  const site = await app();
  await site.install();
  const before = await site.values();
  expect(await failuresDuring(site, delay, () => work(site))).toEqual([]);
  const after = await site.values();
  expect(Object.keys(after)).toEqual(['ca', 'cert', 'key']);
  expect(after.cert).not.toBe(before.cert);
  expect(await site.bundles()).toEqual([after.ca, after.ca]);
}

withCluster('no admission fails', () => {
  test.each([0, 1500, 'never'] as const)('when the server reloads after %s ms', (delay) =>
    renewsCleanly(delay, async (site) => {
      const via = await relay();
      await succeeds(site.ensure('--renew', { via }));
      const targets = ['mutating', 'validating'].map(
        (flavour) => `PUT ${flavour}webhookconfigurations/${site.namespace}`,
      );
      const [stage, first, second, ...rest] = via.writes();
      expect([stage, ...[first, second].sort(), ...rest]).toEqual(['PUT secrets/tls', ...targets, 'PUT secrets/tls']);
      await succeeds(site.ensure('', { via }));
      expect(via.writes()).toHaveLength(4);
    }),
  );

  test('but they do fail when a certificate is made live before its CA is injected', async () => {
    const site = await app();
    await site.install();
    const failures = await failuresDuring(site, 0, async () => {
      await succeeds(site.create('--renew --immediate'));
      await until('the server to reload', site.admit);
      await succeeds(site.patch());
    });
    expect(failures.length).toBeGreaterThan(0);
    expect(failures[0]).toContain('certificate signed by unknown authority');
  });

  test('when the run is killed after each of its writes, and run again', () =>
    renewsCleanly(0, async (site) => {
      let kills = 0;
      for (let code: number | null = null; code !== 0; ) {
        let passed = 0;
        const via = await relay({
          before: ({ writes }) => (writes && ++passed > 1 ? 'stall' : undefined),
          after: ({ writes }) => writes && run.child.kill('SIGKILL') && run.result,
        });
        const run = site.start(`ensure --webhook-name ${site.namespace} --validity 90d ${SETTLE}`, { via });
        ({ code } = await run.result);
        if (code !== 0) expect(++kills).toBeLessThanOrEqual(4);
      }
      expect([kills, pemBlocks((await site.values()).ca).length]).toEqual([4, 2]);
    }));

  test('when the reply to each write is lost, and --renew still renews once', () =>
    renewsCleanly(0, async (site) => {
      const sent = new Set<string>();
      const certificates = new Set<string>();
      const via = await relay({
        before: ({ writes, body }) => {
          const staged = writes && JSON.parse(body).data?.['next.crt'];
          if (staged) certificates.add(staged);
          return writes && sent.size < sent.add(body).size ? 'lose-reply' : undefined;
        },
      });
      await succeeds(site.ensure(`--renew ${SETTLE}`, { via }));
      expect([certificates.size, sent.size]).toEqual([1, 4]);
    }));

  test.each([
    ['renew', () => '--renew'],
    ['want a host of their own', (index: number) => `--host extra${index}`],
  ])('when four runs overlap that all %s', (_name, flags) =>
    renewsCleanly(0, async (site) => {
      await Promise.all([0, 1, 2, 3].map((index) => succeeds(site.ensure(`${flags(index)} ${SETTLE}`))));
      const { ca, cert } = await site.values();
      for (const index of [0, 1, 2, 3])
        expect(verifies(ca, cert, /extra\d/.exec(flags(index))?.[0] ?? site.host)).toBe(true);
    }),
  );

  test('when the targets are split over several patch runs', () =>
    renewsCleanly(0, async (site) => {
      const { cert } = await site.values();
      await succeeds(site.create('--renew'));
      for (const flag of ['--patch-mutating=false', '--patch-validating=false'])
        await succeeds(site.patch(flag), 'not live yet');
      expect((await site.values()).cert).toBe(cert);
      await succeeds(site.patch(`--promote ${SETTLE}`));
    }));

  test("when the Go tool's Secret moves to 90 days, under the keys that its pods mount", async () => {
    const site = await app();
    await cluster.create(secret(site.namespace, goValues([site.host])));
    await site.install();
    expect(await failuresDuring(site, 500, () => succeeds(site.ensure(`--validity 90d ${SETTLE}`)))).toEqual([]);
    const values = await site.values();
    expect(Object.keys(values)).toEqual(['ca', 'cert', 'key']);
    const { validFrom, validTo } = new X509Certificate(values.cert);
    expect((Date.parse(validTo) - Date.parse(validFrom)) / 60_000).toBe(90 * 24 * 60);
  });

  test('when the earlier CA is dropped after the server has reloaded', () =>
    renewsCleanly(0, async (site) => {
      const old = await site.values();
      await succeeds(site.ensure(`--renew ${SETTLE}`));
      await site.reload();
      const via = await relay();
      await succeeds(site.patch('--drop-previous', { via }), 'Dropped 1 previous CA');
      expect(via.writes()[0]).toBe('PUT secrets/tls');
      expect(verifies((await site.values()).ca, old.cert)).toBe(false);
    }));

  test.each([
    [
      'a target',
      ['get', 'update'],
      [
        WEBHOOK_PERMISSIONS('get'),
        { ...WEBHOOK_PERMISSIONS('update'), resources: ['validatingwebhookconfigurations'] },
      ],
      1,
    ],
    ['the Secret', ['get'], [WEBHOOK_PERMISSIONS('get', 'update')], 0],
  ])('when %s may not be written, for then nothing is promoted', (_name, verbs, rules, code) =>
    renewsCleanly(0, async (site) => {
      await succeeds(site.create('--renew'));
      const staged = await site.values();
      await exits(
        site.patch(`--promote ${SETTLE}`, { token: await cluster.account(site.namespace, verbs, rules) }),
        code,
        'Add the verb "update"',
      );
      expect(await site.values()).toEqual(staged);
      await succeeds(site.patch(`--promote ${SETTLE}`));
    }),
  );

  test('when the deadline falls within --settle', () =>
    renewsCleanly(0, async (site) => {
      await fails(site.ensure('--renew --settle 1h --timeout 3s'), 1, 'but the new certificate is still staged');
      await succeeds(site.ensure(SETTLE));
    }));
});
