// What the passes of --interval do with what earlier passes saw.

import { X509Certificate } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { withValue } from '../../src/common/json.ts';
import { DAY, MINUTE } from '../../src/common/time.ts';
import { ALL, HOST, TARGETS } from '../support/model.ts';
import { secret, webhooks } from '../support/objects.ts';
import {
  addServer,
  cas,
  denying,
  deployment,
  ensure,
  firstCert,
  install,
  object,
  RESTART,
  renew,
  rollOut,
  SERVICE,
  trusting,
  withBundle,
  world,
} from '../support/rotation.ts';

beforeEach(install);

const wipe = () => TARGETS.map((name) => world.put(withBundle(name, '\n')));

describe('a Secret that is', () => {
  test.each([
    ['deleted', () => world.objects.delete('tls')],
    ['emptied', () => world.put(secret('app', { 'tls.crt': '', 'tls.key': '' }, { type: 'kubernetes.io/tls' }))],
  ])('%s returns in the form that it had, with a new key', async (_name, lose) => {
    world.objects.delete('tls');
    await ensure(
      '--secret-type kubernetes.io/tls --ca-name root.pem --validity 30d --key-type ecdsa-p384 --host extra',
    );
    const before = world.values;
    const formOf = (values) => {
      const { validFrom, validTo, subjectAltName, publicKey } = new X509Certificate(values['tls.crt']);
      const hosts = subjectAltName.split(', ').sort();
      return [Object.keys(values).sort(), validFrom, validTo, hosts, publicKey.asymmetricKeyDetails];
    };
    const pass = world.loop(ALL);
    await pass();
    lose();
    expect((await pass()).codes).toEqual([]);
    expect([object('tls').type, formOf(world.values)]).toEqual(['kubernetes.io/tls', formOf(before)]);
    expect(world.values['tls.key']).not.toBe(before['tls.key']);
  });

  test('emptied together with the bundles has its CAs restored before it is written', async () => {
    const pass = world.loop(ALL);
    await pass();
    wipe();
    world.put(secret('app', {}));
    expect((await pass()).writes.slice(0, 3)).toEqual(['update a', 'update b', 'update tls']);
    expect([firstCert, world.values.cert].map(trusting)).toEqual([TARGETS, TARGETS]);
  });

  test('left with only its certificate and key has its CAs restored to the bundles before it is written', async () => {
    const pass = world.loop(ALL);
    await pass();
    wipe();
    world.damage({ ca: '' });
    expect((await pass()).writes.slice(0, 3)).toEqual(['update a', 'update b', 'update tls']);
  });

  test('left without its certificate gets one with the same lifetime', async () => {
    const pass = world.loop(ALL);
    await pass();
    world.damage({ cert: '' });
    await pass();
    expect(Date.parse(new X509Certificate(world.values.cert).validTo)).toBe(world.now + 90 * DAY - 5 * MINUTE);
  });

  test('recreated has its new UID in the Events', async () => {
    const pass = world.loop(ALL);
    await pass();
    world.objects.delete('tls');
    expect((await pass()).secretUid).toBe(object('tls').metadata.uid);
  });

  test('replaced by one with other key names keeps those names', async () => {
    const pass = world.loop(ALL);
    await pass();
    world.objects.delete('tls');
    await ensure('--secret-type kubernetes.io/tls');
    expect((await pass()).writes).toEqual([]);
  });

  test('deleted with its owner is not recreated until the owner is back', async () => {
    world.put(deployment(1));
    const pass = world.loop(`${ALL} --owner deployment/server`);
    await pass();
    for (const name of ['server', 'tls']) world.objects.delete(name);
    expect(await pass()).toMatchObject({ writes: [], codes: ['owner-missing'] });
    world.put(deployment(1));
    expect(await pass()).toMatchObject({ codes: [] });
    expect(object('tls').metadata.ownerReferences).toHaveLength(1);
  });

  test('missing is created although its owner has never existed', async () => {
    world.objects.delete('tls');
    expect((await world.loop(`${ALL} --owner deployment/server`)()).writes[0]).toBe('create tls');
  });
});

