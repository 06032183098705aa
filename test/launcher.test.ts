import { cpSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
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

function installedCopy(): string {
  const copy = scratch();
  for (const path of ['bin', 'dist']) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  return copy;
}

test('the cache outlives a change of mtime, as in a package or an image', () => {
  const copy = installedCopy();
  utimesSync(join(copy, 'dist/main.cjs'), 4e9, 4e9);
  expect(cacheRejected(copy)).toBe(false);
});

test('a bundle that changed in neither length nor mtime runs as it is now, and is cached again', async () => {
  const copy = installedCopy();
  const bundle = join(copy, 'dist/main.cjs');
  const { atime, mtime } = statSync(bundle);
  writeFileSync(bundle, readFileSync(bundle, 'utf8').replaceAll('webhook-certgen ', 'WEBHOOK-CERTGEN '));
  utimesSync(bundle, atime, mtime);
  const version = () => output(process.execPath, [join(copy, 'bin/webhook-certgen.js'), 'version']);
  expect(await version()).toMatch(/^WEBHOOK-CERTGEN /);
  expect(cacheRejected(copy)).toBe(false);
  expect(await version()).toMatch(/^WEBHOOK-CERTGEN /);
});
