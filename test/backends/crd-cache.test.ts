import { describe, expect, test } from 'vitest';
import { CrdCache } from '../../src/backends/crd-cache.ts';
import { listAll } from '../../src/kube/store.ts';

const kind = 'CustomResourceDefinition';
const version = (uid: string, resourceVersion: string) => ({ kind, metadata: { name: 'a', uid, resourceVersion } });

describe.each([
  ['get', (store) => store.get({ kind, name: 'a' })],
  ['list', async (store) => (await listAll(store, [kind]))[0]],
])('a second %s', (_verb, read) => {
  test.each([
    ['is unchanged', version('1', '1'), 1],
    ['has changed', version('1', '2'), 2],
    ['has been recreated', version('2', '1'), 2],
    ['has been deleted', undefined, 2],
  ])('of a CRD that %s returns the current object', async (_case, later, expectedDownloads) => {
    let current = version('1', '1');
    let downloads = 0;
    const serve = (options) => {
      if (!options?.metadataOnly) downloads++;
      return current;
    };
    const store = new CrdCache(() => true).wrap({
      get: async (_ref, options) => serve(options),
      async *list(_kind, options) {
        if (serve(options)) yield current;
      },
    });

    await read(store);
    current = later;
    expect(await read(store)).toEqual(later);
    expect(downloads).toBe(expectedDownloads);
  });
});
