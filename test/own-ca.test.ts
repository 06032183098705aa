// --ca-secret in the commands that work on manifests.

import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import signedFormat from './fixtures/secret-v2.json' with { type: 'json' };
import { annotated, caChain, certificate, issuer, streamOf } from './support/certmanager.ts';
import { fails, succeeds, words } from './support/cli.ts';
import { runInProcess } from './support/in-process.ts';
import { HOOK } from './support/manifests.ts';
import { bundlesOf, decoded, documentsOf, secret, tlsValues } from './support/objects.ts';
import { makeCa, makeServer } from './support/openssl.ts';
import { caSecret, verifyStrictly } from './support/own-ca.ts';
import { podOf } from './support/pod.ts';

const root = makeCa('/CN=Root', undefined, 3650);
const CA = caSecret('app', root);
const QUICK = { privateKey: { algorithm: 'ECDSA' } };
const run = (line: string, objects: object[] = []) => runInProcess(words(line), { input: streamOf(objects) });
const printed = async (line: string, objects?: object[]) => documentsOf((await succeeds(run(line, objects))).stdout);
const ofKind = (objects, kind: string) => objects.filter((object) => object.kind === kind);
const mounting = (name: string, secretName: string) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'app' },
  spec: { volumes: [{ name: 'tls', secret: { secretName } }] },
});

test.each([
  ['create --secret-name tls --host a', []],
  ['ensure --secret-name tls', [HOOK]],
  ['ensure', [issuer(), certificate(QUICK), annotated(HOOK)]],
  ['manifests --image i', [issuer(), certificate(QUICK), annotated(HOOK)]],
])('"%s" neither prints nor logs the key of the CA', async (line, objects) => {
  const { stdout, stderr } = await succeeds(
    run(`${line} -f - -n app --ca-secret ca --log-level trace`, [CA, ...objects]),
    'Secret app/ca is left out of the output',
  );
  for (const text of [CA.data['tls.key'].slice(60, 120), root.key.split('\n')[1]])
    expect(stdout + stderr).not.toContain(text);
  for (const made of ofKind(documentsOf(stdout), 'Secret')) {
    const values = decoded(made);
    expect(verifyStrictly(root.cert, values.cert ?? values['tls.crt'])).toContain('OK');
  }
});

test.each([
  [
    'ensure -f - -n app --secret-name tls --ca-secret typo',
    1,
    /Secret app\/typo is not in the manifests. Pass that Secret with another -f/,
  ],
  ['ensure -f - -n app --secret-name ca --ca-secret app/ca', 2, /cannot hold both/],
  ['manifests --image i --secret-name ca --validating-name v --ca-secret ca', 2, /cannot hold both/],
  ['ensure -f - --secret-name tls --ca-secret a/b/c', 2, /is not NAME or NAMESPACE\/NAME/],
  ['ensure -f - --secret-name tls --ca-secret /ca', 2, /is not NAME or NAMESPACE\/NAME/],
  [
    'manifests --image i --secret-name tls --validating-name v --ca-secret ca --hook helm --host a',
    2,
    /Add --schedule/,
  ],
] as const)('"%s" exits with %i', (line, code, message) => fails(run(line, [CA, HOOK]), code, message));

test.each([
  ['ca', 'app', 'tls-certgen'],
  ['pki/ca', 'pki', 'tls-certgen.app'],
])('the printed account may get %s, and a CronJob renews', async (flag, namespace, name) => {
  const objects = await printed(`manifests --image i -n app --secret-name tls --validating-name v --ca-secret ${flag}`);
  const role = ofKind(objects, 'Role').find(({ metadata }) => metadata.namespace === namespace);
  expect([role.metadata.name, role.rules.at(-1)]).toEqual([
    name,
    { apiGroups: [''], resources: ['secrets'], resourceNames: ['ca'], verbs: ['get'] },
  ]);
  expect(podOf(ofKind(objects, 'CronJob')[0]).containers[0].args).toContain(`--ca-secret=${flag}`);
});

test('"status" shows the other CAs of ca.crt, and warns before the CA expires', async () => {
  const ending = makeCa('/CN=Ending', undefined, 80);
  const objects = await printed('ensure -f - -n app --secret-name tls --ca-secret ca', [
    caSecret('app', ending, [root]),
    HOOK,
  ]);
  const { code, stdout } = await run('status -f - -n app --secret-name tls -o json', objects);
  expect([code, JSON.parse(stdout).secret.cas.map(({ role }) => role)]).toEqual([0, ['live', 'listed']]);
  expect(stdout).toContain('The CA in Secret app/ca expires');
});

