// The warnings about calls that will fail, and about CAs that stay in the entries.

import { beforeEach, expect, test } from 'vitest';
import { ALL, HOST } from '../../support/model.ts';
import { webhooks } from '../../support/objects.ts';
import { ensure, install, putForeignSecret, SERVICE, world } from '../../support/rotation.ts';

beforeEach(install);

test.each([
  ['no certificate', { 'tls.crt': '' }, []],
  ['no private key', { 'tls.key': '' }, []],
  ['a broken private key', { 'tls.key': 'x' }, [expect.stringContaining('Calls will fail.')]],
])("patch with another tool's Secret that has %s gives the warnings that apply", async (_name, changes, warnings) => {
  putForeignSecret(changes);
  world.put(webhooks('Validating', 'c', SERVICE));
  expect((await world.run('patch --validating-name c')).warnings).toEqual(warnings);
});

test.each([
  [1, /^Kept 1 other CA in 2 caBundles\..* need it\..* drop the other CA with: .*--drop-previous$/],
  [2, /^Kept 2 other CAs in 2 caBundles\..* need them\..* drop the other CAs with: .*--drop-previous$/],
])('after %i deletions of the Secret, one warning names the command that drops the old CAs', async (count, text) => {
  for (let deletion = 0; deletion < count; deletion++) await ensure().then(() => world.objects.delete('tls'));
  expect((await ensure()).warnings).toEqual([expect.stringMatching(text)]);
});

test.each([
  ['a', 'These calls will fail unless the server uses another Secret. Add that host'],
  ['c', 'These calls will fail. Add that host'],
])('the target %s calls a host that neither certificate covers: "%s"', async (name, text) => {
  world.put(webhooks('Validating', 'c', SERVICE));
  world.objects.delete('tls');
  for (const flag of ['', '--renew']) await world.run(`create --host typo ${flag}`);
  const { warnings } = await world.run(`patch --validating-name ${name}`);
  expect(warnings.at(-1)).toMatch(`calls ${HOST}, which the certificate in Secret app/tls does not cover. ${text}`);
});

test('a placeholder from a template gets a warning, and is not put into the certificate', async () => {
  world.put(webhooks('Validating', 'c', { ...SERVICE, name: '{{ name }}' }));
  expect(await world.run(`ensure ${ALL},c`)).toMatchObject({
    writes: ['update c'],
    warnings: [expect.stringContaining('which is not a valid host name')],
  });
});
