import { expect, test } from 'vitest';
import { createLog, type Log } from '../../src/common/log.ts';
import { HOUR } from '../../src/common/time.ts';
import { createPassLog } from '../../src/loop/pass-log.ts';

/** Runs one pass at each time. Returns the times of the passes that wrote something. */
function timesWritten(times: number[], pass: (log: Log, time: number) => void): number[] {
  const written: number[] = [];
  let now = 0;
  const log = createPassLog(createLog({ level: 'info', json: true, dryRun: false, write: () => written.push(now) }));
  for (now of times) {
    log.startPass(now);
    pass(log, now);
  }
  return written;
}

test.each(['info', 'warn', 'error'] as const)('a recurring %s is written at first, and then hourly', (level) => {
  const times = [0, 1, HOUR - 1, HOUR, HOUR + 1, 2 * HOUR];
  expect(timesWritten(times, (log) => log[level]('a'))).toEqual([0, HOUR, 2 * HOUR]);
});

test('a warning that went away is written again when it returns', () => {
  expect(timesWritten([0, 1, 2, 3], (log, time) => time !== 1 && log.warn('a'))).toEqual([0, 2]);
});

test('every change is written, and an unchanged object never is', () => {
  const patchTwice = (log: Log) => [1, 2].map(() => log.changed('a', 'patch', 'a'));
  expect(timesWritten([0, 1], patchTwice)).toEqual([0, 0, 1, 1]);
  expect(timesWritten([0, 1], (log) => log.unchanged('a', 'a'))).toEqual([]);
});

test('a warning is written once in a pass, although the pass makes a change in between', () => {
  const warnTwice = (log: Log) => {
    log.warn('a');
    log.changed('a', 'patch', 'a');
    log.warn('a');
  };
  expect(timesWritten([0], warnTwice)).toHaveLength(2);
});
