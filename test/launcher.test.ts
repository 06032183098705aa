import { cpSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { output, scratch } from './support/process.ts';
import { ROOT } from './support/tools.ts';

const chunksOf = (root: string) =>
  readdirSync(join(root, 'dist')).flatMap((name) => (name.endsWith('.cjs') ? join(root, 'dist', name) : []));
/** The chunk that every run loads. */
const coreOf = (root: string) =>
  chunksOf(root).find((path) => readFileSync(path, 'utf8').includes('Unexpected fault')) as string;
/** Undefined if there is no cache to reject. */
const cacheRejected = (path: string) =>
  createRequire(join(ROOT, 'bin/'))('./bundle.js').compileCached(path).cachedDataRejected;
const version = (root: string) => output(process.execPath, [join(root, 'bin/webhook-certgen.js'), 'version']);

function installedCopy(filter = (_path: string) => true): string {
  const copy = scratch();
  for (const path of ['bin', 'dist']) cpSync(join(ROOT, path), join(copy, path), { recursive: true, filter });
  return copy;
}

test('V8 accepts every code cache that the build wrote', () =>
  expect(new Set(chunksOf(ROOT).map(cacheRejected))).toEqual(new Set([false])));

test('with no cache for this Node, it runs and leaves one', async () => {
  const copy = installedCopy((path) => !path.endsWith('.cache'));
  expect(cacheRejected(coreOf(copy))).toBeUndefined();
  expect(await version(copy)).toMatch(/^webhook-certgen /);
  expect(cacheRejected(coreOf(copy))).toBe(false);
});

test('the cache outlives a change of mtime, as in a package or an image', () => {
  const core = coreOf(installedCopy());
  utimesSync(core, 4e9, 4e9);
  expect(cacheRejected(core)).toBe(false);
});

test('a chunk that changed in neither length nor mtime runs as it is now, and is cached again', async () => {
  const copy = installedCopy();
  const core = coreOf(copy);
  const { atime, mtime } = statSync(core);
  writeFileSync(core, readFileSync(core, 'utf8').replaceAll('webhook-certgen ', 'WEBHOOK-CERTGEN '));
  utimesSync(core, atime, mtime);
  expect(await version(copy)).toMatch(/^WEBHOOK-CERTGEN /);
  expect(cacheRejected(core)).toBe(false);
  expect(await version(copy)).toMatch(/^WEBHOOK-CERTGEN /);
});
