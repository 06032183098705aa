import { expect, test, vi } from 'vitest';
import { openWorkspace } from '../../src/backends/workspace.ts';
import { commandOf, words } from '../support/cli.ts';
import { kubeconfigFor } from '../support/kubeconfig.ts';
import { SILENT } from '../support/model.ts';

const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'tls', namespace: 'app' } };

test.each([
  ['', ['POST', 'PUT', 'DELETE']],
  ['--dry-run', []],
])('with "%s", creating, updating and deleting an object sends %j', async (flag, methods) => {
  const kubeconfig = kubeconfigFor('https://127.0.0.1:1');
  const invocation = commandOf(words(`create --secret-name tls --host a --kubeconfig ${kubeconfig} ${flag}`));
  const clock = { now: Date.now, signal: new AbortController().signal };
  const { store, cluster } = await openWorkspace({ ...invocation, log: SILENT, clock });
  const send = vi.spyOn(cluster.connection, 'send').mockRejectedValue(new Error('Not sent.'));

  await Promise.allSettled([store.create(secret), store.update(secret, secret), store.delete(secret)]);
  expect(send.mock.calls.map(([{ method }]) => method)).toEqual(methods);
});
