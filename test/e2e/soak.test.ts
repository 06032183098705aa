// Installs, renewals, restarts, drops, late reloads, hidden servers, deleted targets, and deleted and restored Secrets,
// through a relay that misbehaves.
// Runs are killed at random, and the API server is restarted once.
// The seed fixes what each run is told to do and how it is disturbed; the timing is the machine's.

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { pathOf } from '../support/cluster.ts';
import { type App, app, cluster, MUTATING, relay, withCluster } from '../support/e2e.ts';
import { encoded, secret } from '../support/objects.ts';
import { seeded } from '../support/process.ts';
import type { Fault } from '../support/relay.ts';
import { traffic } from '../support/webhook.ts';
import { workload } from '../support/workloads.ts';

const RUNS = Number(process.env.SOAK_RUNS ?? 30);
const SEED = Number(process.env.SEED ?? 1);
const LANES = 3;
const RUNS_PER_APP = 6;
const TIMEOUT = 6;
const STEPS = '--service hook --cert-name tls.crt --settle 1s --restart deployment/server --drop-previous-after 0s';
const FAULTS: Fault[] = [
  'reset',
  'reset',
  'stall',
  'lose-reply',
  'lose-reply',
  'cut-reply',
  { status: 429, headers: { 'Retry-After': '1' } },
  { status: 500 },
  { status: 503 },
];

