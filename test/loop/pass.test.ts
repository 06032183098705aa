// When a pass asks to be woken, and which problems it returns instead of waiting.

import { beforeEach, expect, test } from 'vitest';
import { DAY, MINUTE } from '../../src/common/time.ts';
import { ALL, HOST, signedByAny, TARGETS } from '../support/model.ts';
import { secret, webhooks } from '../support/objects.ts';
import { foreignValues } from '../support/openssl.ts';
import { denying, firstCert, install, object, putForeignSecret, renew, SERVICE, world } from '../support/rotation.ts';

beforeEach(install);

async function renewBesideServer(): Promise<void> {
  world.served = firstCert;
  await world.run(`ensure ${ALL} --renew --validity 1y`);
}

test.each([
  ['the renewal', '', () => {}, 60 * DAY],
  ['an earlier renewal', '--renew-before 80d', () => {}, 10 * DAY],
  ['the drop', '--drop-previous-after 7d', renew, 7 * DAY],
  ['the promotion of a client certificate', '--client-auth', () => {}, 5 * MINUTE],
  ['the pass after a promotion', '--validity 30d', () => {}, 0],
  [
    'the end of the time that a server has to reload',
    '--validity 1y --drop-previous-after 1y',
    renewBesideServer,
    75 * DAY,
  ],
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
  ['nobody promotes', `${ALL} --promote=false`, () => {}, 74, []],
  ['nobody promotes for half of the window', `${ALL} --promote=false`, () => {}, 75, ['renewal-overdue']],
  [
    'nobody promotes, and a workload is missing',
    `${ALL} --promote=false --restart deployment/late`,
    () => {},
    75,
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
  world.now += 16 * DAY;
  expect((await pass()).wakeAt).toBe(world.now + 6.5 * DAY);
});

test.each([
  [364.4, []],
  [364.6, ['renewal-overdue']],
])("another tool's certificate for a year is overdue after %f days: %j", async (days, codes) => {
  world.put(secret('app', foreignValues([HOST])));
  world.now = Date.now() + days * DAY;
  expect((await world.loop(ALL)()).codes).toEqual(codes);
});

test('a target that may not be read fails the pass, unlike one that is missing', async () => {
  expect((await world.loop(ALL)(denying(/^get b/))).codes).toEqual(['pass-failed']);
});

test('a pass probes at its start, after each change, while a problem lasts, and otherwise every ten minutes', async () => {
  world.served = firstCert;
  const pass = world.loop(ALL);
  const probesAfter = async (change: () => unknown) => {
    await change();
    world.probeCount = 0;
    await pass();
    return world.probeCount;
  };
  const wait = (time: number) => () => (world.now += time);
  expect([
    await probesAfter(wait(0)),
    await probesAfter(wait(10 * MINUTE - 1)),
    await probesAfter(wait(1)),
    await probesAfter(() => world.put(object('a'))),
    await probesAfter(() => world.put(webhooks('Validating', 'a', SERVICE))),
    await probesAfter(() => world.put(object('tls'))),
    await probesAfter(() => world.run(`ensure ${ALL} --renew --probe none`)),
    await probesAfter(wait(0)),
    await probesAfter(wait(75 * DAY)),
    await probesAfter(wait(0)),
    // The default drop is due after 75 days too, and has a probe of its own.
  ]).toEqual([1, 0, 1, 0, 1, 1, 1, 0, 2, 1]);
});

test('a pass whose probes a change has cut short is followed by new probes', async () => {
  world.served = '';
  const pass = world.loop(ALL);
  await pass(undefined, AbortSignal.abort());
  await pass();
  await pass();
  expect(world.probeCount).toBe(2);
});

test.each([
  ['edits that need no repair', () => world.put(object('a')), 4],
  ['wipes', () => world.put(webhooks('Validating', 'a', SERVICE)), 6],
])('of six passes between %s, some have to probe again', async (_name, change, probeCount) => {
  world.served = '';
  const pass = world.loop(ALL);
  for (let count = 0; count < 6; count++) {
    change();
    await pass(undefined, AbortSignal.abort());
  }
  expect(world.probeCount).toBe(probeCount);
});

test('a loop stays failed when the Secret and the bundles are emptied at once', async () => {
  world.served = firstCert;
  const pass = world.loop(ALL);
  await pass();
  world.now += 91 * DAY;
  expect((await pass()).codes).toEqual(['server-not-reloaded']);
  world.objects.delete('tls');
  for (const name of TARGETS) world.put(webhooks('Validating', name, SERVICE));
  expect((await pass()).codes).toEqual(['server-not-reloaded']);
});

test('a loop without probes keeps the live CA when the Secret and then a target are restored', async () => {
  const backups = [object('tls'), object('a')];
  await world.run(`ensure ${ALL} --renew`);
  const { cert } = world.values;
  const pass = world.loop(`${ALL} --probe none`);
  await pass();
  for (const backup of backups) {
    world.put(backup);
    await pass();
  }
  expect(signedByAny(world.bundle('a'), cert)).toBe(true);
});

test('a loop that starts on an emptied Secret and emptied bundles looks at the servers at once', async () => {
  world.served = firstCert;
  world.objects.delete('tls');
  for (const name of TARGETS) world.put(webhooks('Validating', name, SERVICE));
  const pass = world.loop(ALL);
  expect((await pass()).wakeAt).toBe(world.now);
  expect(await pass()).toMatchObject({
    codes: ['server-not-reloaded'],
    text: expect.stringContaining('Restart the servers'),
  });
});
