import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { SYSTEM_CLOCK } from '../../src/loop/loop.ts';
import { planWatches, Watches } from '../../src/loop/watches.ts';
import { SILENT } from '../support/model.ts';

const crds = (count: number) =>
  Array.from({ length: count }, (_, index) => ({ kind: 'CustomResourceDefinition', name: `c${index}` }));
const SECRET = { kind: 'Secret', name: 'tls', namespace: 'app' };
const ALL_CRDS = { kind: 'CustomResourceDefinition', name: '' };

test.each([
  ['eight objects of a kind, each named twice', [...crds(8), ...crds(8)], crds(8)],
  ['nine objects of a kind', crds(9), [ALL_CRDS]],
  ['an API group', [...crds(1), ALL_CRDS], [ALL_CRDS]],
])('the watches for %s', (_name, refs, expected) => {
  expect(planWatches([SECRET, ...refs])).toEqual([SECRET, ...expected]);
});

/**
 * Runs one watch after another. A number is a watch that the API server ends after that time, a pair is one that fails
 * after that time, and an error is one that cannot be opened. TIMED_OUT takes a minute to fail.
 */
async function runWatches(outcomes: (number | [number, Error] | Error)[]) {
  let now = 0;
  let index = -1;
  const pauses = outcomes.map(() => 0);
  const gaps: number[] = [];
  const logged: string[] = [];
  const send = async ({ stream }) => {
    const outcome = outcomes[index];
    if (outcome === TIMED_OUT) now += 60_000;
    if (outcome instanceof Error) throw outcome;
    const [lifetime, error] = [outcome].flat();
    stream.onOpen();
    now += lifetime;
    if (error) throw error;
    return { status: 200 };
  };
  await new Promise<void>((resolve) => {
    const watches = new Watches({
      async connect() {
        if (++index < outcomes.length) return { send };
        watches.follow([]);
        resolve();
        throw RESET;
      },
      onEvent() {},
      onGap: () => gaps.push(index),
      clock: {
        now: () => now,
        async sleep(time, stop) {
          if (!stop.aborted) pauses[index] = time;
        },
      },
      log: { ...SILENT, info: (message) => logged.push(message) },
    });
    watches.follow([SECRET]);
  });
  return { pauses, gaps, logged };
}

const RESET = new Failure('unavailable', 'The connection was reset.');
const TIMED_OUT = new Failure('unavailable', 'The server did not respond in time.');
const DENIED = new Failure('denied', 'Denied.');

test.each([
  ['never open', Array(7).fill(RESET), [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]],
  ['time out before they open', [TIMED_OUT, TIMED_OUT], [1000, 2000]],
  ['work for less than a second', [RESET, RESET, [999, RESET], RESET], [1000, 2000, 4000, 8000]],
  ['work for a second', [RESET, RESET, [1000, RESET], RESET], [1000, 2000, 0, 1000]],
])('the pauses between watches that %s', async (_name, outcomes, expected) => {
  expect((await runWatches(outcomes)).pauses).toEqual(expected);
});

test.each([
  ['lasts for half a minute', 30_000, [0]],
  ['is ended early', 29_999, [0, 1]],
  ['fails', [60_000, RESET], [0, 1]],
])('the first watch wakes the loop, and so does the one after a watch that %s', async (_name, first, gaps) => {
  expect((await runWatches([first, 60_000, 60_000])).gaps).toEqual(gaps);
});

test.each([
  ['is denied twice', [DENIED, DENIED], 1],
  ['fails five times', Array(5).fill(RESET), 0],
  ['keeps failing', Array(6).fill(RESET), 1],
  ['keeps failing with an error that may quote a token', Array(8).fill(new Error('Bearer abc')), 0],
])('how often the log says that a watch which %s is not working', async (_name, outcomes, count) => {
  const message = expect.stringContaining('noticed only at the next --interval');
  expect((await runWatches(outcomes)).logged).toEqual(Array(count).fill(message));
});

test('a new selection stops only the watches that it no longer needs, and starts only the missing ones', async () => {
  const signals: AbortSignal[] = [];
  const logged: string[] = [];
  async function connect(signal: AbortSignal) {
    signals.push(signal);
    await once(signal, 'abort');
    throw DENIED;
  }
  const log = { debug: (message) => logged.push(message), info: (message) => logged.push(message) };
  const watches = new Watches({ connect, onEvent() {}, onGap() {}, clock: SYSTEM_CLOCK, log });
  const [first, second] = crds(2);
  watches.follow([SECRET, first]);
  watches.follow([SECRET, second]);
  await nextTurn();
  expect([signals.map(({ aborted }) => aborted), logged]).toEqual([[false, true, false], []]);
  watches.follow([]);
});
