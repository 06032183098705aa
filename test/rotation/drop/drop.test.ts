// When --drop-previous and --drop-previous-after remove earlier CAs, and when they must not.

import { beforeEach, describe, expect, test } from 'vitest';
import { fieldAt, withValue } from '../../../src/common/json.ts';
import { DAY } from '../../../src/common/time.ts';
import { ALL, HOST, justBefore, TARGETS } from '../../support/model.ts';
import { decoded, secret, webhooks } from '../../support/objects.ts';
import { foreignValues, makeCa, pemBlocks } from '../../support/openssl.ts';
import {
  addServer,
  cas,
  denying,
  deployment,
  ensure,
  fingerprintOf,
  firstCert,
  install,
  object,
  putForeignSecret,
  RESTART,
  renew,
  rollOut,
  SERVICE,
  stage,
  timeOut,
  trustedEverywhere,
  trusting,
  withBundle,
  world,
} from '../../support/rotation.ts';

const AFTER = '--drop-previous-after 7d';
const RECORD = ['metadata', 'annotations', 'webhook-certgen/live'];

beforeEach(install);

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
      expect.stringMatching(/^No CA was dropped/),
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

  test("leaves only the CA of another tool's Secret that holds nothing else", async () => {
    world.now = Date.now();
    const { cert } = makeCa();
    world.put(secret('app', { 'ca.crt': cert }));
    await world.run(`patch ${ALL} --drop-previous`);
    expect(TARGETS.map((name) => world.bundle(name))).toEqual([cert, cert]);
  });

  test.each([
    ['', true],
    ['--dry-run', false],
  ])('with "%s" lets the old pods leave their Services: %s', async (flag, pauses) => {
    world.put(deployment(1));
    await world.run(`ensure ${ALL} --renew --restart deployment/server`);
    const { steps } = await world.run(`patch ${ALL} --drop-previous --restart deployment/server ${flag}`);
    expect([steps.includes('update tls'), steps.includes('sleep 2000')]).toEqual([true, pauses]);
  });
});

describe('a drop keeps the CA that servers use', () => {
  /** The run has read the Secret once, and then has to start again. */
  const meanwhile = (line: string, change: () => unknown) =>
    world.run(
      line,
      justBefore(/^update a/, async () => {
        await change();
        for (const name of TARGETS) world.put(world.objects.get(name) as never);
      }),
    );
  const makeAnew = () => {
    world.objects.delete('tls');
    return world.run(`create --host ${HOST}`);
  };

  test('if the Secret is made anew during the run', async () => {
    await world.run(`create --host ${HOST} --renew`);
    const { warnings } = await meanwhile(`patch ${ALL} --drop-previous`, makeAnew);
    expect([trustedEverywhere(firstCert), warnings[0]]).toEqual([true, expect.stringMatching(/^No CA was dropped/)]);
  });

  test('also with --restart, whose rollout may be that of another workload', async () => {
    world.put(deployment(1));
    await world.run(`create --host ${HOST} --renew`);
    await meanwhile(`patch ${ALL} --drop-previous --restart deployment/server`, makeAnew);
    expect(trustedEverywhere(firstCert)).toBe(true);
  });

  test("if another tool's Secret, which holds only a CA, gets another one during the run", async () => {
    world.now = Date.now();
    const putCa = (pem: string) => world.put(secret('app', { 'ca.crt': pem }));
    putCa(makeCa().cert);
    const { warnings } = await meanwhile(`patch ${ALL} --drop-previous`, () => putCa(makeCa().cert));
    expect([trustedEverywhere(firstCert), warnings[0]]).toEqual([true, expect.stringMatching(/^No CA was dropped/)]);
  });

  test("if another tool's Secret has a key that no server can load", async () => {
    world.now = Date.now();
    world.put(secret('app', { ...foreignValues([HOST]), 'tls.key': makeCa().key }));
    const { warnings } = await world.run(`patch ${ALL} --drop-previous`);
    expect([trustedEverywhere(firstCert), warnings[0]]).toEqual([true, expect.stringMatching(/^No CA was dropped/)]);
  });

  test('if it is due, but no server can have loaded the Secret, whose key is broken', async () => {
    await world.run(`ensure ${ALL} --renew`);
    world.damage({ key: 'x' });
    world.now += DAY;
    await world.run(`patch ${ALL} --drop-previous-after 1h`);
    expect(trustedEverywhere(firstCert)).toBe(true);
  });
});

