// What a write sends. How the API server answers is for test/e2e.

import { expect, test } from 'vitest';
import { createApiStore } from '../../../src/backends/cluster/api-store.ts';
import { SILENT } from '../../support/model.ts';

const before = {
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
  metadata: { name: 'v1.example.com', uid: 'uid-1', resourceVersion: '7' },
  spec: { caBundle: 'old' },
};
const after = { ...before, spec: { caBundle: 'new' } };

/** Returns the body of the first request that `write` sends. The request gets no answer. */
async function bodyOf(write) {
  const bodies = [];
  const send = async ({ body }) => {
    bodies.push(JSON.parse(Buffer.concat(body).toString()));
    throw new Error('Not sent.');
  };
  const clock = { now: Date.now, signal: new AbortController().signal };
  await expect(write(createApiStore({ send }, { log: SILENT, clock }, 0))).rejects.toThrow('Not sent.');
  return bodies[0];
}

test('a JSON patch carries the resourceVersion, so that it cannot overwrite a concurrent edit', async () => {
  expect(await bodyOf((store) => store.update(before, after, { jsonPatch: true }))).toEqual([
    { op: 'replace', path: '/metadata/resourceVersion', value: '7' },
    { op: 'add', path: '/spec', value: { caBundle: 'new' } },
  ]);
});

test('a deletion applies only to the version of the object that was read', async () => {
  const { preconditions } = await bodyOf((store) => store.delete(before));
  expect(preconditions).toEqual({ uid: 'uid-1', resourceVersion: '7' });
});
