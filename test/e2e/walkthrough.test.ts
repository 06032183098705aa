// Runs the commands of the manual's renewal walkthrough as they are pasted, in their order.

import { delimiter, dirname } from 'node:path';
import { expect, test } from 'vitest';
import { cluster, VALIDATING, withCluster } from '../support/e2e.ts';
import { blocksUnder, withoutDates } from '../support/manual.ts';
import { bundlesOf } from '../support/objects.ts';
import { verifies } from '../support/openssl.ts';
import { output, scratch, scratchFile } from '../support/process.ts';
import { findTool, lacking, ROOT } from '../support/tools.ts';

/** Runs commands in the checkout on a terminal, and returns the text that remains on the screen. */
async function paste(commands: string): Promise<string> {
  const PATH = [dirname(findTool('kubectl') as string), process.env.PATH].join(delimiter);
  const env = { PATH, KUBECONFIG: cluster.admin, HOME: scratch() };
  const shell = `bash -e -O expand_aliases ${scratchFile('commands.sh', commands)}`;
  const written = await output('script', ['-qec', shell, '/dev/null'], { cwd: ROOT, env, input: null });
  // A progress line is erased by a carriage return and this escape sequence.
  const lines = written.split('\r\n').map((line) => line.split('\r\x1b[K').at(-1));
  return lines.join('\n');
}

withCluster('the walkthrough', () => {
  test.skipIf(lacking('script'))('installs, renews and removes its example, and shows the real output', async () => {
    const [prepare, install, renew, shown, remove] = blocksUnder('docs/renewal.md', 'Trying a renewal');
    await paste(prepare + install);
    const before = await cluster.values('demo', 'tls');

    const screen = await paste(`${prepare}echo ---\n${renew}`);
    expect(withoutDates(screen.split('---\n')[1])).toBe(withoutDates(shown));
    const after = await cluster.values('demo', 'tls');
    expect(after.cert).not.toBe(before.cert);
    const [bundle] = bundlesOf(await cluster.get(VALIDATING, 'demo'));
    for (const { cert } of [before, after]) expect(verifies(bundle, cert, 'webhook.demo.svc')).toBe(true);

    await paste(remove);
    expect(await cluster.exists(VALIDATING, 'demo')).toBe(false);
  });
});
