import { expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { checkTargets } from '../../../src/rotation/selection/target-check.ts';

const LISTS = {
  'no other target': { targetEntries: [], isComplete: true },
  'another target': { targetEntries: [{ target: { ref: { kind: 'APIService', name: 'other' } } }], isComplete: true },
  nothing: { targetEntries: [], isComplete: false },
};

const failureOf = (code: string) =>
  code === 'webhook' ? new Failure('unavailable', '', '', { webhook: 'guard' }) : new Failure(code, '');

test.each([
  [[], 'no other target', undefined, true, true],
  [[], 'nothing', undefined, true, true],
  [[], 'another target', 'unselected-entries', false, true],
  [['missing'], 'no other target', undefined, true, true],
  [['missing'], 'nothing', 'unverified-name', false, true],
  [['missing'], 'another target', 'unselected-entries', false, true],
  [['missing', 'denied'], 'no other target', 'failed-target', false, true],
  [['rejected'], 'no other target', 'failed-target', false, true],
  [['webhook'], 'no other target', 'failed-target', false, true],
  [['unavailable'], 'no other target', 'failed-target', false, false],
  [['denied', 'conflict'], 'no other target', 'failed-target', false, false],
])(
  'with the failures %j and a list that shows %s, the obstacle is %s. The run proceeds: %s, and past the deadline: %s',
  async (codes, list, obstacle, before, after) => {
    const check = (isPastDeadline: boolean) =>
      checkTargets({ failed: codes.map((code) => ({ failure: failureOf(code) })) }, isPastDeadline, {
        findBrokenEntries: async () => LISTS[list],
      });
    const results = [await check(false), await check(true)];
    expect(results.map((result) => [result.obstacle?.code, result.mayProceed])).toEqual([
      [obstacle, before],
      [obstacle, after],
    ]);
  },
);
