// A key that --drop-previous has revoked stays untrusted when a backup of its Secret is restored.

import { beforeEach, describe, expect, test } from 'vitest';
import { stringAt, withValue } from '../../../src/common/json.ts';
import { LAYOUT_ANNOTATION } from '../../../src/secret/layout.ts';
import { ALL, HOST, signedByAny, TARGETS } from '../../support/model.ts';
import {
  denying,
  ensure,
  firstCert,
  install,
  object,
  renew,
  stage,
  trusting,
  withBundle,
  world,
} from '../../support/rotation.ts';

beforeEach(install);

/** Returns a function that restores the Secret as it is now. */
function backUp() {
  const backup = object('tls');
  return () => world.put(backup);
}
const revoke = () => world.run(`patch ${ALL} --drop-previous`);

describe('after a backup with the revoked key is restored', () => {
  let served: string;
  beforeEach(async () => {
    const restore = backUp();
    await renew();
    await revoke();
    served = world.values.cert;
    restore();
  });

  test.each(['', '--promote', '--drop-previous', '--drop-previous --force'])(
    'patch %s writes nothing, and says to run ensure',
    async (flags) => {
      const before = TARGETS.map(object);
      await expect(world.run(`patch ${ALL} ${flags}`)).rejects.toThrow(/revoked.*run "webhook-certgen ensure /);
      expect(TARGETS.map(object)).toEqual(before);
    },
  );

  test.each([
    ['as they were', () => {}],
    ['wiped', () => world.put(withBundle('a', ''))],
  ])('ensure replaces the certificate and never trusts that key, with the bundles %s', async (_name, change) => {
    change();
    world.onWrite = () => expect(trusting(firstCert)).toEqual([]);
    await ensure();
    expect(trusting(world.values.cert)).toEqual(TARGETS);
    expect([trusting(served).includes('b'), signedByAny(world.values.ca, firstCert)]).toEqual([true, false]);
    expect((await ensure()).writes).toEqual([]);
  });

  test('a CA that someone has put back into every target by hand is left there', async () => {
    for (const name of TARGETS) world.put(withBundle(name, world.values.ca));
    await ensure();
    expect([world.values.cert, trusting(firstCert)]).toEqual([firstCert, TARGETS]);
  });
});

test('a backup from between the renewal and the drop keeps its certificate, and loses the revoked CA', async () => {
  await renew();
  const restore = backUp();
  await revoke();
  restore();
  const { cert } = world.values;
  expect((await world.run(`patch ${ALL}`)).writes).toEqual([]);
  expect((await ensure()).writes).toEqual(['update tls']);
  expect(world.said).toMatch('by removing the CAs that --drop-previous has revoked');
  expect([world.values.cert, signedByAny(world.values.ca, firstCert)]).toEqual([cert, false]);
});

test('a revoked certificate that comes back as the staged one is not promoted, and is discarded', async () => {
  await stage();
  const restore = backUp();
  const leaked = world.values['next.crt'];
  await stage();
  await revoke();
  restore();
  expect((await world.run(`patch ${ALL} --promote`)).warnings.join()).toMatch('It cannot be promoted');
  await ensure();
  expect([world.values.cert, world.values['next.crt'], trusting(leaked)]).toEqual([firstCert, undefined, []]);
});

test('the key of a Secret that was deleted is revoked too', async () => {
  const restore = backUp();
  world.objects.delete('tls');
  await world.run(`create --host ${HOST}`);
  await revoke();
  restore();
  await ensure();
  expect(trusting(firstCert)).toEqual([]);
});

test('a timed drop revokes nothing, so pods that load the restored Secret work after a patch', async () => {
  const restore = backUp();
  await renew();
  await ensure('--drop-previous-after 0');
  restore();
  await world.run(`patch ${ALL}`);
  expect(trusting(firstCert)).toEqual(TARGETS);
});

describe('a backup that still holds the revoked CA', () => {
  beforeEach(async () => {
    await renew();
    const restore = backUp();
    await revoke();
    restore();
  });

  test('is not changed if a newer release has written it, and that CA stays untrusted', async () => {
    const path = ['metadata', 'annotations', LAYOUT_ANNOTATION];
    const annotation = { ...JSON.parse(stringAt(object('tls'), ...path) ?? ''), version: 99 };
    world.put(withValue(object('tls'), path, JSON.stringify(annotation)));
    expect([(await ensure()).writes, trusting(firstCert)]).toEqual([[], []]);
  });

  test('does not fail a run that may not update it, and that CA stays untrusted', async () => {
    await ensure('', denying(/^update tls/));
    expect([signedByAny(world.values.ca, firstCert), trusting(firstCert)]).toEqual([true, []]);
  });
});
