// The decision to promote, as a table over the time, the flags and what the list of targets shows.

import { beforeEach, expect, test } from 'vitest';
import { runModeOf } from '../../../src/backends/workspace.ts';
import { Failure } from '../../../src/common/failure.ts';
import { DAY, MINUTE } from '../../../src/common/time.ts';
import { planPromotion } from '../../../src/rotation/promotion/plan.ts';
import { parseSecret } from '../../../src/secret/state.ts';
import { targetEntriesOf, targetOf } from '../../../src/targets/selection.ts';
import { commandOf, words } from '../../support/cli.ts';
import { ALL } from '../../support/model.ts';
import { install, object, stage, world } from '../../support/rotation.ts';

beforeEach(install);

interface Situation {
  flags?: string;
  /** The flags with which the certificate is staged, on day 60. */
  stagedWith?: string;
  /** The time since the staging. */
  age?: number;
  isRequested?: boolean;
  wasStagedDuringRun?: boolean;
  hasEntries?: boolean;
  hasUnselected?: boolean;
  mayList?: boolean;
  /** The failure code of a second named target. */
  failedTarget?: string;
}

/** Returns the plan's step, followed by the code of any obstacle. */
async function decide(situation: Situation): Promise<string> {
  const { flags = '', stagedWith, age = 0, hasEntries = true, hasUnselected, mayList = true, failedTarget } = situation;
  world.now += 60 * DAY;
  await stage(stagedWith);
  await world.run(`patch ${ALL}`);
  const [a, b] = ['a', 'b'].map((name) => targetOf({ kind: object(name).kind, name }, object(name)));
  const failed = failedTarget ? [{ ref: b.ref, failure: new Failure(failedTarget, 'Failed.') }] : [];
  const { options } = commandOf(words(`patch --validating-name a ${flags}`));
  const selected = { targets: hasEntries ? [a] : [], failed, uncalledServices: [] };
  const plan = await planPromotion(
    { ...runModeOf(options), options, clock: { now: () => world.now + age, authoritative: true } },
    { secret: parseSecret(object('tls')), selected, revoked: new Set(), isRequested: true, ...situation },
    {
      findBrokenEntries: async () => ({
        targetEntries: targetEntriesOf(hasUnselected ? [b] : []),
        isComplete: mayList,
      }),
    },
  );
  return `${plan.step} ${(plan.obstacle ?? plan.check?.obstacle)?.code ?? ''}`.trim();
}

test.each<[Situation, string]>([
  [{}, 'promote'],
  [{ mayList: false }, 'promote'],
  [{ isRequested: false }, 'defer'],
  [{ wasStagedDuringRun: true }, 'promote'],
  [{ wasStagedDuringRun: true, flags: '-f -' }, 'defer'],
  [{ stagedWith: '--validity 24h5m', age: DAY }, 'promote'],
  [{ stagedWith: '--validity 24h5m', age: DAY + 1 }, 'defer'],
  [{ stagedWith: '--client-auth', age: 5 * MINUTE - 2001 }, 'not-due'],
  [{ stagedWith: '--client-auth', age: 5 * MINUTE - 2000 }, 'promote'],
  [{ hasUnselected: true, age: 22.5 * DAY - 1 }, 'wait unselected-entries'],
  [{ hasUnselected: true, age: 22.5 * DAY }, 'promote unselected-entries'],
  [{ failedTarget: 'missing' }, 'promote'],
  [{ failedTarget: 'missing', mayList: false }, 'wait unverified-name'],
  [{ failedTarget: 'denied' }, 'wait'],
  [{ failedTarget: 'denied', age: 22.5 * DAY }, 'promote failed-target'],
  [{ hasEntries: false }, 'wait no-entries'],
  [{ hasEntries: false, age: 29 * DAY }, 'wait no-entries'],
])('%j gives "%s"', async (situation, expected) => {
  expect(await decide(situation)).toBe(expected);
});
