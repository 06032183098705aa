// When a run issues, reuses or discards a certificate.

import { beforeEach, describe, expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { DAY } from '../../src/common/time.ts';
import { succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';
import { ALL, HOST, justBefore, signedByAny } from '../support/model.ts';
import { cas, denying, deployment, install, stage, world } from '../support/rotation.ts';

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
  expect((await world.run(`ensure ${ALL} --renew-before 89d23h59m59.999s`)).writes).toEqual([]);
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
    const down = justBefore(/^update tls/, () => {
      throw new Failure('unavailable', 'Down.', '', { webhook: 'guard' });
    });
    const { warnings } = await world.run(`ensure ${ALL} --owner deployment/server`, down);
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
