// Writing the CA bundle to the targets.

import { beforeEach, expect, test } from 'vitest';
import { withValue } from '../../../src/common/json.ts';
import { ALL, HOST } from '../../support/model.ts';
import { apiService, webhooks, withAnnotations } from '../../support/objects.ts';
import { makeCa, pemBlocks } from '../../support/openssl.ts';
import { ensure, firstCert, install, object, SERVICE, stage, withBundle, world } from '../../support/rotation.ts';

beforeEach(install);

test('a run goes on, with a warning, if an entry has too many CAs to keep', async () => {
  world.now = Date.now();
  world.objects.delete('tls');
  world.put(withBundle('a', Array.from({ length: 17 }, () => makeCa().cert).join('')));
  const { warnings } = await world.run('ensure --validating-name a');
  expect([pemBlocks(world.bundle('a')).length, warnings[0]]).toEqual([
    17,
    expect.stringContaining('removes the oldest CA.'),
  ]);
});

test('a run fails if an admission policy changes the bundle that it sent', async () => {
  const before = world.objects.get('a');
  await world.run(`create --host ${HOST} --renew`);
  world.admit = (object) => (object.metadata.name === 'a' ? before : object);
  await expect(world.run(`patch ${ALL} --promote`)).rejects.toThrow(
    'Its caBundle or its webhook-certgen/shared annotation was changed',
  );
  expect(world.values.cert).toBe(firstCert);
});

test('a run leaves alone a failure policy that no flag names', async () => {
  world.put(withValue(webhooks('Validating', 'a', SERVICE), ['webhooks', 0, 'failurePolicy'], 'Ignore'));
  await world.run(`patch ${ALL}`);
  expect(world.objects.get('a')).toMatchObject({ webhooks: [{ failurePolicy: 'Ignore' }] });
});

test('a run warns of a host that only the staged certificate covers, with the command that promotes', async () => {
  world.objects.delete('tls');
  await world.run('create --host typo');
  await world.run(`create --host ${HOST}`);
  const { warnings } = await world.run(`patch ${ALL}`);
  expect(warnings.at(-1)).toMatch(/Promote it with: webhook-certgen patch .* --promote$/);
});

test.each([
  ['', false],
  ['--patch-mode=update', false],
  ['--patch-mode=patch', true],
])(
  'with "%s", a target is written with the verb patch, which is all that some charts grant: %s',
  async (flag, usesPatch) => {
    await stage();
    const seen: unknown[] = [];
    await world.run(`patch ${ALL} ${flag}`, (step, options) => step === 'update a' && seen.push(options?.jsonPatch));
    expect(seen).toEqual([usesPatch]);
  },
);

test('a target that works is not given a CA that did not sign the certificate', async () => {
  const before = object('a');
  world.damage({ ca: makeCa().cert });
  await expect(world.run('patch --validating-name a')).rejects.toThrow('has the wrong CA in "ca"');
  expect(object('a')).toBe(before);
});

test("the Secret's bundle is injected byte for byte", async () => {
  world.damage({ ca: `# The CA of the webhook\n${world.values.ca}` });
  await world.run(`patch ${ALL}`);
  expect(world.bundle('a')).toBe(world.values.ca);
});

test.each([
  ['cert-manager.io/inject-ca-from', 'app/serving', 'so cert-manager also writes'],
  ['service.beta.openshift.io/inject-cabundle', 'true', "so OpenShift's service CA operator also writes"],
  ['service.beta.openshift.io/inject-cabundle', 'false', undefined],
  ['cert-manager.io/inject-ca-from', ' ', undefined],
])('a target with the annotation %s: "%s" gets the warning "%s"', async (key, value, warning) => {
  world.put(withAnnotations(object('a'), { [key]: value }));
  expect((await ensure()).warnings).toEqual(warning ? [expect.stringContaining(warning)] : []);
});

test.each([
  ['Ignore', [expect.stringContaining('changes from Fail to Ignore')]],
  ['Fail', []],
])('--patch-failure-policy=%s is logged, and gives the warnings %j', async (policy, warnings) => {
  await stage();
  const result = await world.run(`patch --validating-name a --patch-failure-policy=${policy} --promote`);
  expect([result.warnings, world.said]).toEqual([warnings, expect.stringContaining(`failure policy: ${policy}`)]);
  expect(world.said).not.toMatch('This removes');
});

test('an APIService loses insecureSkipTLSVerify, and gets no failure policy', async () => {
  world.put(apiService('v1.example.com', SERVICE));
  await world.run('patch --apiservice-name v1.example.com --patch-failure-policy=Fail');
  const { insecureSkipTLSVerify, ...rest } = apiService('v1.example.com', SERVICE).spec;
  expect(object('v1.example.com').spec).toEqual({ ...rest, caBundle: btoa(world.values.ca) });
  expect([Object.keys(object('v1.example.com')), world.said]).toEqual([
    ['apiVersion', 'kind', 'metadata', 'spec'],
    expect.not.stringContaining('failure policy'),
  ]);
});

test("without --live, a vendor's sample CA in a manifest is replaced", async () => {
  world.now = Date.now();
  world.objects.delete('tls');
  world.put(withBundle('a', makeCa().cert));
  await ensure('-f -');
  expect(world.bundle('a')).toBe(world.values.ca);
});
