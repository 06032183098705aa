// What --adopt checks before it takes over a Secret.

import { beforeEach, describe, expect, test } from 'vitest';
import { DAY } from '../../../src/common/time.ts';
import { stillManages } from '../../../src/rotation/issuing/adoption.ts';
import { parseSecret } from '../../../src/secret/state.ts';
import { certificate } from '../../support/certmanager.ts';
import { ALL, HOST, TARGETS } from '../../support/model.ts';
import { secret, withAnnotations } from '../../support/objects.ts';
import { foreignValues, makeCa } from '../../support/openssl.ts';
import { denying, ensure, install, object, optionalSteps, timeOut, trusting, world } from '../../support/rotation.ts';

const annotations = { 'cert-manager.io/certificate-name': 'serving' };
let values: Record<string, string>;

beforeEach(async () => {
  await install();
  values = foreignValues([HOST]);
  Object.assign(world, { now: Date.now(), hasServers: true });
});

describe('a Secret with another copy of its certificate', () => {
  test.each([
    ['tls-combined.pem', () => values['tls.key'] + values['tls.crt']],
    ['keystore.p12', () => 'x'],
    ['truststore.jks', () => 'x'],
    ['server.crt', () => values['tls.crt']],
  ])('in %s is not adopted, and nothing is written', async (name, content) => {
    world.put(secret('app', { ...values, [name]: content(), unrelated: makeCa().cert }));
    world.onWrite = (written) => expect.unreachable(written);
    await expect(ensure('--adopt')).rejects.toThrow(new RegExp(`was not adopted.* in "${name}"\\. `));
  });

  test('is adopted if a flag names that copy', async () => {
    world.put(secret('app', { ...values, 'server.crt': values['tls.crt'] }));
    await ensure('--adopt --renew --cert-name tls.crt,server.crt');
    expect([values['tls.crt'], world.values['tls.crt']].map((cert) => cert === world.values['server.crt'])).toEqual([
      false,
      true,
    ]);
  });

  test('keeps renewing if it was adopted before', async () => {
    world.put(secret('app', values));
    await ensure('--adopt');
    world.damage({ 'keystore.p12': 'x' });
    const { warnings } = await ensure('--adopt --renew');
    expect([world.values['tls.crt'] === values['tls.crt'], warnings[0]]).toEqual([
      false,
      expect.stringContaining('"keystore.p12"'),
    ]);
  });
});

describe('a Secret from cert-manager', () => {
  const owner = { apiVersion: 'cert-manager.io/v1', kind: 'Certificate', name: 'serving', uid: '1' };
  const other = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'server', uid: '2' };
  beforeEach(() => {
    world.put(secret('app', values, { metadata: { annotations, ownerReferences: [owner, other] } }));
    world.put(certificate());
  });

  test('is only injected while its Certificate exists, and the run says what to delete', async () => {
    const before = object('tls');
    const deletion = 'kubectl delete certificates.cert-manager.io serving --namespace=app --cascade=orphan';
    await expect(ensure('--adopt --renew', timeOut)).rejects.toThrow(deletion);
    expect([object('tls'), trusting(values['tls.crt'])]).toEqual([before, TARGETS]);
  });

  test('is adopted by the same run once the Certificate is deleted, and loses that owner', async () => {
    await ensure('--adopt --renew', (step) => step.startsWith('sleep') && world.objects.delete('serving'));
    expect(world.values['tls.crt']).not.toBe(values['tls.crt']);
    expect(object('tls').metadata.ownerReferences).toEqual([other]);
  });

  test('that an earlier run has staged a certificate in is not promoted while the Certificate exists', async () => {
    world.objects.delete('serving');
    await ensure('--adopt --renew --promote=false');
    world.put(certificate());
    await expect(ensure('--adopt', timeOut)).rejects.toThrow('cert-manager still manages it');
    expect(world.values['tls.crt']).toBe(values['tls.crt']);
  });

  test('is adopted with a warning if RBAC hides the Certificate', async () => {
    const { warnings } = await ensure('--adopt', denying(/^get serving/));
    expect(warnings[0]).toMatch('Could not check whether Certificate app/serving still exists');
  });

  test('is not kept waiting for a permission on the Certificate', async () => {
    expect(await optionalSteps(`ensure ${ALL} --adopt`, denying(/^get serving/))).toContain('get serving');
  });

  test('is adopted if its Certificate now writes to another Secret', async () => {
    world.put(certificate({ secretName: 'other' }));
    await ensure('--adopt --renew');
    expect(world.values['tls.crt']).not.toBe(values['tls.crt']);
  });

  test('gives a dry run only a warning while its Certificate exists', async () => {
    expect((await ensure('--adopt --dry-run')).warnings[0]).toMatch('cert-manager still manages it');
  });

  test('is adopted in manifests, which have no cluster to ask', async () => {
    world.hasServers = false;
    expect((await ensure('--adopt -f -')).writes).toContain('update tls');
  });

  test('that an earlier release adopted too soon is not renewed while the Certificate exists', async () => {
    world.objects.delete('serving');
    await ensure('--adopt');
    world.put(certificate());
    await expect(ensure('--adopt --renew', timeOut)).rejects.toThrow('cert-manager still manages it');
    expect(world.values).toEqual(values);
  });

  test('is only injected without --adopt, and its Certificate is not read', async () => {
    expect((await ensure()).steps).toEqual(['get a', 'get b', 'get tls', 'update a', 'update b']);
  });

  test('costs no request for the Certificate once it is adopted', async () => {
    world.objects.delete('serving');
    await ensure('--adopt');
    expect((await ensure('--adopt')).steps).toEqual(['get a', 'get b', 'get tls']);
  });
});

test.each([
  ['tls', 82.5 * DAY - 1, undefined, true],
  ['tls', 82.5 * DAY, undefined, false],
  ['tls', 85 * DAY, '2030-03-02T00:00:00Z', false],
  ['tls', 85 * DAY, '2030-03-31T00:00:00Z', true],
  ['tls', 85 * DAY, '2030-03-27T00:00:00Z', false],
  ['other', 0, undefined, false],
])(
  'a Certificate for the Secret %s, %i ms into 90 days, with the renewal time %s, counts: %s',
  (secretName, age, renewalTime, counts) => {
    const state = parseSecret(withAnnotations(object('tls'), annotations));
    const now = Date.parse('2030-01-01T00:00:00Z') + age;
    expect(stillManages({ ...certificate({ secretName }), status: { renewalTime } }, state, now)).toBe(counts);
  },
);

test('a Secret that cert-manager did not write is adopted with no request for a Certificate', async () => {
  world.put(secret('app', values));
  const { steps } = await ensure('--adopt');
  expect(steps.filter((step) => step.startsWith('get'))).toEqual(['get a', 'get b', 'get tls']);
});
