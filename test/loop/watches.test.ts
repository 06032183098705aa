import { expect, test } from 'vitest';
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

/** Returns the pause after each watch. A watch lasts for the given time, or cannot be opened if that is undefined. */
async function pausesAfter(lifetimes: (number | undefined)[]): Promise<number[]> {
  let now = 0;
  const pauses: number[] = [];
  const send = async ({ stream }) => {
    const lifetime = lifetimes[pauses.length];
    if (lifetime !== undefined) stream.onOpen();
    now += lifetime ?? 0;
    throw new Error('The connection was reset.');
  };
  await new Promise<void>((resolve) => {
    const sleep = async (time: number) => {
      now += time;
      if (pauses.push(time) < lifetimes.length) return;
      watches.follow([]);
      resolve();
    };
    const clock = { now: () => now, sleep };
    const watches = new Watches({ connect: async () => ({ send }), onEvent() {}, onGap() {}, clock, log: SILENT });
    watches.follow([SECRET]);
  });
  return pauses;
}

test.each([
  [Array(7).fill(undefined), [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]],
  [
    [undefined, undefined, 999, undefined],
    [1000, 2000, 3001, 8000],
  ],
  [
    [undefined, undefined, 1000, undefined],
    [1000, 2000, 0, 1000],
  ],
])('watches that last for %j ms are followed by the pauses %j', async (lifetimes, expected) => {
  expect(await pausesAfter(lifetimes)).toEqual(expected);
});
