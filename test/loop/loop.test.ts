// When the loop starts its steps, on a clock that only the loop's own sleeps move.

import { expect, test } from 'vitest';
import { Loop } from '../../src/loop/loop.ts';

/** Returns the start time of each step. `step` gets the loop and a function that lets time pass. */
async function startTimes(count: number, step: (loop: Loop, pass: (time: number) => void) => number | undefined) {
  let now = 0;
  const stop = new AbortController();
  const clock = {
    now: () => now,
    async sleep(time: number, signal: AbortSignal) {
      if (!signal.aborted) now += time;
    },
  };
  const loop = new Loop({ intervalMs: 30_000, timeoutMs: 10_000, clock, signal: stop.signal });
  const times: number[] = [];
  await loop.run(async () => {
    if (times.push(now) === count) stop.abort();
    return step(loop, (time) => (now += time));
  });
  return times;
}

test.each([
  ['takes 1 s', 1000, undefined, [0, 30_000, 60_000]],
  ['takes longer than the interval', 40_000, undefined, [0, 40_000, 80_000]],
  ['asks for a pause of 5 s', 1000, 5000, [0, 6000, 12_000]],
  ['asks for a pause that is longer than the interval', 1000, Number.POSITIVE_INFINITY, [0, 30_000, 60_000]],
])('a step that %s', async (_name, duration, pause, expected) => {
  expect(await startTimes(3, (_loop, pass) => pass(duration) && pause)).toEqual(expected);
});

test.each([
  ['a wake-up during every step', (loop: Loop) => void loop.wake()],
  ['a step that always asks for no pause', () => -1],
])('%s starts three steps at once, and then one a second', async (_name, step) => {
  expect(await startTimes(6, step)).toEqual([0, 0, 0, 1000, 2000, 3000]);
});

test('after a quiet time, a wake-up is immediate again', async () => {
  let count = 0;
  expect(await startTimes(7, (loop) => void (++count !== 5 && loop.wake()))).toEqual([
    0, 0, 0, 1000, 2000, 32_000, 32_000,
  ]);
});

test.each([
  [70_000, false],
  [70_001, true],
])('a step with a timeout of 10 s that has taken %i ms is stuck: %s', async (duration, expected) => {
  let isStuck: boolean | undefined;
  await startTimes(1, (loop, pass) => {
    pass(duration);
    isStuck = loop.isStuck;
    return undefined;
  });
  expect(isStuck).toBe(expected);
});

test('a loop that sleeps for a day is not stuck', async () => {
  let now = 0;
  const stop = new AbortController();
  const seen: boolean[] = [];
  async function sleep(time: number) {
    for (const step of [time, 60_000, 1]) {
      now += step;
      seen.push(loop.isStuck);
    }
    stop.abort();
  }
  const loop = new Loop({
    intervalMs: 86_400_000,
    timeoutMs: 1,
    clock: { now: () => now, sleep },
    signal: stop.signal,
  });
  await loop.run(async () => undefined);
  expect(seen).toEqual([false, false, true]);
});
