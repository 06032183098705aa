import { describe, expect, test } from 'vitest';
import { CrdCache } from '../../src/backends/crd-cache.ts';
import { withValues } from '../../src/common/json.ts';
import { listAll } from '../../src/kube/store.ts';
import { crd, withAnnotations } from '../support/objects.ts';

const kind = 'CustomResourceDefinition';
const version = (uid: string, resourceVersion: string) => ({ kind, metadata: { name: 'a', uid, resourceVersion } });

describe.each([
  ['get', (store) => store.get({ kind, name: 'a' })],
  ['list', async (store) => (await listAll(store, [kind]))[0]],
])('a second %s', (verb, read) => {
  test.each([
    ['is unchanged', version('1', '1'), 1],
    ['has changed', version('1', '2'), 2],
    ['has been recreated', version('2', '1'), 2],
    ['has been deleted', undefined, verb === 'get' ? 2 : 1],
  ])('of a CRD that %s returns the current object', async (_case, later, expectedDownloads) => {
    let current = version('1', '1');
    let downloads = 0;
    const serve = (options) => {
      if (!options?.metadataOnly) downloads++;
      return current;
    };
    const store = new CrdCache().wrap({
      get: async (_ref, options) => serve(options),
      async *list(_kind, options) {
        if (serve(options)) yield current;
      },
    });

    await read(store);
    current = later;
    expect((await read(store))?.metadata).toEqual(later && expect.objectContaining(later.metadata));
    expect(downloads).toBe(expectedDownloads);
  });
});

describe('an update of a summary', () => {
  const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
  const whole = withAnnotations(crd('as.example.com', { name: 'hook', namespace: 'app' }), {
    [LAST_APPLIED]: '{}',
    old: '1',
  });
  const changes = [
    [['spec', 'conversion', 'webhook', 'clientConfig', 'caBundle'], 'Y2E='],
    [['metadata', 'annotations', 'old'], undefined],
    [['metadata', 'annotations', 'new'], '2'],
  ];

  async function update(changeMeanwhile: object = {}) {
    let [current, written] = [whole, undefined];
    const store = new CrdCache().wrap({
      async *list() {
        yield current;
      },
      update: async (_before, after) => {
        written = after;
        return after;
      },
    });
    const [summary] = await listAll(store, [kind]);
    expect(JSON.stringify(summary)).not.toMatch(/openAPIV3Schema|last-applied/);
    current = { ...whole, metadata: { ...whole.metadata, ...changeMeanwhile } };
    await store.update(summary, withValues(summary, changes));
    return written;
  }

  test('writes the whole CRD, and needs no permission to get it', async () => {
    expect(await update()).toEqual(withValues(whole, changes));
  });

  test('conflicts if the CRD has changed', () =>
    expect(update({ resourceVersion: '2' })).rejects.toMatchObject({ code: 'conflict' }));
});
