// Which targets and entries the flags select.

import { X509Certificate } from 'node:crypto';
import { beforeEach, expect, test } from 'vitest';
import { fieldAt } from '../../src/common/json.ts';
import { deployedEntryFor, isInCrdGroups, withServiceNamespace } from '../../src/targets/selection.ts';
import { justBefore, signedByAny, World } from '../support/model.ts';
import { bundlesOf, decoded, webhooks } from '../support/objects.ts';

let world: World;
const bundles = (name: string): string[] => bundlesOf(world.objects.get(name));

/** One entry for each Service, given as NAME or NAME.NAMESPACE. */
function configure(name: string, ...services: string[]): void {
  const configuration = webhooks('Validating', name, { name: '', namespace: '' }, services.length);
  for (const [index, service] of services.entries()) {
    const [serviceName, namespace = 'app'] = service.split('.');
    configuration.webhooks[index].clientConfig = { service: { name: serviceName, namespace } };
  }
  world.put(configuration);
}

beforeEach(() => {
  world = new World();
  configure('mixed', 'one', 'two', 'one.elsewhere');
});

test('--service alone finds the entries that call the Service in this namespace, and their host', async () => {
  world.mayList = true;
  configure('single', 'one');
  const { writes, warnings } = await world.run('ensure --service one');
  const { ca, cert } = world.values;
  expect({ writes, warnings }).toEqual({ writes: ['create tls', 'update mixed', 'update single'], warnings: [] });
  expect(bundles('mixed')).toEqual([ca, '', '']);
  expect(new X509Certificate(cert).subjectAltName).toBe('DNS:one.app.svc');
});

test.each(['', '--validating-name mixed'])('with "%s" it waits until an entry calls the Service', async (flags) => {
  world.mayList = true;
  const arrival = justBefore(/^sleep/, () => configure('mixed', 'one', 'late'));
  await world.run(`ensure --service late ${flags}`, arrival);
  expect(bundles('mixed')).toEqual(['', world.values.ca]);
});

test('it warns of one Service that nothing calls, and of a named target that calls none', async () => {
  const { warnings } = await world.run('ensure --service one,tow --validating-name mixed,a');
  expect(warnings).toEqual([expect.stringContaining('app/tow'), expect.stringContaining(' a calls none')]);
});

test('with target flags it leaves the other entries and their failurePolicy alone', async () => {
  const [, ...others] = fieldAt(world.objects.get('mixed'), 'webhooks') as object[];
  await world.run('ensure --service one --validating-name mixed --patch-failure-policy Ignore');
  expect(fieldAt(world.objects.get('mixed'), 'webhooks')).toEqual([
    expect.objectContaining({ failurePolicy: 'Ignore' }),
    ...others,
  ]);
});

test('two Secrets on one configuration share nothing, also when one renews and drops', async () => {
  world.mayList = true;
  const one = 'ensure --validating-name mixed --service one';
  const two = 'ensure --validating-name mixed --service two --secret-name second';
  for (const line of [one, two, `${one} --renew`, `${one} --drop-previous`])
    expect((await world.run(line)).warnings).toEqual([]);
  expect(bundles('mixed')).toEqual([world.values.ca, decoded(world.objects.get('second') as never).ca, '']);
  const record = fieldAt(world.objects.get('mixed'), 'metadata', 'annotations', 'webhook-certgen/shared');
  expect(JSON.parse(record as string)).toEqual([{ revoked: [expect.any(String)] }]);
  expect((await world.run(two)).writes).toEqual([]);
});

test.each([
  ['--service one', true],
  ['--service one --validating-name mixed', true],
  ['--service one --validating-name mixed', false],
])(
  '"%s" (list: %s) does not promote past an entry of the same object, and prints flags that do',
  async (flags, mayList) => {
    world.mayList = mayList;
    await world.run('ensure --service one,two --validating-name mixed');
    const { cert } = world.values;
    const refusal = await world.run(`ensure ${flags} --renew`).catch((error: Error) => error.message);
    expect(world.values.cert).toBe(cert);

    const [, added] = /Run the command again with (.*) added/.exec(String(refusal)) ?? [];
    await world.run(`ensure ${flags} ${added}`);
    expect(world.values.cert).not.toBe(cert);
    expect(bundles('mixed').map((bundle) => signedByAny(bundle, world.values.cert))).toEqual([true, true, false]);
  },
);

test.each([
  ['CustomResourceDefinition', 'as.example.com', true],
  ['CustomResourceDefinition', 'as.sub.example.com', false],
  ['APIService', 'v1.example.com', false],
])('the %s %s belongs to --crd-api-groups=example.com: %s', (kind, name, expected) => {
  expect(isInCrdGroups({ kind, name }, ['example.com'])).toBe(expected);
});

test.each([
  [{ name: 'b', host: 'one' }, 'b'],
  [{ name: 'renamed', host: 'two' }, 'b'],
  [{ name: 'added', host: 'three' }, undefined],
])('with --live, the entry %j of a manifest continues the deployed entry %s', (entry, expected) => {
  const deployedEntries = [
    { name: 'a', host: 'one' },
    { name: 'b', host: 'two' },
  ];
  expect(deployedEntryFor({ deployedEntries }, entry)?.name).toBe(expected);
});

test.each([
  [{ service: { name: 'hook' } }, { service: { name: 'hook', namespace: 'app', port: 443 } }],
  [{ service: { name: 'hook', port: 9443 } }, { service: { name: 'hook', namespace: 'app', port: 9443 } }],
  [{ url: 'https://example.com' }, { url: 'https://example.com' }],
])('a conversion in --crds with %j is written as %j', (given, written) => {
  expect(withServiceNamespace({ webhook: { clientConfig: given } }, 'app')).toEqual({
    webhook: { clientConfig: written },
  });
});
