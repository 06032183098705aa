// The decision to drop, as a table over what the probes, the rollouts and the list of targets show.

import { beforeEach, describe, expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { DAY } from '../../../src/common/time.ts';
import { parseCertificates } from '../../../src/pki/certificate.ts';
import { planDrop } from '../../../src/rotation/drop/plan.ts';
import { parseSecret } from '../../../src/secret/state.ts';
import { targetEntriesOf, targetOf } from '../../../src/targets/selection.ts';
import { commandOf, words } from '../../support/cli.ts';
import { ALL } from '../../support/model.ts';
import { firstCert, install, object, renew, world } from '../../support/rotation.ts';

beforeEach(async () => {
  await install();
  await renew();
});

interface Situation {
  /** What each server of the selected target shows: the old or the new certificate, or the outcome of a failed probe. */
  servers?: string[];
  /** The same for a target that trusts the old CA, but is not selected. */
  unselectedServers?: string[];
  /** The failure code of a second named target. */
  failedTarget?: string;
  mayList?: boolean;
  isRollingOut?: boolean;
  age?: number;
}

function probeOf(shows: string) {
  const cert = { old: firstCert, new: world.values.cert }[shows];
  return {
    server: shows,
    outcome: cert ? 'certificate' : shows.replace('no-service', 'absent'),
    cause: shows,
    chain: parseCertificates(cert ?? ''),
    reason: shows,
  };
}

/** Returns the plan's step, or the code of the obstacle if the step is to wait. */
async function decide(flags: string, situation: Situation): Promise<string> {
  const { servers = ['new'], unselectedServers, failedTarget, mayList = true, isRollingOut, age = 0 } = situation;
  const [selected, unselected] = ['a', 'b'].map((name) => targetOf({ kind: object(name).kind, name }, object(name)));
  const state = parseSecret(object('tls'));
  const failed = failedTarget ? [{ ref: unselected.ref, failure: new Failure(failedTarget, 'Failed.') }] : [];
  const request = {
    options: commandOf(words(`patch ${flags}`)).options,
    state,
    initialState: state,
    selected: { targets: [selected], failed },
    time: { now: () => world.now + age, authoritative: true },
  };
  const plan = await planDrop(request, {
    unfinishedRollouts: async () => (isRollingOut ? [{ kind: 'Deployment', name: 'server' }] : []),
    probe: async (targetEntries) =>
      new Map(
        targetEntries.map(({ target, entry }) => [
          entry,
          (target === selected ? servers : unselectedServers).map(probeOf),
        ]),
      ),
    unselectedEntriesTrusting: async () => ({
      targetEntries: unselectedServers ? targetEntriesOf([unselected]) : [],
      isComplete: mayList,
    }),
  });
  return plan.step === 'wait' ? plan.obstacle.code : plan.step;
}

describe.each(['--drop-previous', '--drop-previous-after 0'])('%s', (flag) => {
  test.each<[Situation, string, string]>([
    [{ servers: ['new'] }, 'drop', 'drop'],
    [{ servers: ['absent'] }, 'drop', 'drop'],
    [{ servers: ['new', 'absent'] }, 'drop', 'drop'],
    [{ servers: ['new', 'old'] }, 'outdated-server', 'drop'],
    [{ servers: ['new', 'unknown'] }, 'unknown-server', 'drop'],
    [{ servers: ['broken'] }, 'unknown-server', 'drop'],
    [{ servers: ['unknown', 'old'] }, 'outdated-server', 'drop'],
    [{ unselectedServers: ['new'] }, 'drop', 'drop'],
    [{ unselectedServers: ['old'] }, 'outdated-server', 'drop'],
    [{ unselectedServers: ['unknown'] }, 'unknown-server', 'drop'],
    [{ mayList: false }, 'drop', 'drop'],
    [{ failedTarget: 'missing' }, 'drop', 'drop'],
    [{ failedTarget: 'missing', mayList: false }, 'unverified-name', 'drop'],
    [{ failedTarget: 'missing', unselectedServers: ['old'] }, 'outdated-server', 'drop'],
    [{ failedTarget: 'denied', unselectedServers: ['old'] }, 'outdated-server', 'drop'],
    [{ failedTarget: 'denied', mayList: false }, 'unverified-name', 'drop'],
    [{ isRollingOut: true }, 'rollout', 'rollout'],
  ])('%j gives %s, and with --force %s', async (situation, expected, forced) => {
    expect([await decide(flag, situation), await decide(`${flag} --force`, situation)]).toEqual([expected, forced]);
  });

  test.each([
    [30 * DAY, 'outdated-server'],
    [30 * DAY + 1, 'drop'],
  ])('%i ms after a renewal on day 60, a server with the old certificate gives %s', async (age, expected) => {
    await install();
    world.now += 60 * DAY;
    await world.run(`ensure ${ALL}`);
    expect(await decide(flag, { servers: ['old'], age })).toBe(expected);
  });
});

test.each([
  [7 * DAY - 1, 'not-due'],
  [7 * DAY, 'drop'],
])('--force does not shorten --drop-previous-after 7d: %i ms after the promotion gives %s', async (age, expected) => {
  expect(await decide('--drop-previous-after 7d --force', { age })).toBe(expected);
});

test.each([
  ['--drop-previous', 'drop'],
  ['--drop-previous-after 0', 'unknown-server'],
])('while the Service is missing, %s gives %s', async (flag, expected) => {
  expect(await decide(flag, { servers: ['no-service'] })).toBe(expected);
});
