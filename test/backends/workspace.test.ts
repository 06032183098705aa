import { expect, test, vi } from 'vitest';
import { openWorkspace } from '../../src/backends/workspace.ts';
import { commandOf, words } from '../support/cli.ts';
import { SILENT } from '../support/model.ts';
import { scratchFile } from '../support/process.ts';

const KUBECONFIG = JSON.stringify({
  'current-context': 'a',
  contexts: [{ name: 'a', context: { cluster: 'a' } }],
  clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
});
const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'tls', namespace: 'app' } };

test.each([
  ['', ['POST', 'PUT', 'DELETE']],
  ['--dry-run', []],
])('with "%s", creating, updating and deleting an object sends %j', async (flag, methods) => {
  const kubeconfig = scratchFile('kubeconfig', KUBECONFIG);
  const invocation = commandOf(words(`create --secret-name tls --host a --kubeconfig ${kubeconfig} ${flag}`));
  const clock = { now: Date.now, signal: new AbortController().signal };
  const { store, cluster } = await openWorkspace({ ...invocation, log: SILENT, clock });
  const send = vi.spyOn(cluster.connection, 'send').mockRejectedValue(new Error('Not sent.'));

  await Promise.allSettled([store.create(secret), store.update(secret, secret), store.delete(secret)]);
  expect(send.mock.calls.map(([{ method }]) => method)).toEqual(methods);
});
