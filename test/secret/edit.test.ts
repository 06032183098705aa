// What a write leaves in a Secret besides its certificates.

import { beforeEach, expect, test } from 'vitest';
import { withValue } from '../../src/common/json.ts';
import { secret } from '../support/objects.ts';
import { ensure, install, object, putForeignSecret, world } from '../support/rotation.ts';

beforeEach(install);

test('the blank keys of a staged pair, which -f prints, cause no write', async () => {
  world.damage({ 'next.crt': '', 'next.key': '' });
  expect((await ensure()).writes).toEqual([]);
});

test('a placeholder that gets its first certificate has only the annotation with its keys', async () => {
  world.put(secret('app', {}));
  await ensure();
  expect(Object.keys(object('tls').metadata.annotations)).toEqual(['webhook-certgen/layout']);
});

test.each([
  ['cert-manager.io/v1', 'Certificate', false],
  ['cert-manager.io/v1', 'Issuer', true],
  ['networking.internal.knative.dev/v1alpha1', 'Certificate', true],
])('after an adoption, an owner of %s and the kind %s stays: %s', async (apiVersion, kind, stays) => {
  putForeignSecret();
  const owners = [{ apiVersion, kind, name: 'serving', uid: '1' }];
  world.put(withValue(object('tls'), ['metadata', 'ownerReferences'], owners));
  await ensure('--adopt');
  expect(object('tls').metadata.ownerReferences).toEqual(stays ? owners : undefined);
});
