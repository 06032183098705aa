// When a run issues, reuses or discards a certificate.

import { beforeEach, describe, expect, test } from 'vitest';
import { withValue } from '../../../src/common/json.ts';
import { DAY } from '../../../src/common/time.ts';
import { succeeds, words } from '../../support/cli.ts';
import { runInProcess } from '../../support/in-process.ts';
import { ALL, HOST, justBefore, signedByAny } from '../../support/model.ts';
import { secret } from '../../support/objects.ts';
import {
  blockedByWebhook,
  cas,
  denying,
  deployment,
  ensure,
  firstCert,
  install,
  object,
  putForeignSecret,
  stage,
  world,
} from '../../support/rotation.ts';

beforeEach(install);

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
});

test('--renew-before must be shorter than the lifetime', async () => {
  expect((await world.run(`ensure ${ALL} --renew-before 89d23h54m59.999s`)).writes).toEqual([]);
  await expect(world.run(`ensure ${ALL} --renew-before 90d`)).rejects.toThrow('must be shorter');
});

test('a flag that names the key of something else is refused', () =>
  expect(world.run(`ensure ${ALL} --cert-name key`)).rejects.toThrow('"key" cannot be used for two different values'));

describe('a run goes on, with a warning,', () => {
  test('if it may not label an immutable Secret that is due', async () => {
    world.put({ ...world.objects.get('tls'), immutable: true });
    const { warnings } = await world.run(`create --host ${HOST} --renew --label a=b`, denying(/^update tls/));
    expect(warnings).toEqual([
      expect.stringContaining('could not be updated with the labels'),
      expect.stringContaining('is immutable'),
    ]);
  });

  test('if it may not renew at once what still works', async () => {
    const { warnings } = await world.run(`create --host ${HOST} --renew --immediate`, denying(/^update tls/));
    expect(warnings).toEqual([expect.stringContaining('could not be renewed')]);
  });

  test("if a webhook that is down is in the way of the Secret's owner", async () => {
    world.put(deployment(1));
    const { warnings } = await ensure('--owner deployment/server', blockedByWebhook(/^update tls/));
    expect(warnings).toEqual([expect.stringContaining('was not set as the owner')]);
  });
});

describe('a run fails', () => {
  test('with no host to certify', async () => {
    world.objects.delete('tls');
    await expect(world.run('create --renew')).rejects.toThrow('there is no host in the flags');
    expect(world.objects.has('tls')).toBe(false);
  });
});

test('a pair that another run stages meanwhile is discarded if it lacks a host that a target calls', async () => {
  const rival = justBefore(/^update tls/, () => world.run('create --renew --host other'));
  await ensure('--label a=b', rival);
  expect([world.values.cert, world.values['next.crt']]).toEqual([firstCert, undefined]);
});

describe('a run leaves alone', () => {
  test.each(['create', 'ensure'])('a certificate that a run beside its %s --renew has just made', async (command) => {
    const line = `${command} --host ${HOST} --renew ${command === 'ensure' ? ALL : ''}`;
    let made: Record<string, string>;
    const rival = async () => {
      await world.run(line);
      made = world.values;
    };
    await world.run(line, justBefore(/^update tls/, rival));
    expect(world.values).toEqual(made);
  });
});

describe('a run warns', () => {
  test("with no cluster to tell the time, of a certificate that this machine's clock has not reached", async () => {
    world.objects.delete('tls');
    world.now = Date.now() + DAY;
    await world.run(`create --host ${HOST}`);
    const input = JSON.stringify(world.objects.get('tls'));
    const run = runInProcess(words(`create -f - -n app --secret-name tls --host ${HOST}`), { input });
    expect((await succeeds(run)).warnings).toEqual([expect.stringContaining('Check the clocks of this machine')]);
  });

  test.each([
    ['23h59m', 1],
    ['24h', 0],
  ])('when --validity %s shortens a live certificate: %i', async (validity, count) => {
    const line = `ensure ${ALL} --validity ${validity} --renew`;
    expect((await world.run(line)).warnings).toEqual(Array(count).fill(expect.stringContaining('from 90d to')));
    expect((await world.run(line)).warnings).toEqual([]);
  });
});

