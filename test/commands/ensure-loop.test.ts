import { writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { ensureAtInterval } from '../../src/commands/ensure-loop.ts';
import { Failure } from '../../src/common/failure.ts';
import { createLog } from '../../src/common/log.ts';
import { commandOf, words } from '../support/cli.ts';
import { freePort } from '../support/control-plane.ts';
import { kubeconfigFor } from '../support/kubeconfig.ts';

test('a pass that fails does not end the loop, and a signal does', async () => {
  const kubeconfig = kubeconfigFor(`https://127.0.0.1:${await freePort()}`);
  const flags = `--secret-name tls --validating-name v --interval 1s --timeout 200ms --settle 0s --kubeconfig ${kubeconfig}`;
  const { options } = commandOf(words(`ensure ${flags}`));
  let logged = '';
  const log = createLog({ level: 'info', json: false, dryRun: false, write: (text) => (logged += text) });
  const interrupt = new AbortController();

  const running = ensureAtInterval({ options, log, interrupt: interrupt.signal, describeError: String });
  const keepsRunningUntil = (condition) => Promise.race([running, vi.waitUntil(condition, { timeout: 60_000 })]);
  expect(await keepsRunningUntil(() => logged.includes('Error: '))).toBe(true);

  // This error comes before a pass has opened the cluster, so it takes another path.
  logged = '';
  writeFileSync(kubeconfig, '{');
  expect(await keepsRunningUntil(() => logged.includes(kubeconfig))).toBe(true);

  interrupt.abort(new Failure('interrupted', 'Interrupted.'));
  await running;
});
