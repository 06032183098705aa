// What a run writes to an existing Secret, what it logs, and what it does if the write is refused.

import { beforeEach, describe, expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { ALL, type Gate, HOST } from '../../support/model.ts';
import { secret } from '../../support/objects.ts';
import {
  blockedByWebhook,
  denying,
  ensure,
  firstCert,
  install,
  object,
  optionalSteps,
  putForeignSecret,
  putUpstreamSecret,
  stage,
  world,
} from '../../support/rotation.ts';

beforeEach(install);

const create = (flags = '', gate?: Gate) => world.run(`create --host ${HOST} ${flags}`, gate);
const NO_UPDATE = denying(/^update/);
const breakKey = () => world.damage({ key: 'x' });
const breakStagedKey = () => stage().then(() => world.damage({ 'next.key': 'x' }));
const nothing = () => {};

describe('the log of a write', () => {
  test.each([
    ['--label a=b', nothing, 'Updated the labels and annotations of Secret app/tls.'],
    ['--ca-name root.pem', nothing, 'Updated Secret app/tls by copying its existing data to "root.pem".'],
    ['--adopt', putForeignSecret, 'Updated Secret app/tls to adopt it'],
    ['', () => world.put(secret('app', {})), 'Updated the placeholder Secret app/tls with a new CA'],
    [
      '--renew',
      nothing,
      'Staged a new certificate in Secret app/tls. The live certificate is due for renewal, because',
    ],
    ['--immediate', stage, 'Promoted the staged certificate in Secret app/tls, because --immediate is set.'],
    ['', breakKey, 'Replaced the certificate in Secret app/tls, because the key "key" contains no readable'],
    ['', breakStagedKey, 'Discarded the staged certificate in Secret app/tls, because the key "next.key"'],
  ])('by "create %s" (%$) says what changed', async (flags, setUp, message) => {
    await setUp();
    await create(flags);
    expect(world.said.slice(0, message.length)).toBe(message);
  });

  test('describes the certificate that was written', async () => {
    await create('--host new --validity 1d');
    expect(world.said).toMatch(/hosts: +hook.app.svc, new\n.*\n +expires: +2030-01-01T23:55:00Z/);
    await create('--label a=b');
    expect(world.said).toMatch(/hosts: +hook.app.svc\n.*\n +expires: +2030-04-01T00:00:00Z/);
  });

  test('describes no certificate if one was only discarded', async () => {
    await breakStagedKey();
    await create();
    expect(world.said).not.toMatch('expires:');
  });
});

describe("kube-webhook-certgen's Secret", () => {
  beforeEach(putUpstreamSecret);

  test.each([
    ['', []],
    ['--label a=b', ['update tls']],
    ['--ca-name root.pem', ['update tls']],
    ['--renew', ['update tls']],
  ])('gets from "create %s" the writes %j', async (flags, writes) => {
    expect((await create(flags)).writes).toEqual(writes);
  });
});

describe('without the permission to update', () => {
  test.each([
    ['--label a=b', nothing, 'could not be updated with the labels, annotations or key names'],
    ['--immediate', stage, 'The staged certificate in Secret app/tls could not be promoted.'],
    ['', breakStagedKey, 'The staged certificate in Secret app/tls could not be discarded.'],
  ])('"create %s" (%$) only warns, because the Secret works', async (flags, setUp, warning) => {
    await setUp();
    expect((await create(flags, NO_UPDATE)).warnings).toEqual([expect.stringContaining(warning)]);
  });

  test.each([
    ['', breakKey, 'is not usable'],
    ['--ca-name root.pem', nothing, 'is missing "root.pem"'],
  ])('"create %s" (%$) fails, because pods cannot use the Secret', async (flags, setUp, problem) => {
    setUp();
    await expect(create(flags, NO_UPDATE)).rejects.toThrow(new RegExp(`${problem}.*This run cannot repair it`));
  });

  test('a missing label is no problem of the loop, and the warning does not advise a deletion', async () => {
    expect((await world.loop(`${ALL} --label a=b`)(NO_UPDATE)).codes).toEqual([]);
    expect(world.said).toMatch(/could not be updated with the labels.* Denied\.\n/);
  });

  test.each([
    ['--renew', nothing, ['update tls']],
    ['', breakKey, []],
  ])('"create %s" (%$) waits for RBAC only if the Secret is broken', async (flags, setUp, optional) => {
    setUp();
    expect(await optionalSteps(`create --host ${HOST} ${flags}`)).toEqual(optional);
  });
});

describe('a repair of the Secret', () => {
  beforeEach(breakKey);
  /** Fails the update with the error, and then ends the run as --timeout would. */
  const failWith = (fail: Gate) => (step: string) => {
    if (step.startsWith('sleep')) throw new Failure('timeout', 'Gave up.');
    return fail(step);
  };

  test('that a broken webhook blocks fails with the commands that bypass the webhook', async () => {
    const run = ensure('', failWith(blockedByWebhook(/^update tls/)));
    await expect(run).rejects.toThrow(/blocks its own repair.*"webhook-certgen patch .*--patch-failure-policy=Ignore"/);
  });

  test('that an outage blocks does not blame a webhook', async () => {
    const outage = (step: string) => step === 'update tls' && Promise.reject(new Failure('unavailable', 'Down.'));
    await expect(ensure('', failWith(outage))).rejects.toThrow(/^Gave up\. Down\.$/);
  });
});

test('a label that an outage blocks is tried again, and is not left out with a warning', async () => {
  let attempts = 0;
  await create('--label a=b', (step) => {
    if (step === 'update tls' && ++attempts === 1) throw new Failure('unavailable', 'Down.');
  });
  expect(object('tls').metadata.labels).toEqual({ a: 'b' });
});

test.each([
  ['', [], undefined],
  ['--label a=b', ['update tls'], { a: 'b' }],
])('an immutable Secret that is due gets from "%s" the writes %j', async (flags, writes, labels) => {
  world.put({ ...object('tls'), immutable: true });
  const result = await create(`--renew ${flags}`);
  expect([result.writes, result.warnings.length, object('tls').metadata.labels]).toEqual([writes, 1, labels]);
});

describe('a Secret of another type than --secret-type', () => {
  const TYPE = '--secret-type example.com/tls';
  const KEEPS_TYPE = expect.stringContaining('The type of a Secret is immutable');

  test('that may be updated keeps its type, and is not written', async () => {
    const before = object('tls');
    expect((await create(TYPE)).warnings).toEqual([KEEPS_TYPE]);
    expect([object('tls') === before, world.said]).toEqual([true, expect.stringContaining('is up to date')]);
  });

  test('that may be updated is still renewed', async () => {
    expect((await ensure(`${TYPE} --renew`)).warnings).toEqual([KEEPS_TYPE]);
    expect([object('tls').type, world.values.cert === firstCert]).toEqual(['Opaque', false]);
  });

  test('that may only be recreated gets no staged certificate, which could never be promoted', async () => {
    const { warnings } = await create(`${TYPE} --renew`, NO_UPDATE);
    expect([object('tls').type, Object.keys(world.values)]).toEqual(['example.com/tls', ['ca', 'cert', 'key']]);
    expect(warnings).toEqual([expect.stringContaining('could not be renewed')]);
  });

  test('that may only be recreated is repaired that way', async () => {
    breakKey();
    expect((await create(TYPE, NO_UPDATE)).warnings).toEqual([]);
    expect([world.values.key === 'x', world.said]).toEqual([false, expect.stringMatching(/^Recreated.*\nReplaced/)]);
  });

  test('that may only be recreated logs nothing else', async () => {
    await create(TYPE, NO_UPDATE);
    expect(world.said).toBe('Recreated Secret app/tls with the type example.com/tls and all of its keys.\n');
  });

  test.each([
    ['works', nothing, ['update tls', 'create tls', 'delete tls']],
    ['is broken', breakKey, ['update tls']],
  ])('that %s waits for RBAC only to repair it', async (_name, setUp, optional) => {
    setUp();
    expect(await optionalSteps(`create --host ${HOST} ${TYPE}`, NO_UPDATE)).toEqual(optional);
  });
});
