// A run restores a wiped bundle before it writes to the Secret.

import { beforeEach, expect, test } from 'vitest';
import { otherWriterOf } from '../../../src/rotation/injection/repair.ts';
import { ALL, HOST, justBefore } from '../../support/model.ts';
import { webhooks } from '../../support/objects.ts';
import { makeCa } from '../../support/openssl.ts';
import {
  blockedByWebhook,
  denying,
  ensure,
  install,
  object,
  renew,
  SERVICE,
  withBundle,
  world,
} from '../../support/rotation.ts';

beforeEach(install);

const wipe = () => world.put(withBundle('a', ''));

test.each([
  [`ensure ${ALL} --renew`, ['update a', 'update tls', 'update a', 'update b', 'update tls']],
  [`ensure ${ALL} --label a=b`, ['update a', 'update tls']],
  [`patch ${ALL} --drop-previous`, ['update a', 'update tls', 'update a', 'update b']],
  [`patch ${ALL} --drop-previous-after 0`, ['update a', 'update tls', 'update a', 'update b']],
  [`ensure ${ALL}`, ['update a']],
  [`patch ${ALL}`, ['update a']],
])('"%s" writes %j', async (line, writes) => {
  await renew();
  wipe();
  expect((await world.run(line)).writes).toEqual(writes);
  expect([world.bundle('a'), world.bundle('b')]).toEqual([world.values.ca, world.values.ca]);
});

test('a conflict makes the run read the target again before it writes to the Secret', async () => {
  wipe();
  const { writes } = await ensure('--label a=b', justBefore(/^update a/, wipe));
  expect(writes).toEqual(['update a', 'update a', 'update tls']);
});

test('a target that may not be repaired is tried once, and does not stop the write to the Secret', async () => {
  wipe();
  await expect(ensure('--label a=b', denying(/^update a/))).rejects.toThrow(/^Denied/);
  expect(object('tls').metadata.labels).toEqual({ a: 'b' });
});

test('a bundle that holds a private key is never injected', async () => {
  wipe();
  world.damage({ ca: world.values.ca + world.values.key });
  await expect(ensure()).rejects.toThrow('has a private key in its CA bundle');
  expect(world.bundle('a')).toBe('');
});

test('a wrong CA in the Secret is replaced, and is not injected first', async () => {
  wipe();
  world.damage({ ca: makeCa().cert });
  expect((await ensure()).writes).toEqual(['update tls', 'update a', 'update b']);
});

test('the CA of a Secret that has lost its certificate is injected first, because servers still have that one', async () => {
  wipe();
  world.damage({ cert: '' });
  expect((await ensure()).writes.slice(0, 2)).toEqual(['update a', 'update tls']);
});

test.each(['--renew', '--label a=b'])('create %s leaves a broken webhook to the patch that follows', async (flag) => {
  const { warnings } = await world.run(`create --host ${HOST} ${flag}`, blockedByWebhook(/^update tls/));
  expect(warnings).toEqual([expect.stringContaining('The webhook failed.')]);
});

test('a Secret that keeps another type than --secret-type causes no write in ensure', async () => {
  await ensure('--secret-type kubernetes.io/tls');
  expect(await ensure('--secret-type kubernetes.io/tls')).toMatchObject({
    writes: [],
    warnings: [expect.stringContaining('The type of a Secret is immutable')],
  });
});

const owning = (manager: string, webhook: string, field: string) => ({
  manager,
  fieldsV1: { 'f:webhooks': { [`k:{"name":"${webhook}"}`]: { 'f:clientConfig': { [`f:${field}`]: {} } } } },
});

test.each([
  [[owning('kubectl', 'a', 'service'), owning('argocd-controller', 'a', 'caBundle')], 'argocd-controller'],
  [[owning('kubectl-replace', 'a', 'service')], undefined],
  [[owning('cainjector', 'b', 'caBundle')], undefined],
  [[owning('kube-webhook-certgen', 'a', 'caBundle')], undefined],
])('the other writer in %j is %s', (managedFields, manager) => {
  const entry = { name: 'a', path: ['webhooks', 0, 'clientConfig'] };
  expect(otherWriterOf({ metadata: { managedFields } }, entry)).toBe(manager);
});

test('a field manager is not blamed for the wipe of an entry that it does not write', async () => {
  const target = webhooks('Validating', 'a', SERVICE, 2);
  world.put(target);
  const pass = world.loop(ALL);
  await pass();
  let text = '';
  for (let count = 0; count < 3; count++) {
    const {
      metadata,
      webhooks: [, intact],
    } = world.objects.get('a');
    const managedFields = [owning('innocent', intact.name, 'caBundle')];
    world.put({ ...target, metadata: { ...metadata, managedFields }, webhooks: [target.webhooks[0], intact] });
    ({ text } = await pass());
  }
  expect(text).toContain('Another writer keeps overwriting');
});