describe('--drop-previous leaves the Secret its earlier CA', () => {
  const casLeft = () => pemBlocks(world.values.ca).length;
  beforeEach(() => world.run(`ensure ${ALL} --renew`));

  test.each([
    ['', 2],
    ['--force', 1],
  ])('if a target cannot be read, or none makes calls: with "%s", %i stay', async (flag, count) => {
    const saved = world.objects.get('tls');
    await expect(world.run(`patch ${ALL} --drop-previous ${flag}`, denying(/^get b/))).rejects.toThrow('Denied');
    expect(casLeft()).toBe(count);

    world.put(saved);
    world.put(webhooks('Validating', 'idle', SERVICE, 0));
    await world.run(`patch --validating-name idle --drop-previous ${flag}`);
    expect(casLeft()).toBe(count);
  });

  test.each(['', 'x'])('if its key is "%s"', async (key) => {
    world.damage({ key });
    const { warnings } = await world.run(`patch ${ALL} --drop-previous`);
    expect([casLeft(), warnings]).toEqual([
      2,
      [expect.stringMatching(/^No CA was dropped/), expect.stringContaining('Calls will fail')],
    ]);
  });

  test('while it waits for a rollout, and does not advise another drop', async () => {
    world.put(deployment(0));
    world.put(withBundle('a', world.bundle('a') + makeCa().cert));
    const { warnings, steps } = await world.run(`patch ${ALL} --drop-previous --restart deployment/server --dry-run`);
    expect([casLeft(), warnings]).toEqual([2, [expect.stringContaining('has not finished rolling out')]]);
    expect(steps).not.toContain('sleep 2000');
  });
});

describe('--drop-previous with --restart', () => {
  beforeEach(addServer);

  test.each([
    ['was never restarted', ''],
    ['has rolled out on the leaked certificate', RESTART],
  ])('and --renew ends the trust in a leaked key, for a workload that %s', async (_case, earlier) => {
    await ensure(earlier);
    rollOut();
    let waits = 0;
    const { warnings } = await ensure(`--renew ${RESTART} --drop-previous --settle 5s`, (step) => {
      if (!step.startsWith('sleep') || step === 'sleep 5000') return;
      expect(trusting(firstCert)).toEqual(TARGETS);
      if (++waits === 3) rollOut();
    });
    expect({ waits, warnings }).toEqual({ waits: 3, warnings: [] });
    expect(trusting(firstCert)).toEqual([]);
    expect(trusting(world.values.cert)).toEqual(TARGETS);
  });

  test('and --renew also ends the trust in a pair that was staged when the key leaked', async () => {
    await world.run(`create --host ${HOST} --renew`);
    await world.run(`patch ${ALL}`);
    const staged = world.values['next.crt'];
    await ensure(`--renew ${RESTART} --drop-previous`, (step) => step.startsWith('sleep') && rollOut());
    expect([...trusting(staged), ...trusting(firstCert)]).toEqual([]);
  });

  test.each(['--drop-previous', '--drop-previous-after 0'])(
    '%s lets the last old pod leave its Service first',
    async (flag) => {
      await ensure(`--renew ${RESTART}`);
      rollOut();
      const { steps } = await ensure(`${RESTART} ${flag}`);
      expect(steps.slice(3, 6)).toEqual(['get server', 'sleep 2000', 'update tls']);
    },
  );

  test('and --renew fails if the leaked key cannot be replaced', async () => {
    await ensure(RESTART);
    rollOut();
    world.put({ ...object('tls'), immutable: true });
    await expect(ensure(`--renew ${RESTART} --drop-previous`)).rejects.toThrow('its key is still trusted');
  });

  test("under a mistyped Secret's name drops nothing", async () => {
    const line = `--secret-name tsl --renew ${RESTART} --drop-previous`;
    const { warnings } = await ensure(line, (step) => step.startsWith('sleep') && rollOut());
    expect(warnings).toContainEqual(expect.stringMatching(/^No CA was dropped.*Check --secret-name/));
    expect(trusting(firstCert)).toEqual(TARGETS);
  });

  test('drops nothing for a Secret with only a CA, on which nothing can roll out', async () => {
    world.now = Date.now();
    world.put(secret('app', { 'ca.crt': foreignValues([HOST])['ca.crt'] }));
    const run = world.run(`patch ${ALL} ${RESTART} --drop-previous`, timeOut);
    await expect(run).rejects.toThrow('has not finished rolling out');
    expect(trusting(firstCert)).toEqual(TARGETS);
  });
});

