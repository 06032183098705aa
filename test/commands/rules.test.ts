// One test, at least, for each rule in docs/design.md.
import { X509Certificate } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { withValue } from '../../src/common/json.ts';
import { DAY, MINUTE } from '../../src/common/time.ts';
import { ALL, HOST, justBefore, signedByAny, TARGETS, World } from '../support/model.ts';
import { webhooks } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';

const SERVICE = { name: 'hook', namespace: 'app' };
let world: World;
const stage = (flags = '') => world.run(`create --host ${HOST} --renew ${flags}`);
const renew = () => world.run(`ensure ${ALL} --renew`);
const cas = () => pemBlocks(world.values.ca);
const trustedEverywhere = (cert: string) => TARGETS.every((name) => signedByAny(world.bundle(name), cert));

beforeEach(async () => {
  world = new World();
  await world.run(`ensure ${ALL} --validity 90d`);
});

test('a renewal is: read the targets, read the Secret, stage, publish, settle, read again, promote', async () => {
  expect((await renew()).steps).toEqual([
    'get a',
    'get b',
    'get tls',
    'update tls',
    'update a',
    'update b',
    'sleep 2000',
    'get a',
    'get b',
    'update tls',
  ]);
});

test.each([/^get a/, /^get tls/, /^update a/])(
  'a run overtaken before %s puts no older bundle over a newer',
  async (step) => {
    await stage();
    world.onWrite = () => expect(trustedEverywhere(world.values.cert)).toBe(true);
    await world.run(`patch ${ALL}`, justBefore(step, renew));
    expect(world.bundle('a')).toBe(world.values.ca);
  },
);

test('a conflict on one target starts the round again for all', async () => {
  await stage();
  const touch = () => world.put(world.objects.get('b') as never);
  const { steps } = await world.run(`patch ${ALL} --promote`, justBefore(/^update b/, touch));
  expect(steps.slice(steps.indexOf('update b') + 2)).toEqual([
    'get a',
    'get b',
    'get tls',
    'update b',
    'sleep 2000',
    'get a',
    'get b',
    'update tls',
  ]);
});

test('nothing is promoted while a target is missing, and the wait ends in a whole round', async () => {
  await stage();
  const late = world.objects.get('b');
  world.objects.delete('b');
  const { writes } = await world.run(
    `patch ${ALL} --promote`,
    justBefore(/^sleep/, () => stage().then(() => world.put(late as never))),
  );
  expect(writes).toEqual(['update a', 'update a', 'update b', 'update tls']);
  expect(trustedEverywhere(world.values.cert)).toBe(true);
});

test('a pair that is staged during the settle is published before it is promoted', async () => {
  await stage();
  let second = '';
  const restage = () => stage().then(() => (second = world.values['next.crt']));
  await world.run(`patch ${ALL} --promote`, justBefore(/^sleep 2000/, restage));
  expect(world.values.cert).toBe(second);
  expect(trustedEverywhere(second)).toBe(true);
});

test('ensure promotes what another run staged meanwhile, and only then adds its own hosts', async () => {
  let theirs = '';
  const overtake = () => world.run('create --host theirs').then(() => (theirs = world.values['next.crt']));
  await world.run(`ensure ${ALL} --host mine`, justBefore(/^sleep 2000/, overtake));
  expect(trustedEverywhere(theirs)).toBe(true);
  expect(new X509Certificate(world.values.cert).subjectAltName).toBe(`DNS:mine, DNS:${HOST}, DNS:theirs`);
});

test('a run settles before it promotes, even if it published nothing', async () => {
  await stage();
  await world.run(`patch ${ALL}`);
  expect((await world.run(`patch ${ALL} --promote --settle 7s`)).steps.slice(3)).toEqual([
    'sleep 7000',
    'get a',
    'get b',
    'update tls',
  ]);
});

