// When --wait ends, and what it prints when it times out. The clock's sleep returns at once, so no test waits.

import { expect, onTestFinished, test } from 'vitest';
import { status } from '../../src/commands/status.ts';
import { Failure } from '../../src/common/failure.ts';
import { createLog } from '../../src/common/log.ts';
import { commandOf, words } from '../support/cli.ts';
import { freePort } from '../support/control-plane.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { ca, fileOf, HOST, hook, pair, service, slice, tls } from '../support/status-files.ts';
import { startWebhook } from '../support/webhook.ts';

/** The command line refuses --wait with -f, so this calls the command directly. */
async function wait(flags: string, endpoints: object, sleep: () => Promise<void>, signal: AbortSignal) {
  const file = fileOf([tls, hook(ca.cert), service, endpoints]);
  const clock = { now: Date.now, authoritative: false, signal, sleep } as never;
  const logged: string[] = [];
  const write = (text: string) => logged.push(text);
  const log = createLog({ level: 'info', json: false, dryRun: false, write, columns: undefined });
  const command = commandOf(words(`status ${flags} --wait --timeout 30s -f ${file}`));
  const { exitCode, output } = await status({ ...command, log, clock });
  return { exitCode, stdout: output.join(''), stderr: logged.join('') };
}

/** Runs --wait with a clock that times out at its first sleep. */
function timedOut(flags: string, endpoints: object) {
  const controller = new AbortController();
  const sleep = async () => {
    controller.abort(new Failure('timeout', 'The time is up.'));
    controller.signal.throwIfAborted();
  };
  return wait(flags, endpoints, sleep, controller.signal);
}

test.each(['good good', 'bad good good', 'good bad good good', 'bad good bad good good'])(
  'the wait ends with the second good check in a row: %s',
  async (sequence) => {
    const server = await startWebhook();
    onTestFinished(() => server.stop());
    const untrusted = makeServer(makeCa(), [HOST]);
    const remaining = sequence.split(' ');
    const prepareNextCheck = async () => {
      expect(remaining, 'the checks that remain').not.toEqual([]);
      server.load(remaining.shift() === 'good' ? pair : untrusted);
    };
    await prepareNextCheck();
    const endpoints = slice(['hook-1'], server.port);
    const { exitCode } = await wait('--all', endpoints, prepareNextCheck, new AbortController().signal);
    expect({ exitCode, remaining }).toEqual({ exitCode: 0, remaining: [] });
  },
);

const LAST_LINE = 'Timed out after 30s waiting for hook.app.svc.';

test.each(['--all', '-n app --secret-name tls'])(
  'with %s, the reason is given once, and the last line says that the wait timed out',
  async (flags) => {
    const cases = [
      ['no-endpoints', 'has no ready endpoint', slice([])],
      ['server-unreachable', 'The connection was refused', slice(['hook-1'], await freePort())],
    ] as const;
    for (const [code, reason, endpoints] of cases) {
      const { exitCode, stdout, stderr } = await timedOut(flags, endpoints);
      const text = stdout.replace(/\s+/g, ' ');
      const count = text.split(reason).length - 1;
      expect([exitCode, stderr, count]).toEqual([3, `Waiting for hook.app.svc (${code}).\n`, 1]);
      expect(stdout.split('\n').at(-2)).toBe(LAST_LINE);
    }
  },
);

test('the JSON has the reason and the timeout as two findings', async () => {
  const { findings } = JSON.parse((await timedOut('--all -o json', slice([]))).stdout);
  expect(findings).toMatchObject([{ code: 'no-endpoints' }, { code: 'not-ready', message: LAST_LINE }]);
});
