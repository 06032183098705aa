// When --owner becomes the Secret's owner. An owner that cannot be used never fails a run.

import { beforeEach, expect, test } from 'vitest';
import { withValue } from '../../../src/common/json.ts';
import { ALL } from '../../support/model.ts';
import { withAnnotations } from '../../support/objects.ts';
import { denying, deployment, ensure, install, object, putForeignSecret, world } from '../../support/rotation.ts';

const OWNER = '--owner deployment/server';
const OWNERS = ['metadata', 'ownerReferences'];
const ownerUids = () => object('tls').metadata.ownerReferences?.map(({ uid }) => uid);
const startDeletion = () => world.put(withValue(object('server'), ['metadata', 'deletionTimestamp'], '2030-01-01'));
const makeHook = () => world.put(withAnnotations(object('server'), { 'helm.sh/hook': 'pre-install' }));

beforeEach(async () => {
  await install();
  world.put(deployment(1));
});

test('an existing Secret gets the owner with one write, and a second run writes nothing', async () => {
  expect((await ensure(OWNER)).writes).toEqual(['update tls']);
  expect([(await ensure(OWNER)).writes, ownerUids()]).toEqual([[], [object('server').metadata.uid]]);
});

test('a new Secret is created with its owner, so that it needs no permission to update', async () => {
  world.objects.delete('tls');
  await ensure(OWNER, denying(/^update tls/));
  expect(ownerUids()).toEqual([object('server').metadata.uid]);
});

test('the reference to an owner that was recreated is replaced, and other owners stay', async () => {
  const other = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'other', uid: 'other' };
  world.put(withValue(object('tls'), OWNERS, [other, { ...other, name: 'server', uid: 'stale' }]));
  await ensure(OWNER);
  expect(ownerUids()).toEqual(['other', object('server').metadata.uid]);
});

test.each([
  ['does not exist', () => world.objects.delete('server'), undefined],
  ['is being deleted', startDeletion, undefined],
  ['is a hook', makeHook, undefined],
  ['not managed by webhook-certgen', putForeignSecret, undefined],
  ['Denied', () => {}, denying(/^get server/)],
])('no owner is set, and the warning says "%s"', async (reason, setUp, gate) => {
  setUp();
  const { warnings } = await ensure(OWNER, gate);
  expect([ownerUids(), warnings[0]]).toEqual([undefined, expect.stringMatching(`not set as the owner.*${reason}`)]);
});

test.each([
  ['is being deleted', startDeletion, undefined, false],
  ['has become a hook', makeHook, undefined, true],
  ['may no longer be read', () => {}, denying(/^get server/), true],
])('a loop whose owner %s recreates a deleted Secret only if the owner stays', async (...row) => {
  const [, change, gate, recreates] = row;
  const pass = world.loop(`${ALL} ${OWNER}`);
  await pass();
  change();
  world.objects.delete('tls');
  await pass(gate);
  expect(world.objects.has('tls')).toBe(recreates);
});
