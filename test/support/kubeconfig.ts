import { scratchFile } from './process.ts';

/** Returns the path of a kubeconfig with no credentials, for a test that needs no answer from the server. */
export function kubeconfigFor(server: string, context = {}): string {
  const contexts = [{ name: 'a', context: { cluster: 'a', ...context } }];
  const clusters = [{ name: 'a', cluster: { server } }];
  return scratchFile('kubeconfig', JSON.stringify({ 'current-context': 'a', contexts, clusters }));
}
