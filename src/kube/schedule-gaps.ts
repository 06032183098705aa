// Computes how much time can pass between the runs of a CronJob.

import { Cron } from 'croner';
import { DAY, MINUTE, parseDuration, SECOND } from '../common/time.ts';
import { EVERY_PREFIX, expandSchedule } from './schedule.ts';

/** This many days cover four years, and so include every length of a month. */
const MAX_SIMULATED_DAYS = 1500;

/**
 * Returns, for each count, the longest time that can pass until the schedule has run that many times. The time is
 * infinite if those runs never happen. Daylight saving time is ignored.
 */
export function longestGapsBetweenRuns(schedule: string, counts: number[]): number[] {
  if (schedule.startsWith(EVERY_PREFIX)) {
    const interval = Math.max(SECOND, parseDuration(schedule.slice(EVERY_PREFIX.length)) ?? 0);
    return counts.map((runs) => runs * interval);
  }
  const times = runTimes(schedule);
  return counts.map((runs) => {
    if (times.length <= runs) return Number.POSITIVE_INFINITY;
    return times.reduce((longest, time, index) => Math.max(longest, (times[index + runs] ?? time) - time), 0);
  });
}

function runTimes(schedule: string): number[] {
  const [minutes = '', hours, ...date] = expandSchedule(schedule) ?? [];
  if ([minutes, hours, ...date].includes('')) return [];
  const firstRunTimes = (pattern: string, count: number): number[] =>
    new Cron(pattern, { utcOffset: 0 }).nextRuns(count, new Date(-1)).map(Number);
  // Times of day and dates are computed separately. Otherwise a schedule that runs every minute would take millions of
  // steps.
  const timesOfDay = firstRunTimes(`${minutes} ${hours} * * *`, DAY / MINUTE).filter((time) => time < DAY);
  return firstRunTimes(`0 0 ${date.join(' ')}`, MAX_SIMULATED_DAYS).flatMap((day) =>
    timesOfDay.map((time) => day + time),
  );
}
