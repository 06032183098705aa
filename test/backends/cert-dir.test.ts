import { chmodSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { scratch } from '../support/process.ts';
import { ensure, install } from '../support/rotation.ts';

beforeEach(install);

const modeOf = (path: string) => statSync(path).mode & 0o777;

test('only its owner can read the key file, also after someone has made the file public', async () => {
  const directory = scratch();
  const key = join(directory, 'key');
  await ensure(`--cert-dir ${directory}`);
  expect(modeOf(key)).toBe(0o600);

  chmodSync(key, 0o644);
  await ensure(`--cert-dir ${directory}`);
  expect(modeOf(key)).toBe(0o600);
});

test('--dry-run writes no file', async () => {
  const directory = scratch();
  await ensure(`--cert-dir ${directory} --dry-run`);
  expect(readdirSync(directory)).toEqual([]);
});