describe('before a promotion', () => {
  test('a target that is reset during the settle is patched again, and settles again', async () => {
    const before = world.objects.get('b');
    const { steps } = await world.run(
      `ensure ${ALL} --renew`,
      justBefore(/^sleep 2000/, () => world.put(before as never)),
    );
    expect(steps.filter((step) => /^update|^sleep 2000/.test(step)).slice(3)).toEqual([
      'sleep 2000',
      'update b',
      'sleep 2000',
      'update tls',
    ]);
  });

  test('so does one that another run has mended by the end of the settle', async () => {
    const before = world.objects.get('b');
    const resetAndMend = () => {
      world.put(before as never);
      return world.run(`patch ${ALL}`);
    };
    const { steps } = await world.run(`ensure ${ALL} --renew`, justBefore(/^sleep 2000/, resetAndMend));
    expect(steps.filter((step) => /^update|^sleep 2000/.test(step)).slice(3)).toEqual([
      'sleep 2000',
      'sleep 2000',
      'update tls',
    ]);
  });

  test('a selection with no entry promotes nothing', async () => {
    const { cert } = world.values;
    world.put({ ...webhooks('Validating', 'empty', SERVICE), webhooks: [] });
    await expect(world.run('ensure --validating-name empty --renew')).rejects.toThrow('none of the selected targets');
    expect(world.values.cert).toBe(cert);
  });

  const other = (name: string, caBundle: string) => {
    const target = webhooks('Mutating', 'c', { ...SERVICE, name });
    return withValue(target, ['webhooks', 0, 'clientConfig', 'caBundle'], btoa(caBundle));
  };
  test.each<[string, (before: string, staged: string) => never, boolean]>([
    ['works now and lacks the staged CA', (before) => other('hook', before), false],
    ['has the staged CA too', (_before, staged) => other('hook', staged), true],
    ['does not work now either', () => other('hook', ''), true],
    ['calls another host', (before) => other('another', before), true],
    ['calls a host that the staged certificate sheds', (_before, staged) => other('shed', staged), false],
  ])('with a target that is not selected and %s, promoted is %s', async (_name, make, promotes) => {
    await world.run(`ensure ${ALL} --host shed.app.svc`);
    const { ca, cert } = world.values;
    await stage();
    world.put(make(ca, world.values.ca));
    world.mayList = true;
    const refusal = await world.run(`patch ${ALL} --promote`).then(() => '', String);
    expect([world.values.cert !== cert, refusal.includes('--mutating-name=c')]).toEqual([promotes, !promotes]);
  });

  test('a run does not renew again what it has promoted, though the reply was lost and it is due at once', async () => {
    world.now += DAY;
    const lose = () => {
      world.onWrite = () => {
        world.onWrite = () => {};
        world.now += DAY;
        throw new Failure('unavailable', 'Lost.');
      };
    };
    await world.run(`ensure ${ALL} --renew-before 89d12h`, justBefore(/^sleep 2000/, lose));
    expect(cas()).toHaveLength(2);
  });
});

describe('a pair that is for clients too', () => {
  test.each([
    [5 * MINUTE - 2001, false],
    [5 * MINUTE - 2000, true],
  ])('%i ms after its staging, and so after the settle, is promoted: %s', async (age, promotes) => {
    const { warnings } = await world.run(`ensure ${ALL} --client-auth`);
    expect(warnings).toEqual([expect.stringContaining('Run this again after 2030-01-01T00:05:00Z')]);
    const staged = world.values['next.crt'];
    world.now += age;
    await world.run(`patch ${ALL} --promote`);
    expect([world.values.cert === staged, trustedEverywhere(staged)]).toEqual([promotes, true]);
  });

  test.each([
    [5 * MINUTE - 1, false],
    [5 * MINUTE, true],
  ])('%i ms after its staging, is promoted by --immediate: %s', async (age, promotes) => {
    const line = `create --host ${HOST} --client-auth --immediate`;
    await world.run(line);
    const staged = world.values['next.crt'];
    world.now += age;
    await world.run(line);
    expect(world.values.cert === staged).toBe(promotes);
  });
});

