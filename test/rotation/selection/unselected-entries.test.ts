// Which targets outside the selection hold back a step, and what the run advises.

import { beforeEach, expect, test } from 'vitest';
import { withValue } from '../../../src/common/json.ts';
import { crd, webhooks } from '../../support/objects.ts';
import { makeCa } from '../../support/openssl.ts';
import { addServer, ensure, install, object, RESTART, SERVICE, world } from '../../support/rotation.ts';

beforeEach(async () => {
  await install();
  world.mayList = true;
});

test.each([
  ['trusts only the old CA', 'hook', 'old', false],
  ['already trusts the new CA', 'hook', 'new', true],
  ['has no CA, and so does not work now either', 'hook', 'none', true],
  ['calls another host of the lost certificate', 'other', 'old', false],
  ['calls another host', 'other', 'unrelated', true],
])('after the Secret is recreated, a target that %s (%s, %s) allows a restart: %s', async (...row) => {
  const [, name, trusts, restarts] = row;
  addServer();
  const old = world.values.ca;
  world.objects.delete('tls');
  await ensure();
  const bundle = btoa({ old, new: world.values.ca, unrelated: makeCa().cert, none: '' }[trusts]);
  const target = webhooks('Mutating', 'c', { ...SERVICE, name });
  world.put(withValue(target, ['webhooks', 0, 'clientConfig', 'caBundle'], bundle));
  await ensure(RESTART).catch(String);
  expect('template' in object('server').spec).toBe(restarts);
});

test.each([
  [false, /Run the command again with --validating-name=b added\..*validatingwebhookconfiguration b"\.$/],
  [true, /Add --validating-name=b to the command, and let its ServiceAccount update those targets\./],
])('the advice for a target that is left out, in a pod: %s', async (inPod, advice) => {
  Object.assign(world, { hasServers: true, inPod });
  await expect(world.run('ensure --validating-name a --renew')).rejects.toThrow(advice);
});

test('the advice to delete an unused CRD says what else that deletes', async () => {
  world.put(crd('as.example.com', SERVICE));
  await ensure('--crds as.example.com');
  await expect(ensure('--renew')).rejects.toThrow('Deleting a CRD also deletes all of its custom resources.');
});

test('with --live, a renamed Service gets its certificate at once only if no other target uses the old one', async () => {
  const rename = () => world.put(webhooks('Validating', 'a', { ...SERVICE, name: 'renamed' }));
  world.deployed = new Map(world.objects);
  rename();
  const backup = object('tls');
  await world.run('ensure --validating-name a -f - --live');
  expect(world.values['next.crt']).toBeDefined();

  world.put(backup);
  world.deployed.delete('b');
  await world.run('ensure --validating-name a -f - --live');
  expect([object('tls').data.cert === backup.data.cert, world.values['next.crt']]).toEqual([false, undefined]);
});