describe('--drop-previous-after', () => {
  beforeEach(addServer);

  test.each([
    [7 * DAY - 1, TARGETS, []],
    [7 * DAY, [], ['update tls', 'update a', 'update b']],
  ])('%i ms after the promotion, %j trust the earlier CA', async (time, targets, writes) => {
    await world.run(`create --host ${HOST} --renew`);
    // The time for which it was only staged does not count.
    world.now += 10 * DAY;
    await ensure(AFTER);
    world.now += time;
    expect(await ensure(AFTER)).toMatchObject({ writes, warnings: [] });
    expect(trusting(firstCert)).toEqual(targets);
    expect((await ensure(AFTER)).writes).toEqual([]);
  });

  test('writes nothing to a Secret that has no earlier CA', async () => {
    expect(await ensure(AFTER)).toMatchObject({ writes: [], warnings: [] });
  });

  test('is deferred, with a warning, until the workload has rolled out', async () => {
    await ensure(`--renew ${RESTART}`);
    world.now += 7 * DAY;
    expect(await ensure(`${AFTER} ${RESTART}`)).toMatchObject({
      writes: [],
      warnings: [expect.stringContaining('Deployment app/server has not finished rolling out')],
    });
    rollOut();
    await ensure(`${AFTER} ${RESTART}`);
    expect(trusting(firstCert)).toEqual([]);
  });

  test('does not take a rollout on an earlier certificate for one on the live one', async () => {
    await ensure(RESTART);
    rollOut();
    await ensure('--renew');
    world.now += 7 * DAY;
    expect((await ensure(`${AFTER} ${RESTART}`)).writes).toEqual(['update server']);
  });

  test.each([
    ['is missing', () => undefined],
    ['is no JSON', () => '{'],
    ['has no time', () => JSON.stringify({ certificate: fingerprintOf(world.values.cert), since: 'soon' })],
    ['is about another certificate', () => JSON.stringify({ certificate: fingerprintOf(firstCert), since: '2020' })],
  ])('counts from its first run if the record %s', async (_case, record) => {
    await ensure('--renew');
    world.put(withValue(object('tls'), RECORD, record()));
    world.now += 30 * DAY;
    expect((await ensure(AFTER)).writes).toEqual(['update tls']);
    expect(JSON.parse(fieldAt(object('tls'), ...RECORD) as string)).toEqual({
      certificate: fingerprintOf(world.values.cert),
      since: '2030-01-31T00:00:00.000Z',
    });
    world.now += 7 * DAY - 1;
    expect((await ensure(AFTER)).writes).toEqual([]);
    world.now += 1;
    await ensure(AFTER);
    expect(trusting(firstCert)).toEqual([]);
  });

  test('keeps the CA of a certificate that it replaces in the same run', async () => {
    await ensure('--renew');
    const second = world.values;
    world.now += 7 * DAY;
    await ensure(`--renew ${AFTER}`);
    await ensure(AFTER);
    expect([firstCert, second.cert, world.values.cert].map(trusting)).toEqual([[], TARGETS, TARGETS]);
  });

  test('does not drop by the time of a certificate that another run has just replaced', async () => {
    await ensure('--renew');
    const second = world.values;
    world.now += 7 * DAY;
    await ensure(
      AFTER,
      justBefore(/^update tls/, () => ensure('--renew')),
    );
    expect(trusting(second.cert)).toEqual(TARGETS);
  });

  test.each([
    ['before', ['--secret-name second', '--renew']],
    // Then the entry's record does not say whose the earlier CA is.
    ['after', ['--renew', '--secret-name second']],
  ])("drops its own CA and not another Secret's, which came %s the renewal", async (_case, runs) => {
    for (const flags of runs) await ensure(flags);
    world.now += 7 * DAY;
    const killed = justBefore(/^update a/, () => Promise.reject(new Error('Killed.')));
    await expect(ensure(AFTER, killed)).rejects.toThrow('Killed.');
    await ensure(AFTER);
    expect(trusting(firstCert)).toEqual([]);
    expect(trusting(decoded(object('second') as never).cert)).toEqual(TARGETS);
    expect(pemBlocks(world.bundle('a'))).toHaveLength(2);
  });

  test("under a mistyped Secret's name never drops the real one's CA", async () => {
    for (const flags of ['', '--renew', '', '']) {
      await ensure(`--secret-name tsl ${AFTER} ${RESTART} ${flags}`);
      rollOut();
      world.now += 7 * DAY;
    }
    expect(trusting(firstCert)).toEqual(TARGETS);
  });

  test("warns that another tool's Secret is not timed", async () => {
    world.now = Date.now();
    world.put(secret('app', foreignValues([HOST])));
    const { writes, warnings } = await world.run(`patch ${ALL} ${AFTER}`);
    expect(writes).not.toContain('update tls');
    expect(warnings).toContainEqual(
      expect.stringContaining('--drop-previous-after has no effect, because this run cannot update Secret app/tls'),
    );
  });
});

