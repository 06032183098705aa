// How a command with --interval starts and ends.

import { expect, onTestFinished, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { prepareLoop } from '../../src/loop/start.ts';
import { commandOf, words } from '../support/cli.ts';
import { freePort } from '../support/control-plane.ts';
import { kubeconfigFor } from '../support/kubeconfig.ts';
import { SILENT } from '../support/model.ts';

const SERVER = 'https://127.0.0.1:1';

async function prepare(flags: string, kubeconfig = kubeconfigFor(SERVER)) {
  const { options } = commandOf(
    words(`ensure --secret-name tls --validating-name v --interval 1h --kubeconfig ${kubeconfig} ${flags}`),
  );
  const interrupt = new AbortController();
  const stop = () => interrupt.abort(new Failure('interrupted', 'Interrupted.'));
  onTestFinished(stop);
  const prepared = await prepareLoop({ options, log: SILENT, interrupt: interrupt.signal });
  const run = (step) => prepared.start({ announcement: '', whyNotReady: () => undefined, metrics: () => [], step });
  return { ...prepared, run, stop };
}

test('a kubeconfig that cannot be used ends the command before the first pass', async () => {
  await expect(prepare('', kubeconfigFor('ftp://a'))).rejects.toThrow('not an http or https URL');
});

test.each([
  ['-n flag', { namespace: 'context' }, 'flag'],
  ['', { namespace: 'context' }, 'context'],
  ['', {}, 'default'],
])('with "%s" and the context %j, every pass uses the namespace %s', async (flags, context, expected) => {
  expect((await prepare(flags, kubeconfigFor(SERVER, context))).options.namespace).toBe(expected);
});

test('--listen answers during the first pass, and a signal that interrupts the pass is not an error', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const { run, stop } = await prepare(`--listen ${address}`);
  let status: number | undefined;
  await run(async () => {
    ({ status } = await fetch(`http://${address}/healthz`).finally(stop));
    throw new Error('The request was aborted.');
  });
  expect(status).toBe(200);
});

test('an error that escapes from a pass ends the command as a failure', async () => {
  const { run } = await prepare('');
  await expect(run(() => Promise.reject(new Error('A bug.')))).rejects.toThrow('A bug.');
});
