import { expect, test } from 'vitest';
import { DenialCache } from '../../src/backends/denial-cache.ts';
import { Failure } from '../../src/common/failure.ts';
import { HOUR } from '../../src/common/time.ts';
import { listAll } from '../../src/kube/store.ts';

const listIn = (namespace?: string) => (store) => listAll(store, ['Secret'], { namespace });
const get = (optional: boolean) => (store) => store.get({ kind: 'Namespace', name: 'a' }, { optional });

test.each([
  ['a list in a namespace', listIn('a'), 'denied', HOUR - 1, 1],
  ['a list in a namespace', listIn('a'), 'denied', HOUR, 2],
  ['a list in a namespace', listIn('a'), 'unavailable', 0, 2],
  ['a list of the whole cluster', listIn(), 'denied', 0, 2],
  ['an optional get', get(true), 'denied', HOUR - 1, 1],
  ['a required get', get(false), 'denied', 0, 2],
] as const)('%s (%#) that fails twice', async (_name, read, code, pause, expectedRequests) => {
  let [now, requests] = [0, 0];
  const fail = async () => {
    requests++;
    throw new Failure(code, 'Failed.');
  };
  const store = {
    get: fail,
    async *list() {
      yield await fail();
    },
  };
  const cache = new DenialCache(() => now);
  await expect(read(cache.wrap(store))).rejects.toMatchObject({ code });
  now += pause;
  await expect(read(cache.wrap(store))).rejects.toMatchObject({ code });
  expect(requests).toBe(expectedRequests);
});
