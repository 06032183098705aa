// What a loop does when another writer keeps undoing its work.

import { beforeEach, describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../../src/common/time.ts';
import { ALL, HOST, justBefore, TARGETS } from '../../support/model.ts';
import { secret } from '../../support/objects.ts';
import { cas, denying, firstCert, install, renew, trusting, withBundle, world } from '../../support/rotation.ts';

beforeEach(install);

describe.each([
  ['--key-type ecdsa-p256', '--key-type ecdsa-p384'],
  ['--key-encoding pkcs8', '--key-encoding pkcs1'],
  ['--validity 90d --renew-before 30d', '--validity 30d'],
])('a loop with "%s" and one with "%s"', (first, second) => {
  const startLoops = () => [first, second].map((flags) => world.loop(`${ALL} ${flags}`));

  test('stop after two rounds, and both report the conflict', async () => {
    const loops = startLoops();
    for (let round = 0; round < 3; round++) for (const pass of loops) await pass();
    world.now += MINUTE - 1;
    for (const pass of loops) expect(await pass()).toMatchObject({ writes: [], codes: ['other-writer'] });
    expect(cas().length).toBeLessThanOrEqual(5);
  });

  test('try again only a few times in a day, and keep the CA that the server needs', async () => {
    world.served = firstCert;
    const loops = startLoops();
    const certificates = new Set();
    for (let minutes = 0; minutes < 24 * 60; minutes += 10) {
      for (const pass of loops) await pass().then(() => certificates.add(world.values.cert));
      world.now += 10 * MINUTE;
    }
    expect(certificates.size).toBeLessThan(20);
    expect(trusting(firstCert)).toEqual(TARGETS);
  });

  test('end with the flags of the one that is left, a minute after a rolling update', async () => {
    const [oldPod, newPod] = startLoops();
    await oldPod();
    for (let round = 0; round < 3; round++) await newPod((step) => step === 'sleep 2000' && oldPod());
    const { cert } = world.values;
    expect((await newPod()).wakeAt).toBe(world.now + MINUTE);
    world.now += MINUTE;
    await newPod();
    world.now += MINUTE;
    expect([world.values.cert === cert, (await newPod()).codes]).toEqual([false, []]);
  });

  test('stop too if each one runs while the other has only staged its certificate', async () => {
    const [a, b] = startLoops();
    for (let round = 0; round < 4; round++) {
      await a((step) => step === 'sleep 2000' && b());
      await b((step) => step === 'sleep 2000' && a());
    }
    expect([(await a()).writes, (await b()).writes, world.values['next.crt']]).toEqual([[], [], undefined]);
  });

  test('still renew the certificate when it is due', async () => {
    const loops = startLoops();
    for (let round = 0; round < 4; round++) for (const pass of loops) await pass();
    const { cert } = world.values;
    world.now += 61 * DAY;
    await loops[0]();
    expect(world.values.cert).not.toBe(cert);
  });
});

test('a loop that gives way still renews in its own window, and not in the default one', async () => {
  const loops = ['p256', 'p384'].map((curve) =>
    world.loop(`${ALL} --key-type ecdsa-${curve} --renew-before 89d23h54m30s`),
  );
  for (let round = 0; round < 3; round++) for (const pass of loops) await pass();
  const { cert } = world.values;
  world.now += 30_000;
  for (const pass of loops) await pass();
  expect(world.values.cert).not.toBe(cert);
});

test('a renewal that RBAC keeps denying is not taken for a conflict', async () => {
  const pass = world.loop(`${ALL} --key-type ecdsa-p384`);
  for (let round = 0; round < 4; round++)
    expect((await pass(denying(/^update tls/))).codes).toEqual(['renewal-overdue']);
});

test('two loops with the same flags take turns to renew, and see no conflict', async () => {
  const loops = [1, 2].map(() => world.loop(`${ALL} --validity 30s`));
  for (let renewal = 0; renewal < 8; renewal++) {
    expect(await loops[renewal % 2]()).toMatchObject({ writes: expect.arrayContaining(['update tls']), codes: [] });
    world.now += 20_000;
  }
});

test('a loop whose --renew-before has become too long reports that, and renews in the default window', async () => {
  const pass = world.loop(`${ALL} --renew-before 30d`);
  await world.run(`ensure ${ALL} --validity 30d`);
  world.now += 20 * DAY - 5 * MINUTE - 1;
  expect(await pass()).toMatchObject({ writes: [], codes: ['renew-before-too-long'], wakeAt: world.now + 1 });
  world.now += 1;
  expect((await pass()).writes).toContain('update tls');
});

test('the limit of eight CAs does not remove the CA of the certificate that a server presents', async () => {
  world.served = firstCert;
  for (let renewal = 0; renewal < 10; renewal++) await renew();
  expect([cas().length, trusting(firstCert)]).toEqual([8, TARGETS]);
});

describe.each([
  ['deleted', () => world.objects.delete('tls')],
  ['emptied', () => world.put(secret('app', {}))],
])('a Secret that is %s', (_name, lose) => {
  /** Returns the key that the Secret has after each loss, and the problems of the last pass. */
  async function loseRepeatedly(count: number, pause: number) {
    const pass = world.loop(ALL);
    const keys = [];
    let codes = (await pass()).codes;
    for (let round = 0; round < count; round++) {
      world.now += pause;
      await pass();
      lose();
      ({ codes } = await pass());
      keys.push(world.values.key);
    }
    return { keyCount: new Set(keys).size, codes };
  }

  test('after every pass gets two new keys, is then restored as it was, and is reported', async () => {
    expect(await loseRepeatedly(20, 0)).toEqual({ keyCount: 2, codes: ['other-writer'] });
    expect([trusting(firstCert), trusting(world.values.cert)]).toEqual([TARGETS, TARGETS]);
  });

  test('before the first pass, and twice afterwards, gets a new key each time and is not reported', async () => {
    lose();
    expect(await loseRepeatedly(2, 0)).toEqual({ keyCount: 2, codes: [] });
  });

  test('every hour gets new keys until the entries can keep no more CAs', async () => {
    expect((await loseRepeatedly(20, HOUR)).keyCount).toBe(16);
    expect(trusting(firstCert)).toEqual(TARGETS);
  });

  test('after every pass is logged as new at first, and then as restored', async () => {
    await loseRepeatedly(1, 0);
    expect(world.said).toMatch('a new CA and certificate');
    await loseRepeatedly(3, 0);
    expect(world.said).toMatch('the CA and certificate that it had before');
  });

  test('again and again gets a new key if only its private key is damaged afterwards', async () => {
    const pass = world.loop(ALL);
    for (let round = 0; round < 4; round++) await pass().then(lose);
    await pass();
    const { key } = world.values;
    world.damage({ key: 'x' });
    await pass();
    expect(world.values.key).not.toBe(key);
  });

  test('again and again is still renewed when that is due', async () => {
    const pass = world.loop(ALL);
    for (let round = 0; round < 4; round++) await pass().then(lose);
    await pass();
    const { key } = world.values;
    lose();
    world.now += 60 * DAY;
    await pass();
    expect(world.values.key).not.toBe(key);
  });
});

test.each([
  [2, 0, []],
  [3, 0, ['other-writer']],
  [3, 15 * MINUTE - 1, ['other-writer']],
  [3, 15 * MINUTE, []],
])('after %i wipes of a bundle and %i quiet ms, the problems are %j', async (wipes, quiet, codes) => {
  const pass = world.loop(ALL);
  await pass();
  for (let wipe = 0; wipe < wipes; wipe++) await pass(justBefore(/^get a/, () => world.put(withBundle('a', '\n'))));
  world.now += quiet;
  expect(await pass()).toMatchObject({ codes, repairs: wipes });
});

test('wipes that are 15 minutes apart are no conflict', async () => {
  const pass = world.loop(ALL);
  for (let wipe = 0; wipe < 4; wipe++) {
    await pass();
    world.put(withBundle('a', ''));
    expect((await pass()).codes).toEqual([]);
    world.now += 15 * MINUTE;
  }
});

test('a bundle that was empty before the first pass does not count as wiped', async () => {
  world.put(withBundle('a', ''));
  expect(await world.loop(ALL)()).toMatchObject({ writes: ['update a'], repairs: 0 });
});

test('a wiped bundle counts as one repair, and only once it has been restored', async () => {
  const pass = world.loop(ALL);
  await pass();
  world.put(withBundle('a', ''));
  expect((await pass(denying(/^update a/))).repairs).toBe(0);
  expect((await pass()).repairs).toBe(1);
});

test('a bundle that only lacks the CA of a renewal by another run does not count as wiped', async () => {
  const pass = world.loop(ALL);
  await pass();
  await world.run(`create --host ${HOST} --renew --immediate`);
  expect(await pass()).toMatchObject({ writes: ['update a', 'update b'], repairs: 0 });
});
