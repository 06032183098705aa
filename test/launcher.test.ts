import { cpSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { output, scratch } from './support/process.ts';
import { ROOT } from './support/tools.ts';

/** Undefined if there is no cache to reject. */
const cacheRejected = (root: string) =>
  createRequire(join(root, 'bin/'))('./bundle.js').compileCached().cachedDataRejected;

test('V8 accepts the code cache that the build wrote', () => expect(cacheRejected(ROOT)).toBe(false));

test('with no cache for this Node, it runs and leaves one', async () => {
  const copy = scratch();
  for (const path of ['bin', 'dist/main.cjs']) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  expect(cacheRejected(copy)).toBeUndefined();
  expect(await output(process.execPath, [join(copy, 'bin/webhook-certgen.js'), 'version'])).toMatch(
    /^webhook-certgen /,
  );
  expect(cacheRejected(copy)).toBe(false);
});