describe('a key that a flag names, and that holds other data,', () => {
  beforeEach(() => world.damage({ mine: 'password' }));

  test('fails the run before any write', async () => {
    await expect(ensure('--key-name mine')).rejects.toThrow('already has other data in "mine"');
    expect(world.values.mine).toBe('password');
  });

  test('is overwritten with --adopt', async () => {
    await ensure('--key-name mine --adopt');
    expect(world.values.mine).toBe(world.values.key);
  });
});

describe("another tool's Secret", () => {
  const NOT_CHANGED = 'The Secret is not managed by webhook-certgen, so it was not changed.';

  test('that is in order is only reported as up to date', async () => {
    putForeignSecret();
    expect(await world.run(`create --host ${HOST}`)).toMatchObject({ writes: [], warnings: [] });
    expect(world.said).toMatch('The tool that manages the Secret is responsible for renewing it.');
  });

  test.each([
    ['--host other', {}, 'is due for renewal, because the certificate does not cover other.'],
    ['--host other', { 'tls.key': '' }, 'is not usable, because the key "tls.key" is missing or empty.'],
    [`--host ${HOST} --ca-name root.pem`, {}, 'is missing "root.pem", which the flags request.'],
    [`--host ${HOST} --label a=b`, {}, 'is missing labels or annotations that the flags request.'],
  ])('is not written by "create %s" with %j, and the warning says that it %s', async (flags, changes, problem) => {
    putForeignSecret(changes);
    expect(await world.run(`create ${flags}`)).toMatchObject({
      writes: [],
      warnings: [expect.stringContaining(`Secret app/tls ${problem} ${NOT_CHANGED}`)],
    });
  });

  test.each([
    ['tls.crt', /has no CA certificate.* --adopt overwrites "tls.crt"\.$/],
    ['other.pem', /has no CA certificate.* with --adopt\.$/],
  ])(
    'that has only a certificate in "%s" fails the run, which says what --adopt would overwrite',
    async (key, message) => {
      world.put(secret('app', { [key]: putForeignSecret()['tls.crt'] }));
      await expect(world.run(`create --host ${HOST}`)).rejects.toThrow(message);
    },
  );
});

test('a Secret of a newer release is not changed, even with --adopt', async () => {
  world.damage({ ca: '' });
  world.put(withValue(object('tls'), ['metadata', 'annotations', 'webhook-certgen/layout'], '{"version":3}'));
  await expect(ensure('--adopt')).rejects.toThrow(/has no CA certificate.*Use the newer release\.$/);
});

test('a renewal keeps the owner reference to a Certificate that someone has put on the Secret', async () => {
  const owners = [{ apiVersion: 'cert-manager.io/v1', kind: 'Certificate', name: 'serving', uid: '1' }];
  world.put(withValue(object('tls'), ['metadata', 'ownerReferences'], owners));
  await ensure('--renew');
  expect(object('tls').metadata.ownerReferences).toEqual(owners);
});

test.each([
  ['The certificate in Secret app/tls is up to date.', () => {}],
  ['Secret app/tls already has a staged certificate.', stage],
])('a run with nothing to write says "%s"', async (message, setUp) => {
  await setUp();
  await world.run(`create --host ${HOST}`);
  expect(world.said.split('\n')[0]).toBe(message);
});

test('a run whose renewal is refused does not call the certificate up to date', async () => {
  await world.run(`create --host ${HOST} --renew`, denying(/^update tls/));
  expect(world.said).not.toMatch('up to date');
});

test.each([
  ['-f -', 'missing', true],
  ['-f -', 'blank', true],
  ['-f -', 'filled', false],
  ['', 'missing', false],
])('with "%s" and a Secret that is %s, the run says that each run makes a new CA: %s', async (flag, kind, says) => {
  if (kind === 'missing') world.objects.delete('tls');
  if (kind === 'blank') world.put(secret('app', {}));
  await world.run(`create --host ${HOST} ${flag}`);
  expect(world.said.includes('add --live to keep its CA')).toBe(says);
});