describe('a wiped bundle', () => {
  test('gets back the CA of a deleted Secret too', async () => {
    const pass = world.loop(ALL);
    world.objects.delete('tls');
    await pass();
    wipe();
    expect(await pass()).toMatchObject({ writes: ['update a', 'update b'], repairs: 2 });
    expect([trusting(firstCert), (await pass()).writes]).toEqual([TARGETS, []]);
  });

  test.each([
    ['a renewal', renew],
    ['a deletion', () => world.objects.delete('tls') && world.run(`create --host ${HOST}`)],
  ])('does not get back a CA that was revoked after %s since the last pass', async (_name, replace) => {
    const pass = world.loop(ALL);
    await pass();
    await replace();
    await world.run(`patch ${ALL} --drop-previous`);
    wipe();
    await pass();
    expect([trusting(firstCert), trusting(world.values.cert)]).toEqual([[], TARGETS]);
  });
});

describe('after the Secret and then a target are restored from backups,', () => {
  async function restoreBoth(served: () => string, flags = '') {
    const [secretBackup, targetBackup] = [object('tls'), object('a')];
    const pass = world.loop(`${ALL} ${flags}`);
    await renew();
    const renewed = world.values.cert;
    world.served = served();
    await pass();
    world.put(secretBackup);
    await pass();
    world.put(targetBackup);
    await pass();
    return { renewed, pass };
  }

  test.each([
    ['presents the newer certificate', () => world.values.cert, TARGETS],
    ['cannot be probed', () => '', TARGETS],
    ['presents the older certificate', () => firstCert, ['b']],
  ])('if the server %s, the newer CA is in the right targets', async (_name, served, expected) => {
    const { renewed, pass } = await restoreBoth(served);
    expect([trusting(renewed), (await pass()).writes]).toEqual([expected, []]);
  });

  test('the newer CA does not come back once it has been revoked', async () => {
    const { renewed, pass } = await restoreBoth(() => '');
    await world.run(`patch ${ALL} --drop-previous --force`);
    await pass();
    expect(trusting(renewed)).toEqual([]);
  });
});

test('a list of revoked CAs that "kubectl replace" has removed is restored, so a backup does not bring the key back', async () => {
  const backup = object('tls');
  const pass = world.loop(ALL);
  await renew();
  await world.run(`patch ${ALL} --drop-previous`);
  await pass();
  for (const name of TARGETS) world.put(webhooks('Validating', name, SERVICE));
  await pass();
  world.put(backup);
  await world.loop(ALL)();
  expect([trusting(firstCert), world.values.cert === firstCert]).toEqual([[], false]);
});

test('a workload whose annotation is removed is restarted once for each certificate, and its drop goes ahead', async () => {
  addServer();
  const pass = world.loop(`${ALL} ${RESTART} --drop-previous-after 1d`);
  const removeAnnotation = () => world.put(withValue(object('server'), ['spec', 'template'], undefined));
  const restarts = [];
  for (const days of [0, 0, 60, 0]) {
    world.now += days * DAY;
    restarts.push((await pass()).writes.includes('update server'));
    removeAnnotation();
  }
  rollOut();
  world.now += DAY;
  await pass();
  expect([restarts, cas().length]).toEqual([[true, false, true, false], 1]);
});

describe('the probes of a pass', () => {
  beforeEach(async () => {
    world.served = firstCert;
    world.now += 60 * DAY;
    await ensure();
  });

  test('remember a server that needed the old CA, when a later probe fails', async () => {
    const pass = world.loop(ALL);
    world.now += 15 * DAY;
    expect((await pass()).codes).toEqual(['server-not-reloaded']);
    world.served = '';
    expect((await pass()).codes).toEqual(['server-not-reloaded']);
    world.served = world.values.cert;
    expect((await pass()).codes).toEqual([]);
  });

  test('that took 2 s and blocked a drop are repeated after 20 s, and the problem stays meanwhile', async () => {
    const pass = world.loop(`${ALL} --drop-previous-after 0 --probe none`);
    world.probeCount = 0;
    const seen = [];
    for (const time of [0, 17_999, 1]) {
      world.now += time;
      world.mayList = true;
      const { codes } = await pass((step) => {
        if (step === 'list Service') world.now += 2000;
      });
      seen.push([world.probeCount, ...codes]);
    }
    expect(seen).toEqual([1, 1, 2].map((count) => [count, 'drop-overdue']));
  });
});

test('a pass that is denied returns the problem, and the next pass works', async () => {
  const pass = world.loop(ALL);
  expect((await pass(denying(/^get tls/))).codes).toEqual(['pass-failed']);
  expect((await pass()).codes).toEqual([]);
});

test('a signal ends the pass, and is not one of its problems', async () => {
  const interrupt = () => Promise.reject(new Failure('interrupted', 'Stopped by SIGTERM.'));
  await expect(world.loop(ALL)(interrupt)).rejects.toThrow('Stopped by SIGTERM.');
});