test('a run goes on, with a warning, if it may not record since when the certificate is live', async () => {
  await world.run(`ensure ${ALL} --renew`);
  world.put(withValue(world.objects.get('tls'), ['metadata', 'annotations', 'webhook-certgen/live'], undefined));
  const { warnings } = await world.run(`patch ${ALL} --drop-previous-after 0`, denying(/^update tls/));
  expect([trustedEverywhere(firstCert), warnings]).toEqual([true, [expect.stringContaining('cannot update')]]);
});

describe('the CA of a deleted Secret, which only the entries still hold,', () => {
  beforeEach(async () => {
    world.objects.delete('tls');
    await ensure();
  });

  test('is dropped once the server has the new certificate', async () => {
    Object.assign(world, { served: world.values.cert, mayList: true });
    const { steps } = await ensure('--drop-previous');
    expect([trusting(firstCert), world.bundle('a')]).toEqual([[], world.values.ca]);
    expect(world.said).toMatch('This removes 1 CA from its caBundle.');
    expect(steps).not.toContain('list APIService');
  });

  test('stays while the server needs it, and --drop-previous fails without advising another drop', async () => {
    world.served = firstCert;
    await expect(ensure('--drop-previous', timeOut)).rejects.toThrow('have not loaded the live certificate');
    expect(trusting(firstCert)).toEqual(TARGETS);
    expect(world.said).not.toMatch('Warning');
  });

  test('stays if the server cannot be probed', async () => {
    world.served = '';
    await expect(ensure('--drop-previous', timeOut)).rejects.toThrow('Could not check which certificate');
    expect(trusting(firstCert)).toEqual(TARGETS);
  });

  test("does not hold back a timed drop of the Secret's own previous CA", async () => {
    const second = world.values.cert;
    await renew();
    world.served = firstCert;
    const { warnings } = await ensure('--drop-previous-after 0');
    expect([trusting(second), trusting(firstCert)]).toEqual([[], TARGETS]);
    expect(warnings).toEqual([expect.stringMatching(/^Kept 1 other CA/)]);
  });
});

