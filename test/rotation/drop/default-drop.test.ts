// When "ensure" drops previous CAs although no flag asks for it.

import { beforeEach, expect, test } from 'vitest';
import { DAY, MINUTE, SECOND } from '../../../src/common/time.ts';
import { ALL } from '../../support/model.ts';
import { cas, denying, ensure, firstCert, install, trusting, world } from '../../support/rotation.ts';

beforeEach(install);

/** Replaces the first certificate early, and returns the time at which the server has loaded the new one. */
async function replace(flags = ''): Promise<number> {
  await ensure(`--renew ${flags}`);
  world.served = world.values.cert;
  return world.now;
}

test.each([
  ['30 days', '--validity 1y', 30 * DAY],
  ['half of the time until the next renewal', '--validity 30d', (20 * DAY - 5 * MINUTE) / 2],
  ['half of the time until --renew-before', '--validity 30d --renew-before 20d', (10 * DAY - 5 * MINUTE) / 2],
])('waits for %s', async (_name, flags, delay) => {
  const since = await replace(flags);
  world.now = since + delay - SECOND;
  expect([(await ensure(flags)).writes, world.said]).toEqual([[], expect.not.stringContaining('previous CA')]);
  world.now = since + delay;
  expect((await ensure(flags)).writes).toEqual(['update tls', 'update a', 'update b']);
  expect([cas().length, trusting(firstCert)]).toEqual([1, []]);
});

test.each([
  ['a server is hidden', '', () => (world.served = ''), /Could not check/],
  ['no server is running', '', () => (world.served = 'absent'), /Could not check/],
  ['a server has not reloaded', '', () => (world.served = firstCert), /have not loaded/],
  ['the probes are turned off', '--probe none', () => {}, /--probe=none/],
])('is only logged if %s', async (_name, flags, change, message) => {
  world.now = (await replace()) + 30 * DAY;
  change();
  expect(await ensure(flags)).toMatchObject({ writes: [], warnings: [] });
  expect(world.said).toMatch(message);
  expect((await world.loop(`${ALL} ${flags}`)()).codes).toEqual([]);
});

test('is only logged if the Secret may not be updated', async () => {
  world.now = (await replace()) + 30 * DAY;
  expect((await ensure('', denying(/update tls/))).warnings).toEqual([]);
  expect(cas()).toHaveLength(2);
});

test('keeps the CA of a client certificate, because clients cannot be probed', async () => {
  await ensure('--renew --client-auth');
  world.now += 5 * MINUTE;
  await ensure();
  world.served = world.values.cert;
  world.now += 30 * DAY;
  expect((await ensure()).writes).toEqual([]);
  expect(world.said).toContain('which certificate a client presents');
});

test.each([`patch ${ALL}`, `ensure ${ALL} --drop-previous-after 100y`])('"%s" keeps the CA', async (line) => {
  world.now = (await replace()) + 30 * DAY;
  expect((await world.run(line)).writes).toEqual([]);
});

test('says nothing about a CA that has expired', async () => {
  world.now = (await replace('--validity 1y')) + 91 * DAY;
  expect([(await ensure('--probe none')).writes, world.said]).toEqual([[], expect.not.stringContaining('previous CA')]);
});

test('a loop tries again only every ten minutes', async () => {
  world.now = (await replace()) + 30 * DAY;
  world.served = '';
  const pass = world.loop(ALL);
  await pass();
  world.served = world.values.cert;
  world.now += 10 * MINUTE - SECOND;
  expect((await pass()).writes).toEqual([]);
  world.now += SECOND;
  expect((await pass()).writes).toContain('update tls');
});