describe('a staged pair', () => {
  test('is reused while it fits', async () => {
    await world.run('create --host other');
    expect((await world.run('create --host other')).writes).toEqual([]);
    expect((await world.run(`create --host ${HOST}`)).writes).toEqual([]);
  });

  test('gives way, with its CA, to one for other hosts', async () => {
    await world.run('create --host other');
    const first = world.values['next.crt'];
    await world.run('create --host third');
    expect([cas().length, signedByAny(world.values.ca, first)]).toEqual([2, false]);
  });

  test.each([
    ['lacks a host', () => world.run('create --renew --host other'), ''],
    ['has another key type', () => stage('--key-type ecdsa-p384'), '--key-type ecdsa-p256'],
    ['has a broken key', () => stage().then(() => world.damage({ 'next.key': 'x' })), ''],
    ['has a broken certificate', () => stage().then(() => world.damage({ 'next.crt': 'x' })), ''],
  ])('that %s is discarded with its CA, though the live one is not due', async (_name, setUp, flags) => {
    const before = world.values;
    await setUp();
    await world.run(`create --host ${HOST} ${flags}`);
    expect(world.values).toEqual(before);
  });

  test('is cleared, with its CA, when the live one is replaced', async () => {
    await stage();
    const { cert, 'next.crt': staged } = world.values;
    world.damage({ key: 'x' });
    await world.run(`create --host ${HOST}`);
    expect(Object.keys(world.values)).toEqual(['ca', 'cert', 'key']);
    expect([cert, staged].map((old) => signedByAny(world.values.ca, old))).toEqual([true, false]);
  });

  test.each([
    ['has a broken key', () => stage().then(() => world.damage({ 'next.key': world.values.key })), 'does not match'],
    ['has expired', () => stage('--validity 1d').then(() => (world.now += 2 * DAY)), 'expired'],
    ['lacks a host that a target calls', () => world.run('create --renew --host other'), `lacks ${HOST}`],
  ])('that %s is never promoted', async (_name, setUp, why) => {
    const { cert } = world.values;
    await setUp();
    expect((await world.run(`patch ${ALL} --promote`)).warnings).toEqual([expect.stringContaining(why)]);
    expect(world.values.cert).toBe(cert);
  });

  test('stays staged under ensure --promote=false, and --immediate makes it live', async () => {
    await world.run(`ensure ${ALL} --renew --promote=false`);
    const staged = world.values['next.crt'];
    await world.run(`create --host ${HOST} --immediate`);
    expect(world.values.cert).toBe(staged);
  });
});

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

describe('--drop-previous', () => {
  test('writes the Secret first, keeps a staged CA, and then has nothing to do', async () => {
    await renew();
    await stage();
    expect((await world.run(`patch ${ALL} --drop-previous`)).writes).toEqual(['update tls', 'update a', 'update b']);
    expect([cas().length, trustedEverywhere(world.values.cert), trustedEverywhere(world.values['next.crt'])]).toEqual([
      2,
      true,
      true,
    ]);
    expect((await world.run(`patch ${ALL} --drop-previous`)).writes).toEqual([]);
  });

  test('keeps the CA that was live at its first read', async () => {
    const oldest = world.values.cert;
    await renew();
    const { cert } = world.values;
    await world.run(`patch ${ALL} --drop-previous`, justBefore(/^update tls/, renew));
    expect([oldest, cert, world.values.cert].map(trustedEverywhere)).toEqual([false, true, true]);
  });

  test('drops nothing under a mistyped name, where the run itself makes the Secret', async () => {
    const { warnings } = await world.run(`ensure ${ALL} --secret-name typo --drop-previous`);
    expect([trustedEverywhere(world.values.cert), warnings[0]]).toEqual([
      true,
      expect.stringMatching(/^Nothing is dropped/),
    ]);
  });

  test('drops nothing from an entry that calls another host than the certificate has', async () => {
    await world.run('create --secret-name other --host other.app.svc');
    const { warnings } = await world.run(`patch ${ALL} --secret-name other --drop-previous`);
    expect([trustedEverywhere(world.values.cert), warnings[0]]).toEqual([
      true,
      expect.stringContaining('for other hosts'),
    ]);
  });

  test('drops nothing when it finds the Secret broken', async () => {
    const { cert } = world.values;
    world.damage({ cert: 'x' });
    await world.run(`ensure ${ALL} --drop-previous`);
    expect(trustedEverywhere(cert)).toBe(true);
  });
});

test('--renew-before must be shorter than the lifetime', async () => {
  expect((await world.run(`ensure ${ALL} --renew-before 89d23h59m59.999s`)).writes).toEqual([]);
  await expect(world.run(`ensure ${ALL} --renew-before 90d`)).rejects.toThrow('must be shorter');
});

test('a flag that names the key of something else is refused', () =>
  expect(world.run(`ensure ${ALL} --cert-name key`)).rejects.toThrow(
    '"key" of the Secret would have to hold two different things',
  ));
