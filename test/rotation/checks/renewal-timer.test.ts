// When a pass asks to be woken, and which problems it returns instead of waiting.

import { beforeEach, expect, test } from 'vitest';
import { DAY, MINUTE } from '../../../src/common/time.ts';
import { ALL, HOST, TARGETS } from '../../support/model.ts';
import { secret, webhooks } from '../../support/objects.ts';
import { foreignValues } from '../../support/openssl.ts';
import { denying, install, object, putForeignSecret, renew, SERVICE, world } from '../../support/rotation.ts';

beforeEach(install);

test.each([
  ['the renewal', '', () => {}, 60 * DAY],
  ['an earlier renewal', '--renew-before 80d', () => {}, 10 * DAY],
  ['the drop', '--drop-previous-after 7d', renew, 7 * DAY],
  ['the promotion of a client certificate', '--client-auth', () => {}, 5 * MINUTE],
  ['the pass after a promotion', '--validity 30d', () => {}, 0],
  ['the check of the servers', '--validity 1y', () => world.run(`ensure ${ALL} --renew --validity 1y`), 75 * DAY],
])('the loop wakes for %s', async (_name, flags, setUp, delay) => {
  await setUp();
  expect(await world.loop(`${ALL} ${flags}`)()).toMatchObject({ wakeAt: world.now + delay, codes: [] });
});

const deleteAll = () => ['tls', ...TARGETS].map((name) => world.objects.delete(name));
const makeImmutable = () => world.put({ ...object('tls'), immutable: true });

test.each([
  ['a target is missing', ALL, () => world.objects.delete('b'), 0, ['target-missing']],
  [
    'a renewal waits for a missing target',
    ALL,
    () => world.objects.delete('b'),
    60,
    ['target-missing', 'renewal-overdue'],
  ],
  ['nothing exists yet', ALL, deleteAll, 0, ['target-missing', 'target-missing', 'no-host']],
  [
    'nothing exists yet, but the host is known',
    `${ALL} --host ${HOST}`,
    deleteAll,
    0,
    ['target-missing', 'target-missing'],
  ],
  [
    'a configuration has no webhooks',
    '--validating-name a',
    () => deleteAll() && world.put(webhooks('Validating', 'a', SERVICE, 0)),
    0,
    ['no-host'],
  ],
  ['a workload is missing', `${ALL} --restart deployment/late`, () => {}, 0, ['workload-missing']],
  ['the Secret is immutable', ALL, makeImmutable, 59, []],
  ['the Secret is immutable and due', ALL, makeImmutable, 60, ['renewal-overdue']],
  ['nobody promotes', `${ALL} --promote=false`, () => {}, 60, ['renewal-overdue']],
  [
    'nobody promotes, and a workload is missing',
    `${ALL} --promote=false --restart deployment/late`,
    () => {},
    60,
    ['workload-missing', 'renewal-overdue'],
  ],
  ["another tool's Secret holds only a CA", ALL, () => putForeignSecret({ 'tls.crt': '', 'tls.key': '' }), 0, []],
  ['a client certificate waits for its delay', `${ALL} --client-auth`, () => {}, 60, []],
])('if %s, a pass returns its problems without a pause', async (_name, flags, setUp, days, codes) => {
  setUp();
  world.now += days * DAY;
  const result = await world.loop(flags)();
  expect([result.codes, result.steps.filter((step) => step.startsWith('sleep'))]).toEqual([codes, []]);
});

test('a pass without a host says to add --host', async () => {
  deleteAll();
  expect((await world.loop(ALL)()).text).toMatch('Add --host');
});

test('an unselected target makes the renewal overdue, and the loop wakes when it stops waiting', async () => {
  Object.assign(world, { mayList: true, now: world.now + 60 * DAY });
  const pass = world.loop('--validating-name a');
  expect(await pass()).toMatchObject({ codes: ['renewal-overdue'], wakeAt: expect.any(Number) });
  world.now += DAY;
  expect((await pass()).wakeAt).toBe(world.now + 21.5 * DAY);
});

test.each([
  [330, []],
  [340, ['renewal-overdue']],
])("another tool's certificate for a year is overdue after %i days: %j", async (days, codes) => {
  world.put(secret('app', foreignValues([HOST])));
  world.now = Date.now() + days * DAY;
  expect((await world.loop(ALL)()).codes).toEqual(codes);
});

test('a target that may not be read fails the pass, unlike one that is missing', async () => {
  expect((await world.loop(ALL)(denying(/^get b/))).codes).toEqual(['pass-failed']);
});
