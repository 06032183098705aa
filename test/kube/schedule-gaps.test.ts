import { expect, test } from 'vitest';
import { DAY, MINUTE } from '../../src/common/time.ts';
import { longestGapsBetweenRuns } from '../../src/kube/schedule-gaps.ts';
import { commandOf } from '../support/cli.ts';

const HOUR = 60 * MINUTE;

test.each<[string, number, number]>([
  ['@daily', 1, DAY],
  ['@daily', 2, 2 * DAY],
  ['@monthly', 1, 31 * DAY],
  ['@yearly', 1, 366 * DAY],
  ['@every 90m', 2, 3 * HOUR],
  ['* * * * *', 1, MINUTE],
  ['*/25 * * * *', 1, 25 * MINUTE],
  ['30/10 * * * *', 1, 40 * MINUTE],
  ['0 9-17 * * MON-fri', 1, 64 * HOUR],
  ['0 9-17 ? * mon-fri', 2, 65 * HOUR],
  // Either day will do, unless one is a star.
  ['0 0 1 * sun', 1, 7 * DAY],
  ['0 0 31 * *', 1, 61 * DAY],
  ['* * * 1 *', 1, 335 * DAY + MINUTE],
  ['0 0 30 2 *', 1, Number.POSITIVE_INFINITY],
])('with %s, %i runs can take %i ms', (schedule, runs, wait) => {
  expect(longestGapsBetweenRuns(schedule, [runs])).toEqual([wait]);
});

test.each([
  '60 * * * *',
  '* 24 * * *',
  '* * 0 * *',
  '* * * 13 *',
  '* * * * 7',
  '5-1 * * * *',
  '*/0 * * * *',
  '* * * *',
])('%j is no schedule', (schedule) => {
  expect(() => commandOf(['manifests', '--schedule', schedule])).toThrow('not a cron schedule');
});
