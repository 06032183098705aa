// Which earlier CAs stay in the Secret over many renewals.

import { beforeEach, describe, expect, test } from 'vitest';
import { DAY } from '../../src/common/time.ts';
import { ALL, HOST, signedByAny, World } from '../support/model.ts';
import { cas, ensure, firstCert, install, renew, stage, trustedEverywhere, world } from '../support/rotation.ts';

beforeEach(install);

describe('earlier CAs', () => {
  test('leave beyond the 8 newest', async () => {
    const certs = [world.values.cert];
    for (let count = 0; count < 9; count++) await renew().then(() => certs.push(world.values.cert));
    expect(certs.map((cert) => signedByAny(world.values.ca, cert))).toEqual([false, false, ...Array(8).fill(true)]);
  });

  test.each([
    [0, 3],
    [1000, 2],
  ])('%i ms after they expire, leave %i after a renewal, and cause no write themselves', async (late, count) => {
    const expiry = world.now + 90 * DAY;
    world.now += 50 * DAY;
    await renew();
    world.now = expiry + late;
    expect((await world.run(`ensure ${ALL}`)).writes).toEqual([]);
    await renew();
    expect(cas()).toHaveLength(count);
  });

  test('stay bounded when every run finds a short-lived certificate due', async () => {
    const line = `ensure ${ALL} --validity 60s --renew-before 58s`;
    for (let generation = 0; generation < 12; generation++) {
      const before = world.values.cert;
      world.now += 2000;
      await world.run(line);
      expect([world.values.cert !== before, trustedEverywhere(before)]).toEqual([true, true]);
    }
    expect(cas()).toHaveLength(8);
  });

  test('never push out the live one, wherever it stands', async () => {
    const { ca, cert } = world.values;
    const other = new World();
    for (let count = 0; count < 8; count++) await other.run(`ensure ${ALL} --renew`);
    world.damage({ ca: other.values.ca + ca });
    await renew();
    await stage();
    expect([cas().length, signedByAny(world.values.ca, cert)]).toEqual([8, true]);
  });
});

describe('the CA of a staged certificate', () => {
  test('survives a drop, also in a bundle that someone has reordered', async () => {
    await stage();
    world.damage({ ca: cas().toReversed().join('') });
    await world.run(`patch ${ALL} --drop-previous`);
    expect(signedByAny(world.values.ca, world.values['next.crt'])).toBe(true);
  });

  test('is not mistaken for the only CA if both certificates are unreadable', async () => {
    world.damage({ cert: 'x', 'next.crt': 'x' });
    await world.run(`create --host ${HOST}`);
    expect(signedByAny(world.values.ca, firstCert)).toBe(true);
  });

  test('is not mistaken for a previous CA that stands first, if the staged certificate is unreadable', async () => {
    await renew();
    await renew();
    world.damage({ ca: cas().toReversed().join(''), 'next.crt': 'x' });
    await ensure();
    expect([cas().length, world.values['next.crt']]).toEqual([3, undefined]);
  });
});
