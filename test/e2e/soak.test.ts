// Installs and renewals through a relay that misbehaves, with runs killed at random and one restart of the API server.
// The seed fixes what each run is told to do and how it is disturbed; the timing is the machine's.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { type App, app, cluster, relay, withCluster } from '../support/e2e.ts';
import { encoded } from '../support/objects.ts';
import { seeded } from '../support/process.ts';
import type { Fault } from '../support/relay.ts';
import { traffic } from '../support/webhook.ts';

const RUNS = Number(process.env.SOAK_RUNS ?? 30);
const SEED = Number(process.env.SEED ?? 1);
const LANES = 3;
const RUNS_PER_APP = 6;
const TIMEOUT = 6;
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
    const tally = { installs: 0, renewals: 0, processes: 0, killed: 0, timedOut: 0, faults: 0, admissions: 0 };
    const failures: string[] = [];
    let outage: Promise<void> | undefined;
    let down = false;
    /** For the test's own requests, which are not what is being tested. */
    const whenUp = async <T>(request: () => Promise<T>): Promise<T> => {
      const before = outage;
      await before;
      const result = await request().catch((error) => (outage === before ? Promise.reject(error) : undefined));
      return outage === before ? (result as T) : whenUp(request);
    };

    async function runToTheEnd(it: App, flags: string, random: () => number, check: () => Promise<void>) {
      const via = await relay({
        before: () => (random() < 0.15 && ++tally.faults ? FAULTS[Math.floor(random() * FAULTS.length)] : undefined),
      });
      for (let code: number | null = null, tries = 0; code !== 0; tries++) {
        expect(tries).toBeLessThan(30);
        const { child, result } = it.start(
          `ensure --webhook-name ${it.namespace} --settle 1s --timeout ${TIMEOUT}s --log-level trace ${flags}`,
          { via },
        );
        const signal = random() < 0.5 ? 'SIGKILL' : 'SIGTERM';
        const killer = random() < 0.3 ? setTimeout(() => child.kill(signal), random() * 1500) : undefined;
        // Far past the deadline, so that it catches a run that ignores it and not a slow machine.
        const watchdog = setTimeout(
          () => failures.push('a run outlived its deadline') && child.kill('SIGKILL'),
          TIMEOUT * 3000,
        );
        if (!outage && tally.installs + tally.renewals >= RUNS / 2) {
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
        if (code === null || ended.said.includes('Stopped by SIGTERM')) tally.killed++;
        else if (ended.said.includes(`Gave up after ${TIMEOUT}s`)) tally.timedOut++;
        else if (code !== 0 && !wasDown && !down) failures.push(ended.stderr);
        await check();
      }
      via.stop();
    }

    async function life(random: () => number) {
      const it = await whenUp(app);
      await runToTheEnd(it, '--cert-name tls.crt', random, async () => {});
      tally.installs++;
      await whenUp(() => cluster.merge('Secret', 'tls', { data: encoded({ other: 'kept' }) }, it.namespace));
      await whenUp(() => it.reload('tls.crt').then(it.works));

      const calls = traffic(() => sleep(10).then(() => whenUp(it.admit)));
      const check = async () => {
        const values = await whenUp(it.values);
        expect(values).toMatchObject({ other: 'kept', ca: expect.stringContaining('CERTIFICATE') });
        // This throws unless certificate and key are there and match.
        it.server.load({ cert: values['tls.crt'], key: values.key });
      };
      for (let run = 1; run < RUNS_PER_APP; run++) {
        const before = (await whenUp(it.values))['tls.crt'];
        await runToTheEnd(
          it,
          ['--renew', `--host name${run}`, `--validity ${100 - run}d`][Math.floor(random() * 3)],
          random,
          check,
        );
        expect((await whenUp(it.values))['tls.crt']).not.toBe(before);
        tally.renewals++;
      }
      const seen = await calls.stop();
      tally.admissions += seen.calls;
      failures.push(...seen.failures);
      it.server.stop();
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
    expect(tally.installs + tally.renewals).toBeGreaterThanOrEqual(RUNS);
    expect(Math.min(tally.killed, tally.faults, tally.admissions)).toBeGreaterThan(0);
  });
});
