// When a staged certificate becomes live.

import { X509Certificate } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { withValue } from '../../../src/common/json.ts';
import { DAY, MINUTE } from '../../../src/common/time.ts';
import { ALL, HOST, justBefore, TARGETS } from '../../support/model.ts';
import { apiService, crd, webhooks } from '../../support/objects.ts';
import {
  blockedByWebhook,
  cas,
  denying,
  ensure,
  firstCert,
  install,
  object,
  SERVICE,
  stage,
  timeOut,
  trustedEverywhere,
  trusting,
  world,
} from '../../support/rotation.ts';

beforeEach(install);

test('nothing is promoted while a target is missing, and the wait ends in a new round', async () => {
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

test('a pair that is staged during the settle has its CA injected before it is promoted', async () => {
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

test('a run settles before it promotes, even if it injected nothing', async () => {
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

  test('so does one that another run has repaired by the end of the settle', async () => {
    const before = world.objects.get('b');
    const resetAndRepair = () => {
      world.put(before as never);
      return world.run(`patch ${ALL}`);
    };
    const { steps } = await world.run(`ensure ${ALL} --renew`, justBefore(/^sleep 2000/, resetAndRepair));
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
    expect(warnings).toEqual([expect.stringContaining('Run the command again after 2030-01-01T00:05:00Z')]);
    const staged = world.values['next.crt'];
    world.now += age;
    await world.run(`patch ${ALL} --promote`);
    expect([world.values.cert === staged, trustedEverywhere(staged)]).toEqual([promotes, true]);
  });

  test.each([
    [5 * MINUTE - 1, false],
    [5 * MINUTE, true],
  ])('%i ms after its staging, is promoted by --immediate without --client-auth: %s', async (age, promotes) => {
    await world.run(`create --host ${HOST} --client-auth --renew --immediate`);
    const staged = world.values['next.crt'];
    world.now += age;
    await world.run(`create --host ${HOST} --immediate`);
    expect(world.values.cert === staged).toBe(promotes);
  });

  test('is staged by --immediate if it inherits the usage from the live certificate', async () => {
    world.objects.delete('tls');
    await world.run(`create --host ${HOST} --client-auth`);
    const { cert } = world.values;
    const { warnings } = await world.run(`create --host ${HOST} --renew --immediate`);
    expect([world.values.cert, warnings]).toEqual([cert, [expect.stringContaining('Run the command again after')]]);
  });

  test.each([
    [MINUTE - 1, false],
    [MINUTE, true],
  ])(
    'waits for only half of the last two minutes of the live one. After %i ms, it is live: %s',
    async (age, promotes) => {
      world.now += 90 * DAY - 2 * MINUTE;
      await ensure('--client-auth --settle 0');
      world.now += age;
      await ensure('--settle 0');
      expect(world.values.cert !== firstCert).toBe(promotes);
    },
  );
});

describe('a staged pair', () => {
  test.each([
    ['has a broken key', () => stage().then(() => world.damage({ 'next.key': world.values.key })), 'does not match'],
    ['has expired', () => stage('--validity 1d').then(() => (world.now += 2 * DAY)), 'expired'],
    ['lacks a host that a target calls', () => world.run('create --renew --host other'), `does not cover ${HOST}`],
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

describe('nothing is promoted if, during the settle,', () => {
  test('the staged certificate expires', async () => {
    await world.run(`create --host ${HOST} --renew --validity 1d`);
    const expire = justBefore(/^sleep 2000/, () => (world.now += 2 * DAY));
    await world.run(`patch ${ALL} --promote`, expire).catch(String);
    expect(world.values.cert).toBe(firstCert);
  });

  test('a target appears that trusts it, but calls a host which it sheds', async () => {
    await world.run(`ensure ${ALL} --host shed.app.svc`);
    const live = world.values.cert;
    await world.run(`create --host ${HOST} --renew`);
    world.mayList = true;
    const late = webhooks('Mutating', 'c', { ...SERVICE, name: 'shed' });
    const appear = () => world.put(withValue(late, ['webhooks', 0, 'clientConfig', 'caBundle'], btoa(world.values.ca)));
    await world.run('patch --service hook,shed --promote', justBefore(/^sleep 2000/, appear));
    expect(world.values.cert).toBe(live);
  });

  test('an APIService, which has no generation, is pointed at a host which it sheds', async () => {
    const service = (name: string) => ({ ...SERVICE, name });
    const put = (object) => delete world.put(object).metadata.generation;
    put(apiService('v1.example.com', service('hook')));
    await world.run(`ensure ${ALL} --apiservice-name v1.example.com --host shed.app.svc`);
    const live = world.values.cert;
    await world.run(`create --host ${HOST} --renew`);
    world.onWrite = (name) => delete world.objects.get(name)?.metadata.generation;
    const move = () => put(withValue(world.objects.get('v1.example.com'), ['spec', 'service'], service('shed')));
    await world.run(`patch ${ALL} --apiservice-name v1.example.com --promote`, justBefore(/^sleep 2000/, move));
    expect(world.values.cert).toBe(live);
  });

  test('the last target of the selection is deleted', async () => {
    world.mayList = true;
    for (const name of TARGETS) world.objects.delete(name);
    world.put(crd('as.example.com', SERVICE));
    const remove = justBefore(/^sleep 2000/, () => world.objects.delete('as.example.com'));
    const run = world.run(`ensure --crd-api-groups example.com --host ${HOST} --renew`, remove);
    await expect(run).rejects.toThrow('none of the selected targets');
    expect(world.values.cert).toBe(firstCert);
  });
});

describe('a run fails', () => {
  test.each([
    ['app', 'Run the command again with --validating-name=c --service=other added.'],
    ['elsewhere', 'Run the command again without --service'],
  ])('if --service leaves out a Service in %s that needs the live certificate', async (namespace, remedy) => {
    world.mayList = true;
    world.put(webhooks('Validating', 'c', { name: 'other', namespace }));
    await world.run(`ensure --validating-name a,b,c`);
    await expect(world.run(`ensure ${ALL} --service hook --renew`)).rejects.toThrow(remedy);
  });
});

/** The certificate of `install` is valid for 90 days, so a quarter of its renewal window is 7.5 days. */
const DEADLINE = 82.5 * DAY;
const leaveOut = (name: string) => world.run(`ensure --validating-name ${TARGETS.filter((other) => other !== name)}`);

/** Stages a certificate on day 60, when the renewal is due, and moves on until the first certificate has this age. */
async function stageAndWait(age: number): Promise<void> {
  world.now += 60 * DAY;
  await world.run(`create --host ${HOST}`);
  world.now += age - 60 * DAY;
}

describe('when a renewal is due,', () => {
  test.each([
    [2 * DAY - 1, false],
    [2 * DAY, true],
  ])(
    'a run that first sees an unselected target four days before the expiry promotes after %i ms: %s',
    async (...row) => {
      const [wait, promotes] = row;
      Object.assign(world, { mayList: true, now: world.now + 86 * DAY });
      await expect(leaveOut('b')).rejects.toThrow('was not promoted');
      world.now += wait;
      await expect(leaveOut('b')).rejects.toThrow();
      expect(world.values.cert !== firstCert).toBe(promotes);
    },
  );

  test('a target whose other fields are edited all the time delays the promotion by two more --settle periods', async () => {
    world.now += 60 * DAY;
    const { steps } = await ensure('', (step) => step === 'sleep 2000' && world.put(object('a')));
    expect([steps.filter((step) => step.startsWith('sleep')).length, world.values.cert === firstCert]).toEqual([
      3,
      false,
    ]);
  });

  test.each([
    ['may list', true, 60 * DAY, true],
    ['may not list', false, DEADLINE - 1, false],
    ['may not list', false, DEADLINE, true],
  ])(
    'a deleted target fails a run that %s (%s). After %i ms, it promotes: %s',
    async (_name, mayList, age, promotes) => {
      world.mayList = mayList;
      await stageAndWait(age);
      world.objects.delete('b');
      const blocked = /b does not exist\..*may be a typo.*expires at 2030-04-01.*allow "list"/;
      await expect(ensure('', timeOut)).rejects.toThrow(promotes ? 'b does not exist' : blocked);
      expect([world.values.cert !== firstCert, trusting(world.values.cert)]).toEqual([promotes, ['a']]);
    },
  );

  test('the certificate is promoted if all of its targets were deleted', async () => {
    Object.assign(world, { mayList: true, now: world.now + 60 * DAY });
    for (const name of TARGETS) world.objects.delete(name);
    await expect(ensure(`--host ${HOST}`, timeOut)).rejects.toThrow('does not exist');
    expect(world.values.cert).not.toBe(firstCert);
  });

  test('a missing target that appears during the settle gets the new CA before the promotion', async () => {
    Object.assign(world, { mayList: true, now: world.now + 60 * DAY });
    const late = object('b');
    world.objects.delete('b');
    world.onWrite = () => world.objects.has('b') && expect(trusting(world.values.cert)).toEqual(TARGETS);
    await ensure(
      '',
      justBefore(/^sleep 2000/, () => world.put(late)),
    );
    expect(world.values.cert).not.toBe(firstCert);
  });

  test('a run that may list the targets promotes, and leaves nothing unchecked', async () => {
    Object.assign(world, { mayList: true, now: world.now + 60 * DAY });
    await ensure();
    expect(world.said).not.toMatch('could not check');
  });

  test('a mistyped target is not taken for a deleted one', async () => {
    Object.assign(world, { mayList: true, now: world.now + 60 * DAY });
    await expect(world.run('ensure --validating-name a,bb', timeOut)).rejects.toThrow('bb does not exist');
    expect([world.values.cert, world.said]).toEqual([firstCert, expect.stringContaining('--validating-name=b added')]);
  });

  test.each([
    [DEADLINE - 1, false, 'was not promoted'],
    [DEADLINE, true, 'was promoted because the previous one expires soon'],
  ])('an unselected target fails the run. After %i ms, it promotes: %s', async (age, promotes, message) => {
    world.mayList = true;
    await stageAndWait(age);
    await expect(leaveOut('b')).rejects.toThrow(new RegExp(`${message}.*--validating-name=b added`));
    expect(world.values.cert !== firstCert).toBe(promotes);
  });

  test.each([
    [DEADLINE - 1, false],
    [DEADLINE, true],
  ])('a target that may not be updated fails the run. After %i ms, it promotes: %s', async (age, promotes) => {
    await stageAndWait(age);
    await expect(ensure('', denying(/^update b/))).rejects.toThrow('Denied');
    const warns = world.said.includes('although a named target does not have the new CA');
    expect([world.values.cert !== firstCert, warns]).toEqual([promotes, promotes]);
  });

  test('nothing is promoted, however late, if no target could be updated', async () => {
    world.now += 89 * DAY;
    await expect(ensure('', denying(/^update [ab]/))).rejects.toThrow('2 steps failed');
    expect(world.values.cert).toBe(firstCert);
  });

  test('a --renew-before that is meant for a longer certificate does not bring the deadline forward', async () => {
    world.mayList = true;
    const run = world.run('ensure --validating-name a --validity 100y --renew-before 33y');
    await expect(run).rejects.toThrow('was not promoted');
  });

  test('a run that may not list the targets promotes, and says what it could not check', async () => {
    world.now += 60 * DAY;
    await leaveOut('b');
    expect(world.said).toMatch(/Promoted.*could not check whether any other target uses Secret app\/tls/s);
  });
});

describe('create --promote', () => {
  const renew = (flags = '--renew') => world.run(`create --host ${HOST} --promote ${flags}`);
  beforeEach(() => {
    world.mayList = true;
  });

  test('completes a renewal if no target uses the Secret', async () => {
    for (const name of TARGETS) world.objects.delete(name);
    await renew();
    expect([world.values.cert === firstCert, world.values['next.crt']]).toEqual([false, undefined]);
  });

  test('fails with the command that injects the new CA, and promotes once that command has run', async () => {
    await expect(renew()).rejects.toThrow('patch --namespace=app --secret-name=tls --validating-name=a,b"');
    expect(world.values.cert).toBe(firstCert);
    await world.run(`patch ${ALL}`);
    await renew('');
    expect([world.values.cert === firstCert, trustedEverywhere(world.values.cert)]).toEqual([false, true]);
  });
});

describe('a promotion', () => {
  beforeEach(() => stage());

  test('that RBAC denies is a warning, so that a chart with stock RBAC still installs', async () => {
    const { warnings } = await world.run(`patch ${ALL} --promote`, denying(/^update tls/));
    expect([world.values.cert, warnings]).toEqual([firstCert, [expect.stringMatching(/not live yet\. Denied\./)]]);
  });

  test('that a broken webhook blocks is tried again, because no later command would finish it', async () => {
    const gate = justBefore(/^update tls/, () => blockedByWebhook(/./)('update'));
    expect((await world.run(`patch ${ALL} --promote`, gate)).warnings).toEqual([]);
    expect(world.values.cert).not.toBe(firstCert);
  });

  test('that runs out of time during the settle says that the certificate is still staged', async () => {
    const expire = justBefore(/^sleep/, () => Promise.reject(new Failure('timeout', 'Timed out.')));
    await expect(world.run(`patch ${ALL} --promote`, expire)).rejects.toThrow(/^Timed out\. .* is still staged/);
  });

  test('in a dry run neither pauses nor reads the targets again', async () => {
    const { steps } = await world.run(`patch ${ALL} --promote --dry-run`);
    expect(steps).toEqual(['get a', 'get b', 'get tls', 'update a', 'update b', 'update tls']);
  });
});

describe('in manifests,', () => {
  const APPLY_FIRST = [expect.stringContaining('Apply this output.')];

  test('a certificate is promoted only by the run after the one that staged it', async () => {
    expect([(await ensure('-f - --renew')).warnings, world.values.cert]).toEqual([APPLY_FIRST, firstCert]);
    expect([(await ensure('-f -')).warnings, world.values.cert === firstCert]).toEqual([[], false]);
  });

  test('--live promotes only once the targets in the cluster trust the new CA', async () => {
    await stage();
    world.deployed = new Map(world.objects);
    expect([(await ensure('-f - --live')).warnings, world.values.cert]).toEqual([APPLY_FIRST, firstCert]);
    world.deployed = new Map(world.objects);
    expect([(await ensure('-f - --live')).warnings, world.values.cert === firstCert]).toEqual([[], false]);
  });

  test('--live does not wait for a target that is not deployed yet', async () => {
    await stage();
    world.deployed = new Map();
    await ensure('-f - --live');
    expect(world.values.cert).not.toBe(firstCert);
  });
});