describe('after a renewal,', () => {
  beforeEach(renew);

  test('a drop does not wait for an absent server, and says so', async () => {
    world.served = 'absent';
    await ensure('--drop-previous');
    expect([trusting(firstCert), world.said]).toEqual([[], expect.stringContaining('does not wait for server')]);
  });

  test('a drop that every server has confirmed logs no absent server, and does not pause', async () => {
    world.served = world.values.cert;
    const { steps } = await ensure('--drop-previous');
    expect([trusting(firstCert), steps.includes('sleep 2000')]).toEqual([[], false]);
    expect(world.said).not.toMatch('does not wait');
  });

  test('a drop warns of a target that is not selected, and so still trusts the dropped CA', async () => {
    world.mayList = true;
    const { warnings } = await world.run('patch --validating-name a --drop-previous');
    expect(warnings).toEqual([expect.stringMatching(/still trusted by .*Configuration b\. .*--validating-name=b/)]);
  });

  test('a server that has shown the old certificate blocks the drop, even if it refuses the next probe', async () => {
    world.served = firstCert;
    const pass = world.loop(`${ALL} --drop-previous-after 0`);
    await pass();
    world.served = 'absent';
    expect([(await pass()).codes, trusting(firstCert)]).toEqual([['drop-overdue'], TARGETS]);
  });

  test('a single run probes again after every pause, however long its probes take', async () => {
    Object.assign(world, { served: firstCert, mayList: true });
    const { steps } = await ensure('--drop-previous', (step) => {
      if (step === 'list Service') world.now += 2000;
      if (step.startsWith('sleep')) world.served = world.values.cert;
    });
    expect(steps.filter((step) => step.startsWith('sleep'))).toHaveLength(1);
  });

  test('a drop that waits for a rollout does not also wait for the old pods to leave', async () => {
    world.put(deployment(0));
    expect((await ensure(`--drop-previous-after 0 ${RESTART}`)).steps).not.toContain('sleep 2000');
  });

  test('a drop that waits does not advise another drop for the CAs of others', async () => {
    world.objects.delete('tls');
    await ensure();
    await renew();
    world.served = '';
    const { warnings } = await ensure('--drop-previous-after 0');
    expect(warnings).toEqual([expect.stringContaining('Could not check which certificate')]);
  });

  test('a drop waits for a missing target, and goes ahead once that target exists', async () => {
    const late = object('b');
    world.objects.delete('b');
    await ensure(
      '--drop-previous',
      justBefore(/^sleep/, () => world.put(late)),
    );
    expect(trusting(firstCert)).toEqual([]);
  });

  test('a drop says that the CA stays if a target cannot be read', async () => {
    await expect(ensure('--drop-previous', denying(/^get b/))).rejects.toThrow('Denied');
    expect(world.said).toMatch('Warning: A named target is missing or could not be read');
  });

  test.each([
    ['idle', true],
    ['typo', false],
  ])('a drop for the target "%s" says that no target calls a server: %s', async (name, warns) => {
    world.put(webhooks('Validating', 'idle', SERVICE, 0));
    await world.run(`patch --validating-name ${name} --drop-previous`, timeOut).catch(String);
    expect([cas().length, world.said.includes('none of the selected targets calls')]).toEqual([2, warns]);
  });

  test('a run that starts the timer logs that write, and no warning', async () => {
    world.put(withValue(object('tls'), RECORD, undefined));
    expect((await ensure(AFTER)).warnings).toEqual([]);
    expect(world.said).toMatch('to start the timer for dropping');
  });
});

test('--drop-previous probes no server if there is no CA to drop', async () => {
  world.served = '';
  expect([(await ensure('--drop-previous --probe none')).warnings, world.probeCount]).toEqual([[], 0]);
  expect(world.said).toMatch('No CA was dropped from Secret app/tls');
});

test('--drop-previous fails if a server is rejected, unless it is forced', async () => {
  world.served = foreignValues([HOST])['tls.crt'];
  await expect(ensure('--drop-previous')).rejects.toThrow('Calls from');
  expect((await ensure('--drop-previous --force')).warnings).toEqual([]);
});

test("--drop-previous does not say that no CA was dropped after it has reduced a bundle to another tool's CA", async () => {
  putForeignSecret();
  await ensure('--drop-previous');
  expect([trusting(firstCert), world.said.includes('No CA was dropped')]).toEqual([[], false]);
});

test('--renew with --drop-previous, but without --restart, keeps the CA that it replaces and does not wait', async () => {
  const { steps } = await ensure('--renew --drop-previous');
  expect([trusting(firstCert), steps.filter((step) => step.startsWith('sleep'))]).toEqual([TARGETS, ['sleep 2000']]);
});

test.each([
  ['', true],
  [RESTART, false],
])(
  '--drop-previous with "%s" drops if the Secret is restored under a new UID during the run: %s',
  async (flag, drops) => {
    addServer();
    await ensure(`--renew ${RESTART}`);
    rollOut();
    const restore = () => world.put(withValue(object('tls'), ['metadata', 'uid'], 'restored'));
    await ensure(`--drop-previous ${flag}`, justBefore(/^update tls/, restore));
    expect(trusting(firstCert)).toEqual(drops ? [] : TARGETS);
  },
);
