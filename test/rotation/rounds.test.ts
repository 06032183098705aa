// The order of the steps in a run, and what happens when another run gets in between.

import { beforeEach, expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { ALL, HOST, justBefore } from '../support/model.ts';
import { secret } from '../support/objects.ts';
import {
  addServer,
  install,
  object,
  putForeignSecret,
  RESTART,
  renew,
  stage,
  timeOut,
  trustedEverywhere,
  world,
} from '../support/rotation.ts';

beforeEach(install);

test('a renewal is: read the targets, read the Secret, stage, inject, settle, read again, promote', async () => {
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

test('a conflict on one target makes the run read and patch all of them again', async () => {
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

test.each([
  ['our own Secret', () => world.damage({ ca: 'x' }), 'Run "create"'],
  ["another tool's Secret", () => putForeignSecret({ 'ca.crt': 'x' }), 'set --ca-name'],
])('patch fails at once if %s has no CA', async (_name, setUp, remedy) => {
  setUp();
  const message = new RegExp(`^Secret app/tls has no CA certificate.*${remedy}`);
  await expect(world.run(`patch ${ALL}`, timeOut)).rejects.toThrow(message);
});

test('patch waits for a create that is about to fill a blank Secret', async () => {
  world.put(secret('app', {}));
  await world.run(
    `patch ${ALL}`,
    justBefore(/^sleep/, () => world.run(`create --host ${HOST}`)),
  );
  expect(trustedEverywhere(world.values.cert)).toBe(true);
});

test('with -f, a missing target ends the run before it logs a restart that will not be printed', async () => {
  addServer();
  world.mayList = true;
  await expect(world.run(`patch ${ALL},c -f - ${RESTART}`)).rejects.toThrow('pass its manifest with -f');
  expect(object('server').spec).toEqual({});
});

test.each(['-f -', '--dry-run'])(
  'with %s, an outage is retried, but a missing target is not waited for',
  async (flag) => {
    const outage = justBefore(/^get tls/, () => Promise.reject(new Failure('unavailable', 'Down.')));
    await world.run(`patch ${ALL} ${flag}`, outage);
    await expect(world.run(`patch ${ALL},c ${flag}`, timeOut)).rejects.toThrow(/^ValidatingWebhookConfiguration c /);
  },
);
