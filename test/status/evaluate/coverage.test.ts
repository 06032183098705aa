import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { status } from '../../../src/commands/status.ts';
import { Failure } from '../../../src/common/failure.ts';
import { createLog } from '../../../src/common/log.ts';
import { commandOf, words } from '../../support/cli.ts';
import { ca, fileOf, hook, service, slice, tls } from '../../support/status-files.ts';

test('a timeout during the probes is an error, although an unreachable server is only a warning', async () => {
  const controller = new AbortController();
  // The server never answers, and the time is up as soon as the probe connects.
  const server = createServer(() => controller.abort(new Failure('timeout', 'The time is up.')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const file = fileOf([tls, hook(ca.cert), service, slice(['hook-1'], (server.address() as AddressInfo).port)]);

  const { exitCode, output } = await status({
    ...commandOf(words(`status --all --probe auto -o json -f ${file}`)),
    log: createLog({ level: 'error', json: false, dryRun: false, write: () => {}, columns: undefined }),
    clock: { now: Date.now, authoritative: false, signal: controller.signal } as never,
  });
  const errors = JSON.parse(output.join('')).findings.filter(({ severity }) => severity === 'error');
  expect(errors).toMatchObject([{ code: 'unreadable', message: 'Some servers were not probed. The time is up.' }]);
  expect(exitCode).toBe(1);
});
