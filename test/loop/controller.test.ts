// How the outcomes of passes become readiness, log lines and metrics.

import { expect, test } from 'vitest';
import { createLog, PAST_TENSE } from '../../src/common/log.ts';
import { Controller } from '../../src/loop/controller.ts';
import { controllerMetrics } from '../../src/loop/metrics.ts';
import { createPassLog } from '../../src/loop/pass-log.ts';

const certificate = { expires: Date.parse('2030-04-01T00:00:00Z'), renewAt: Date.parse('2030-03-02T00:00:00Z') };
const isVerb = (code: string) => code in PAST_TENSE;

/** Runs one pass for each list of problem codes. A verb such as "promote" stands for a change instead. */
async function afterPasses(passes: string[][], nextWorkIn?: number, outcome = {}) {
  const lines: string[] = [];
  const log = createPassLog(createLog({ level: 'info', json: false, write: (text) => lines.push(text.trim()) }));
  const remaining = [...passes];
  const controller = new Controller({
    secretName: 'Secret app/tls',
    now: () => 1000 * (passes.length - remaining.length),
    log,
    onPass() {},
    async pass() {
      const codes = remaining.shift() ?? [];
      for (const verb of codes.filter(isVerb)) log.changed('Secret app/tls', verb, 'it.');
      const problems = codes
        .filter((code) => !isVerb(code))
        .map((code) => ({ code, object: 'x', message: `${code}.`, remedy: 'Fix.' }));
      return { problems, certificate, repairCount: 7, nextWorkIn, ...outcome };
    },
  });
  const pauses = [];
  for (const _pass of passes) pauses.push(await controller.runNextPass());
  const metrics = controllerMetrics('app/tls', controller.status).filter((line) => !line.startsWith('#'));
  return { isReady: controller.blockingProblems.length === 0, lines, pauses, metrics };
}

const times = (count: number, ...codes: string[]) => Array(count).fill(codes);

test.each([
  [[], true],
  [times(2, 'pass-failed'), true],
  [times(3, 'pass-failed'), false],
  [times(3, 'renewal-overdue'), false],
  [times(3, 'server-not-reloaded'), false],
  [[['pass-failed'], ['renewal-overdue'], ['pass-failed']], false],
  [[...times(2, 'pass-failed'), [], ...times(2, 'pass-failed')], true],
  [[...times(5, 'pass-failed'), []], true],
  [times(9, 'other-writer', 'target-missing', 'no-host', 'drop-overdue', 'owner-missing'), true],
  [times(9, 'workload-missing', 'adoption-blocked', 'renew-before-too-long'), true],
])('after passes with the problems %j, the pod is ready: %s', async (passes, isReady) => {
  expect((await afterPasses(passes)).isReady).toBe(isReady);
});

test.each([
  [times(6, 'pass-failed'), undefined, [5000, 10_000, 20_000, 40_000, 60_000, 60_000]],
  [times(2, 'pass-failed'), 7000, [5000, 7000]],
  [times(2, 'target-missing'), undefined, [undefined, undefined]],
  [[[]], 90_000, [90_000]],
])('passes with %j and work that is due in %s ms are followed by the pauses %j', async (passes, nextWorkIn, pauses) => {
  expect((await afterPasses(passes, nextWorkIn)).pauses).toEqual(pauses);
});

test('a problem is logged once, a failure with the expiry date, and so is each recovery', async () => {
  const { lines } = await afterPasses([...times(2, 'target-missing'), ...times(2, 'pass-failed'), [], []]);
  expect(lines).toEqual([
    'Warning: target-missing. Fix.',
    'Error: pass-failed. The live certificate in Secret app/tls expires at 2030-04-01T00:00:00Z. Fix.',
    'Recovered: the problem pass-failed of x is resolved.',
    'Recovered: the problem target-missing of x is resolved.',
  ]);
});

test('the metrics keep the last success and the earlier problems while passes fail', async () => {
  const { metrics } = await afterPasses([['promote'], ['drop-overdue'], ['pass-failed']]);
  expect(metrics.filter((line) => !line.endsWith(' 0'))).toEqual([
    'webhook_certgen_last_success_timestamp_seconds{secret="app/tls"} 2',
    'webhook_certgen_certificate_expiry_timestamp_seconds{secret="app/tls"} 1901232000',
    'webhook_certgen_certificate_renewal_timestamp_seconds{secret="app/tls"} 1898640000',
    'webhook_certgen_problem{secret="app/tls",code="pass-failed"} 1',
    'webhook_certgen_problem{secret="app/tls",code="drop-overdue"} 1',
    'webhook_certgen_passes_total{secret="app/tls"} 3',
    'webhook_certgen_renewals_total{secret="app/tls"} 1',
    'webhook_certgen_repairs_total{secret="app/tls"} 7',
  ]);
});

test('only a promotion and a replacement count as renewals', async () => {
  const { metrics } = await afterPasses([['stage', 'patch'], ['promote'], ['drop'], ['replace']]);
  expect(metrics).toContain('webhook_certgen_renewals_total{secret="app/tls"} 2');
});

test('a loop that has never read a certificate reports no expiry, so that no alert sees the year 1970', async () => {
  const { metrics } = await afterPasses([['pass-failed']], undefined, { certificate: undefined });
  expect(metrics.filter((line) => line.includes('timestamp'))).toEqual([
    'webhook_certgen_last_success_timestamp_seconds{secret="app/tls"} 0',
  ]);
});

test.each(['Overdue.', 'Overdue, and it expires at 2030-04-01T00:00:00Z.'])(
  'the problem "%s" is logged with the expiry date once',
  async (message) => {
    const problems = [{ code: 'renewal-overdue', object: 'x', message, remedy: 'Fix.' }];
    const { lines } = await afterPasses([[]], undefined, { problems });
    expect(lines.join().match(/2030-04-01/g)).toHaveLength(1);
  },
);

test('a problem whose message quotes the time is logged once', async () => {
  let passCount = 0;
  const problem = {
    code: 'target-missing',
    object: 'x',
    remedy: '',
    get message() {
      return `At ${passCount++}.`;
    },
  };
  expect((await afterPasses([[], [], []], undefined, { problems: [problem] })).lines).toHaveLength(1);
});