withCluster('the soak', () => {
  test(`${RUNS} installs and renewals: no admission fails, no key is lost, and every run ends`, {
    timeout: 0,
  }, async () => {
    const tally = {
      installs: 0,
      renewals: 0,
      deletions: 0,
      restores: 0,
      heldBack: 0,
      hiddenServers: 0,
      deletedTargets: 0,
      restarts: 0,
      drops: 0,
      processes: 0,
      killed: 0,
      timedOut: 0,
      faults: 0,
      admissions: 0,
    };
    const failures: string[] = [];
    /** The namespaces whose Services the relay does not list, so that no probe can find their servers. */
    const hidden = new Set<string>();
    let outage: Promise<void> | undefined;
    let down = false;
    /** For the test's own requests, which are not what is being tested. */
    const whenUp = async <T>(request: () => Promise<T>): Promise<T> => {
      const before = outage;
      await before;
      const result = await request().catch((error) => (outage === before ? Promise.reject(error) : undefined));
      return outage === before ? (result as T) : whenUp(request);
    };

    /** Repeats a run until it exits with 0, or until `isDone` returns true. */
    async function runToTheEnd(
      site: App,
      flags: string,
      random: () => number,
      check: () => Promise<void>,
      isDone?: () => Promise<boolean>,
    ) {
      const via = await relay({
        before({ path }) {
          if (hidden.has(site.namespace) && path.includes('/services')) return { status: 404 };
          return random() < 0.15 && ++tally.faults ? FAULTS[Math.floor(random() * FAULTS.length)] : undefined;
        },
      });
      for (let code: number | null = null, tries = 0; code !== 0; tries++) {
        expect(tries).toBeLessThan(30);
        const { child, result } = site.start(
          `ensure --webhook-name ${site.namespace} ${STEPS} --timeout ${TIMEOUT}s --log-level trace ${flags}`,
          { via },
        );
        const signal = random() < 0.5 ? 'SIGKILL' : 'SIGTERM';
        const killer = random() < 0.3 ? setTimeout(() => child.kill(signal), random() * 1500) : undefined;
        // Far past the deadline, so that it catches a run that ignores it and not a slow machine.
        const watchdog = setTimeout(
          () => failures.push('a run outlived its deadline') && child.kill('SIGKILL'),
          TIMEOUT * 3000,
        );
        if (!outage && tally.installs + tally.renewals + tally.deletions >= RUNS / 2) {
          down = true;
          outage = sleep(400)
            .then(cluster.killApiserver)
            .then(cluster.startApiserver)
            .then(() => {
              down = false;
            });
        }
        const wasDown = down;
        const ended = await result;
        for (const timer of [killer, watchdog]) clearTimeout(timer);
        code = ended.code;
        tally.processes++;
        tally.restarts += ended.logs.filter(({ action }) => action === 'restart').length;
        tally.drops += ended.logs.filter(({ action }) => action === 'drop').length;
        tally.heldBack += Number(ended.said.includes('have not loaded the live certificate'));
        tally.hiddenServers += Number(ended.said.includes('Could not check which certificate'));
        if (code === null || ended.said.includes('Stopped by SIGTERM')) tally.killed++;
        else if (ended.said.includes(`Timed out after ${TIMEOUT}s`)) tally.timedOut++;
        else if (code !== 0 && !wasDown && !down) failures.push(ended.stderr);
        await check();
        if (await isDone?.()) break;
      }
      via.stop();
    }

    async function life(random: () => number) {
      const site = await whenUp(app);
      const { namespace } = site;
      await whenUp(() =>
        cluster.api('POST', pathOf('Deployment', '', namespace), workload('Deployment', namespace, { replicas: 0 })),
      );
      const install = async () => {
        await runToTheEnd(site, '', random, async () => {});
        await whenUp(() => cluster.merge('Secret', 'tls', { data: encoded({ other: 'kept' }) }, namespace));
      };
      await install();
      tally.installs++;
      await whenUp(() => site.reload('tls.crt').then(site.works));

      const calls = traffic(() => whenUp(site.admit));
      /** Simulates the rollout: the server loads the Secret, and only then is the Deployment up to date. */
      const check = async (reloads = true) => {
        const { metadata } = await whenUp(() => cluster.get('Deployment', 'server', namespace));
        const values = await whenUp(site.values);
        expect(values).toMatchObject({ other: 'kept', ca: expect.stringContaining('CERTIFICATE') });
        // This throws unless certificate and key are there and match.
        if (reloads) site.server.load({ cert: values['tls.crt'], key: values.key });
        const status = { observedGeneration: metadata.generation };
        await whenUp(() => cluster.must('PATCH', `${pathOf('Deployment', 'server', namespace)}/status`, { status }));
      };
      for (let run = 1; run < RUNS_PER_APP; run++) {
        const before = (await whenUp(site.values))['tls.crt'];
        const flags = ['--renew', `--host name${run}`, `--validity ${100 - run}d`, ''][Math.floor(random() * 4)];
        if (flags) await runToTheEnd(site, flags, random, check);
        else {
          await whenUp(() => cluster.api('DELETE', pathOf('Secret', 'tls', namespace)));
          await install();
          // As long as a pod takes to start, in which the API server has seen the new bundle.
          await sleep(500).then(check);
        }
        expect((await whenUp(site.values))['tls.crt']).not.toBe(before);
        tally[flags ? 'renewals' : 'deletions']++;
      }
      // The rollout is another workload's, so the server reloads only after the drop has come due.
      const { data, metadata } = await whenUp(site.secret);
      for (const flags of ['--renew', '']) await runToTheEnd(site, flags, random, () => check(false));
      hidden.add(namespace);
      await runToTheEnd(site, '', random, () => check(false));
      hidden.delete(namespace);
      await check();
      await runToTheEnd(site, '', random, check);
      const backup = secret(namespace, {}, { data, metadata: { annotations: metadata.annotations } });
      await whenUp(() => cluster.must('PUT', pathOf('Secret', 'tls', namespace), backup));
      await runToTheEnd(site, '', random, () => check(false));
      tally.restores++;

      // A run never exits with 0 while a named target is missing, but it must still renew and restart.
      await whenUp(() => cluster.api('DELETE', pathOf(MUTATING, namespace)));
      const restored = (await whenUp(site.values))['tls.crt'];
      const isRenewed = async () => (await whenUp(site.values))['tls.crt'] !== restored;
      await runToTheEnd(site, '--host last', random, async () => check(await isRenewed()), isRenewed);
      expect(await isRenewed()).toBe(true);
      tally.deletedTargets++;

      const seen = await calls.stop();
      tally.admissions += seen.calls;
      failures.push(...seen.failures);
      site.server.stop();
    }

    const lives = Array.from({ length: Math.ceil(RUNS / RUNS_PER_APP) }, (_, index) =>
      seeded(SEED * 1000 + index),
    ).values();
    await Promise.all(
      Array.from({ length: LANES }, async () => {
        for (const random of lives) await life(random);
      }),
    );
    process.stdout.write(`Soak with seed ${SEED}: ${JSON.stringify(tally)}\n`);
    expect(failures).toEqual([]);
    expect(outage).toBeDefined();
    expect(tally.installs + tally.renewals + tally.deletions).toBeGreaterThanOrEqual(RUNS);
    expect(
      Math.min(
        tally.killed,
        tally.faults,
        tally.admissions,
        tally.deletions,
        tally.restarts,
        tally.drops,
        tally.heldBack,
        tally.hiddenServers,
        tally.deletedTargets,
      ),
    ).toBeGreaterThan(0);
  });
});