describe('cert-manager Certificates', () => {
  const signedBy = (issuerRef: object) => [certificate({ ...QUICK, issuerRef }), annotated(HOOK)];
  const MUTUAL = [
    issuer(),
    ...caChain(),
    ...signedBy({ name: 'root' }),
    certificate({ ...QUICK, issuerRef: { name: 'root' }, secretName: 'peer', dnsNames: ['peer'] }, 'peer'),
    mounting('one', 'tls'),
    mounting('two', 'peer'),
  ];

  test.each([
    ['a shared CA', MUTUAL, true],
    ['an issuer that is not in the manifests', signedBy({ name: 'corporate', kind: 'ClusterIssuer' }), false],
    ['a Vault issuer', [issuer('vault', { vault: {} }), ...signedBy({ name: 'vault' })], false],
  ])('with %s are refused with the name of the flag, and signed with it', async (_name, objects, hasClientAuth) => {
    await fails(run('ensure -f -', objects), 1, '--ca-secret');
    const output = await printed('ensure -f - --ca-secret ca', [CA, ...objects]);
    expect(bundlesOf(ofKind(output, HOOK.kind)[0])).toEqual([root.cert, root.cert]);
    for (const { 'tls.crt': cert } of ofKind(output, 'Secret').map(decoded)) {
      expect(verifyStrictly(root.cert, cert)).toContain('OK');
      expect(new X509Certificate(cert).keyUsage.includes('1.3.6.1.5.5.7.3.2')).toBe(hasClientAuth);
    }
    const cronJobs = ofKind(await printed('manifests --image i -f - --ca-secret pki/ca', objects), 'CronJob');
    expect(cronJobs).toHaveLength(ofKind(output, 'Secret').length);
  });

  test('from an ACME issuer stay refused, because their clients expect a public CA', () =>
    fails(
      run('ensure -f - --ca-secret ca', [CA, issuer('acme', { acme: {} }), ...signedBy({ name: 'acme' })]),
      1,
      'the type acme',
    ));

  test('from a ca Issuer whose Secret no Certificate creates need no flag', async () => {
    const target = annotated(HOOK, 'app/ca', 'cert-manager.io/inject-ca-from-secret');
    const objects = [
      issuer('own', { ca: { secretName: 'ca' } }),
      certificate({ ...QUICK, issuerRef: { name: 'own' } }),
      target,
    ];
    const output = await printed('ensure -f -', [CA, ...objects]);
    expect([ofKind(output, 'Secret').length, bundlesOf(ofKind(output, HOOK.kind)[0])[0]]).toEqual([1, root.cert]);
    const [cronJob] = ofKind(await printed('manifests --image i -f -', objects), 'CronJob');
    expect(podOf(cronJob).containers[0].args).toEqual(expect.arrayContaining(['--ca-secret=app/ca', '--validity=90d']));
    await fails(run('manifests --image i -f - --ca-secret none', objects), 1, 'Make that issuer selfSigned');
  });

  test("in two namespaces get Jobs that look for the CA's Secret in their own namespace", async () => {
    const objects = [
      issuer(),
      certificate(),
      annotated(HOOK),
      issuer('self', undefined, 'other'),
      certificate({}, 'metrics', 'other'),
    ];
    const roles = ofKind(await printed('manifests --image i -f - --ca-secret ca', objects), 'Role');
    expect(roles.map(({ metadata, rules }) => `${metadata.namespace}/${rules.at(-1).resourceNames}`)).toEqual([
      'app/ca',
      'other/ca',
    ]);
  });
});

describe('a Secret from "kubectl create secret tls"', () => {
  const selfSigned = makeServer(undefined, ['hook.app.svc']);
  const leaf = makeServer(root, ['hook.app.svc']);
  const brought = (identity) => secret('app', tlsValues(identity), { type: 'kubernetes.io/tls' });
  const STOCK = ['create --host hook.app.svc', 'patch'].map((line) => `${line} -f - -n app --secret-name tls`);

  test.each([
    ['is self-signed', selfSigned, selfSigned.cert],
    ['ends in its root', { ...leaf, cert: leaf.cert + root.cert }, root.cert],
  ])('that %s is injected, and stays unchanged', async (_name, identity, expected) => {
    let objects = [brought(identity), HOOK];
    for (const line of STOCK) objects = await printed(line, objects);
    expect([objects[0], bundlesOf(objects[1])[0]]).toEqual([brought(identity), expected]);
  });

  test.each([
    ['has no root', leaf],
    ['ends in an unrelated root', { ...leaf, cert: leaf.cert + makeCa().cert }],
  ])('that %s needs ca.crt', async (_name, identity) => {
    for (const line of STOCK) await fails(run(line, [brought(identity), HOOK]), 1, 'under the key "ca.crt"');
  });
});

test('a Secret of format 2 is read without a write, and its staged certificate is promoted', async () => {
  const flags = '-f - -n app --secret-name tls';
  const [kept] = await printed(`create --host hook.app.svc ${flags}`, [signedFormat]);
  expect(kept).toEqual(signedFormat);
  const [promoted] = await printed(`patch --promote ${flags}`, [signedFormat, HOOK]);
  expect(decoded(promoted).cert).toBe(decoded(signedFormat)['next.crt']);
  await fails(run(`create --renew ${flags}`, [promoted]), 1, '--ca-secret=pki/ca');
});
