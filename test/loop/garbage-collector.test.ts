// V8's flags are not a stable interface, so this test checks that they have their effect on the current version of Node.

import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { launch, scratch } from '../support/process.ts';
import { ROOT } from '../support/tools.ts';

/** Runs `setup` in a new process, and returns the factor by which a million live objects enlarge the young generation. */
async function youngGenerationGrowth(setup: string): Promise<number> {
  const contents = `
    import { getHeapSpaceStatistics } from 'node:v8';
    import { limitYoungGeneration } from './src/loop/garbage-collector.ts';
    const size = () => getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size;
    ${setup};
    const before = size();
    globalThis.objects = Array.from({ length: 1_000_000 }, (_, index) => ({ index }));
    console.log(size() / before);`;
  const outfile = join(scratch(), 'script.cjs');
  buildSync({ stdin: { contents, resolveDir: ROOT }, outfile, bundle: true, platform: 'node' });
  const { code, stdout, stderr } = await launch(process.execPath, [outfile]).exit;
  // V8 reports an unknown flag on stderr.
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return Number(stdout);
}

test('the young generation grows only without the limit', async () => {
  // The young generation has two halves, and V8 allocates the second one when it first collects garbage.
  expect(await youngGenerationGrowth('limitYoungGeneration()')).toBeLessThanOrEqual(2);
  expect(await youngGenerationGrowth('')).toBeGreaterThan(2);
});
