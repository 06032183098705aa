// Whether, and with which key names, a Secret comes back after it was deleted or emptied.

import { beforeEach, expect, test } from 'vitest';
import { ALL, HOST, TARGETS } from '../../support/model.ts';
import { secret, webhooks } from '../../support/objects.ts';
import { install, putForeignSecret, SERVICE, world } from '../../support/rotation.ts';

beforeEach(install);

const deleteSecret = () => world.objects.delete('tls');
const empty =
  (values = {}) =>
  () =>
    world.put(secret('app', values));
const deleteEverything = () =>
  deleteSecret() && TARGETS.map((name) => world.put(webhooks('Validating', name, SERVICE)));

test.each([
  [`ensure ${ALL}`, deleteSecret, 'ca ca.crt cert tls.crt key tls.key'],
  [`ensure ${ALL}`, empty(), 'ca ca.crt cert tls.crt key tls.key'],
  [`ensure ${ALL}`, empty({ 'tls.crt': '', 'tls.key': '' }), 'ca ca.crt tls.crt tls.key'],
  [`ensure ${ALL} --secret-type kubernetes.io/tls`, deleteSecret, 'ca.crt tls.crt tls.key'],
  [`ensure ${ALL} --cert-name c --key-name k`, deleteSecret, 'ca ca.crt c k'],
  [`ensure ${ALL}`, deleteEverything, 'ca cert key'],
  [`create --host ${HOST}`, deleteSecret, 'ca cert key'],
])('"%s" (%$) writes the keys that the pods may read', async (line, lose, keys) => {
  lose();
  await world.run(line);
  expect(Object.keys(world.values).sort()).toEqual(keys.split(' ').sort());
});

test.each([
  ['deleted', deleteSecret],
  ['emptied', empty()],
])(
  "a loop waits until another tool's Secret that was %s is back, unless it may adopt the Secret",
  async (_name, lose) => {
    putForeignSecret();
    const [pass, adoptingPass] = [world.loop(ALL), world.loop(`${ALL} --adopt`)];
    await pass();
    await adoptingPass((step) => step === 'update tls' && Promise.reject(new Error('Killed.'))).catch(String);
    lose();
    for (const _pass of [1, 2]) expect(await pass()).toMatchObject({ writes: [], codes: ['pass-failed'] });
    putForeignSecret();
    expect((await pass()).codes).toEqual([]);
    lose();
    expect((await adoptingPass()).codes).toEqual([]);
  },
);
