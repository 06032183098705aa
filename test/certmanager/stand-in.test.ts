// Certificates in, Secrets or Jobs out. openssl judges the certificates, and kubectl the stream.

import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { annotated, caChain, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { bundlesOf, crd, decoded, documentsOf, secret, webhooks, withAnnotations } from '../support/objects.ts';
import { openssl, verifies } from '../support/openssl.ts';
import { podOf } from '../support/pod.ts';
import { readByKubectl } from '../support/streams.ts';
import { lacking } from '../support/tools.ts';

const SERVICE = { name: 'hook', namespace: 'app' };
const BARE = webhooks('Validating', 'v', SERVICE);
const HOOK = annotated(BARE);
const QUICK = { privateKey: { algorithm: 'ECDSA' } };

const run = (line: string, input: object[] | string) =>
  cli(words(`${line} -f -`), { input: typeof input === 'string' ? input : streamOf(input) });
const printed = async (line: string, input: object[] | string) =>
  documentsOf((await succeeds(run(line, input))).stdout);
const ofKind = (objects, kind: string) => objects.filter((object) => object.kind === kind);
const jobArgs = async (flags: string, input: object[]) =>
  ofKind(await printed(`manifests --image i ${flags}`, input), 'Job').map((job) =>
    podOf(job).containers[0].args.join(' '),
  );

function traitsOf(values: Record<string, string>): string {
  const leaf = new X509Certificate(values['tls.crt']);
  const text = openssl(['x509', '-noout', '-text'], values['tls.crt']);
  const days = Math.floor((Date.parse(leaf.validTo) - Date.parse(leaf.validFrom)) / 86_400_000);
  const usages = text.includes('TLS Web Client') ? 'both' : 'server';
  return [/BEGIN (.*?)-/.exec(values['tls.key'])?.[1], /\((\d+) bit/.exec(text)?.[1], usages, days].join(', ');
}

describe('ensure -f', () => {
  test.each([
    [{}, '', 'RSA PRIVATE KEY, 2048, server, 36500'],
    [{ privateKey: { encoding: 'PKCS8' }, duration: '1h' }, '', 'PRIVATE KEY, 2048, server, 36500'],
    [
      { privateKey: { algorithm: 'ECDSA', size: 384 }, usages: ['client auth'] },
      '',
      'EC PRIVATE KEY, 384, both, 36500',
    ],
    [
      { privateKey: { algorithm: 'Ed25519' }, renewBefore: '9000h' },
      '--key-type ecdsa-p256 --validity 9d',
      'EC PRIVATE KEY, 256, server, 9',
    ],
    [QUICK, '--key-encoding pkcs8', 'PRIVATE KEY, 256, server, 36500'],
  ])('makes of %j and "%s": %s', async (spec, flags, traits) => {
    const [made, hook, ...rest] = await printed(`ensure ${flags}`, [issuer(), certificate(spec), HOOK]);
    const values = decoded(made);
    expect([made.type, Object.keys(values), rest]).toEqual(['kubernetes.io/tls', ['ca.crt', 'tls.crt', 'tls.key'], []]);
    expect([traitsOf(values), hook.metadata]).toEqual([traits, { name: 'v' }]);
    expect(verifies(bundlesOf(hook)[0], values['tls.crt'], 'hook.app.svc')).toBe(true);
  });

  test('leaves a target its other annotations, and gives no CA to one that tells the injector false', async () => {
    const declines = withAnnotations(webhooks('Mutating', 'm', SERVICE), {
      'cert-manager.io/inject-apiserver-ca': 'false',
    });
    const input = [issuer(), certificate(QUICK), withAnnotations(HOOK, { note: 'stays' }), declines];
    const { stdout, said } = await succeeds(run('ensure', input));
    const [, hook, other] = documentsOf(stdout);
    expect([hook.metadata.annotations, bundlesOf(other)]).toEqual([{ note: 'stays' }, ['']]);
    expect(said).not.toContain('writes its caBundle too');
  });

  test('takes labels, annotations and addresses, and says that the duration is void', async () => {
    const secretTemplate = {
      labels: { a: '' },
      annotations: { b: 'c,d=e\n', 'cert-manager.io/allow-direct-injection': 'true' },
    };
    const spec = {
      ...QUICK,
      secretTemplate,
      ipAddresses: ['10.0.0.1'],
      duration: '48h',
      subject: { organizations: ['x'] },
    };
    const { stdout, said } = await succeeds(run('ensure', [issuer(), certificate(spec)]));
    const [made] = documentsOf(stdout);
    expect(made.metadata).toMatchObject({ labels: { a: '' }, annotations: { b: 'c,d=e\n' } });
    expect(verifies(decoded(made)['ca.crt'], decoded(made)['tls.crt'], '10.0.0.1')).toBe(true);
    expect([stdout.includes('cert-manager'), said.includes('100 years, not 2d')]).toEqual([false, true]);
  });

  const unplaced = (object) => ({ ...object, metadata: { ...object.metadata, namespace: undefined } });
  const old = (object, apiVersion: string) => ({ ...object, apiVersion });
  const leafOf = (name: string) => certificate({ ...QUICK, issuerRef: { name } });
  test.each<[string, object[]]>([
    [
      'a ClusterIssuer',
      [
        { ...unplaced(issuer()), kind: 'ClusterIssuer' },
        certificate({ ...QUICK, issuerRef: { name: 'self', kind: 'ClusterIssuer' } }),
        HOOK,
      ],
    ],
    [
      'an annotation that names the CA, two levels up',
      [issuer(), ...caChain(), ...caChain('middle', 'root'), leafOf('middle'), annotated(BARE, 'app/root')],
    ],
    [
      "an annotation that names the CA's Secret",
      [issuer(), ...caChain(), leafOf('root'), annotated(BARE, 'app/root', 'cert-manager.io/inject-ca-from-secret')],
    ],
    [
      'a serving certificate that says isCA',
      [issuer(), certificate({ ...QUICK, isCA: true, keystores: { jks: { create: false } } }), HOOK],
    ],
    ['no namespace, as a chart renders it', [unplaced(issuer()), unplaced(certificate(QUICK)), HOOK]],
    ['a namespace on the Certificate alone', [unplaced(issuer()), certificate(QUICK), HOOK]],
    [
      'the oldest API',
      [
        old(issuer(), 'certmanager.k8s.io/v1alpha1'),
        old(certificate({ keyAlgorithm: 'ecdsa' }), 'certmanager.k8s.io/v1alpha1'),
        annotated(BARE, undefined, 'certmanager.k8s.io/inject-ca-from'),
      ],
    ],
    [
      'a blank Secret to be filled',
      [
        secret('app', { 'tls.crt': '', 'tls.key': '' }, { type: 'kubernetes.io/tls' }),
        issuer(),
        certificate(QUICK),
        HOOK,
      ],
    ],
  ])('reads %s', async (_name, input) => {
    const { stdout } = await succeeds(run('ensure', input));
    const [made, hook, ...rest] = documentsOf(stdout);
    expect([made.metadata.namespace, rest, /cert-?manager/.test(stdout)]).toEqual(['app', [], false]);
    expect(verifies(bundlesOf(hook)[0], decoded(made)['tls.crt'], 'hook.app.svc')).toBe(true);
  });

  test('gives each entry to the leaf for its host, where the annotation names their CA', async () => {
    const second = certificate(
      { ...QUICK, issuerRef: { name: 'root' }, secretName: 'second', dnsNames: ['second.app.svc'] },
      'second',
    );
    const [hook] = webhooks('Validating', 'v', { ...SERVICE, name: 'second' }).webhooks;
    const both = annotated(
      { ...BARE, webhooks: [...BARE.webhooks, { ...hook, name: 'second.example.com' }] },
      'app/root',
    );
    const [one, other, target] = await printed('ensure', [issuer(), ...caChain(), leafOf('root'), second, both]);
    expect(bundlesOf(target)).toEqual([one, other].map((made) => decoded(made)['ca.crt']));
  });

  test('an annotated CRD with no conversion is no target, whatever it names', async () => {
    const plain = crd('as.example.com');
    const [definition] = await printed('ensure', [
      annotated(plain, '$(NAMESPACE)/$(NAME)'),
      issuer(),
      certificate(QUICK),
    ]);
    expect(definition).toEqual(plain);
  });

  test('warns of a Role that may create Certificates, and of no other', async () => {
    const role = (name: string, verbs: string[]) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name },
      rules: [{ apiGroups: ['cert-manager.io'], resources: ['certificates'], verbs }],
    });
    const { warnings } = await succeeds(
      run('manifests --image i', [role('a', ['get']), role('b', ['*']), issuer(), certificate(), HOOK]),
    );
    expect(warnings).toEqual([expect.stringMatching(/^ClusterRole b may create Certificates/)]);
  });

  test('leaves all other text as it was written', async () => {
    const odd =
      '# mine\napiVersion: batch/v1\nkind: Job\nmetadata: {name: odd}   # here\nspec: {args: [kubectl, apply, -f, -]}\n';
    const { stdout } = await succeeds(
      run('ensure', `${odd}---\n${streamOf([issuer(), certificate(QUICK)])}---\n${odd}`),
    );
    expect(stdout.startsWith(`${odd}---\n${odd}---\napiVersion: v1\nkind: Secret\n`)).toBe(true);
  });

  const map = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
  const list = (...items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });
  const ORDERS = [
    [issuer(), certificate(QUICK), map('a'), map('b')],
    [map('a'), issuer(), map('b'), certificate(QUICK)],
  ];
  test.skipIf(lacking('kubectl')).each([
    ['a List', (items) => stringify(list(...items))],
    ['a List in JSON', (items) => JSON.stringify(list(...items), null, 2)],
    ['a List with aliases', (items) => `${stringify(list(...items))}metadata: { a: &a b, c: *a }\n`],
    ['JSON objects', (items) => items.map((item) => JSON.stringify(item)).join('\n')],
    ['CRLF', (items) => streamOf(items).replaceAll('\n', '\r\n')],
  ])('takes them out of %s', async (_name, format) => {
    for (const items of ORDERS) {
      const objects = await readByKubectl((await succeeds(run('ensure', format(items)))).stdout);
      expect(objects.map(({ metadata }) => metadata.name)).toEqual(['a', 'b', 'tls']);
    }
  });
});

describe('what cannot be honoured', () => {
  const mounting = (volume: object) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'd' },
    spec: { template: { spec: { volumes: [volume] } } },
  });
  const under = (name: string, spec = {}, own = 'serving') =>
    certificate({ issuerRef: { name }, secretName: own, ...spec }, own);
  test.each<[string, object[], string]>([
    ['an ACME issuer', [issuer('acme', { acme: {} }), under('acme')], 'Issuer app/acme is acme, not selfSigned'],
    ['an issuer that is elsewhere', [under('absent')], 'Issuer app/absent is not in the manifests'],
    [
      'an external issuer',
      [certificate({ issuerRef: { name: 'a', kind: 'Pca', group: 'aws.example' } })],
      'Pca a of aws.example',
    ],
    [
      "a CA of the user's",
      [issuer('mine', { ca: { secretName: 'corporate' } }), under('mine')],
      'which no CA Certificate here makes',
    ],
    [
      'a CA under Vault',
      [issuer('vault', { vault: {} }), ...caChain('root', 'vault'), under('root')],
      'it needs Certificate app/root, and its Issuer app/vault is vault',
    ],
    ['issuers in a circle', [...caChain('a', 'b'), ...caChain('b', 'a'), under('a')], 'in a circle'],
    ['a keystore', [certificate({ keystores: { pkcs12: { create: true } } })], 'a pkcs12 keystore'],
    ['another format', [certificate({ additionalOutputFormats: [{ type: 'DER' }] })], 'additionalOutputFormats'],
    ['a URI', [certificate({ uris: ['spiffe://a/b'] })], 'it has uris'],
    ['no host', [certificate({ dnsNames: undefined, commonName: 'a' })], 'it has no host'],
    ["kustomize's variables", [certificate({ dnsNames: ['$(SERVICE_NAME).app.svc'] })], 'is no DNS name'],
    ['another usage', [certificate({ usages: ['code signing'] })], '"code signing"'],
    ['a key that is not made', [certificate({ privateKey: { size: 8192 } })], 'rsa-8192'],
    ['a host that is no list', [certificate({ dnsNames: 'a' })], 'spec.dnsNames is not a list of texts'],
    ['a duration that is a number', [certificate({ duration: 90 })], 'spec.duration is not a duration'],
    [
      'a label that is a number',
      [certificate({ secretTemplate: { labels: { a: 1 } } })],
      'labels is not a map of texts',
    ],
    ['a bad name for the Secret', [certificate({ secretName: 'A B' })], 'is not a Kubernetes name'],
    ['no Secret', [certificate({ secretName: undefined })], 'it has no spec.secretName'],
    ['two for one Secret', [certificate(), certificate({}, 'other')], 'Certificate app/other is for the same Secret'],
    [
      'a mounted CA',
      [...caChain(), under('root'), mounting({ secret: { secretName: 'root' } })],
      'Deployment app/d mounts its Secret',
    ],
    [
      'leaves that trust each other',
      [...caChain(), under('root'), under('root', { usages: ['client auth'] }, 'client')],
      'must trust each other',
    ],
    ['an annotation that names nothing', [certificate(), annotated(BARE, 'app/typo')], 'names "app/typo"'],
    [
      "the cluster's CA",
      [certificate(), annotated(BARE, 'true', 'cert-manager.io/inject-apiserver-ca')],
      "the cluster's own CA",
    ],
    ['cert-manager itself', [certificate(), crd('certificates.cert-manager.io')], 'part of cert-manager itself'],
    [
      "trust-manager's Bundle",
      [certificate(), { apiVersion: 'trust.cert-manager.io/v1alpha1', kind: 'Bundle', metadata: { name: 'b' } }],
      'Bundle b cannot',
    ],
    ['the CSI driver', [certificate(), mounting({ csi: { driver: 'csi.cert-manager.io' } })], 'CSI driver'],
  ])('%s', async (_name, objects, reason) => {
    const { stdout } = await fails(run('ensure', [issuer(), ...objects]), 1, reason);
    expect(stdout).toBe('');
  });

  test.each(['ensure', 'status', 'manifests --image i'])(
    '%s names every such Certificate, with what to do',
    async (line) => {
      const input = [
        issuer(),
        certificate(),
        under('absent', {}, 'a'),
        under('self', { uris: ['x'] }, 'b'),
        under('self', { secretName: '_' }, 'c'),
      ];
      const { logs, stdout } = await fails(run(line, input), 1, '3 objects cannot be honoured');
      const named = logs
        .slice(0, -1)
        .map(({ msg }) => /^Certificate app\/(\w) cannot be honoured, because .*\. [A-Z].*\.$/.exec(msg)?.[1]);
      expect([named, stdout]).toEqual([['a', 'b', 'c'], '']);
    },
  );

  test.each([
    ['ensure', [HOOK], 'have no Certificate'],
    ['manifests --image i', [HOOK], 'have no Certificate'],
    ['create --host a', [], '--secret-name is required'],
    ['patch', [], '--secret-name is required'],
    ...['--host a', '--validating-name v', '--service hook', '--cert-name a', '--label a=b'].map(
      (flag): [string, object[], string] => [`ensure ${flag}`, [], 'is for one Secret'],
    ),
  ])('"%s" is a usage error', (line, input, message) =>
    fails(run(line, input.length > 0 ? input : [issuer(), certificate()]), 2, message),
  );
});

describe('manifests -f', () => {
  const COMMON = '--namespace=app --secret-name=tls';
  test.each([
    [{}, '', '--renew-before=33y --validity=100y'],
    [{}, '--schedule @daily', '--validity=90d'],
    [{ duration: '8760h0m0s', renewBefore: '360h' }, '--schedule @daily', '--renew-before=15d --validity=365d'],
    [{ duration: '100h', renewBeforePercentage: 25 }, '--schedule @daily', '--renew-before=25h --validity=4d4h'],
    [{ duration: '100h', renewBefore: '200h' }, '--schedule @daily --validity 30d', '--validity=30d'],
  ])('with %j and "%s" the Job has %s', async (spec, flags, lifetime) => {
    expect(await jobArgs(flags, [issuer(), certificate(spec), HOOK])).toEqual([
      `ensure ${COMMON} --validating-name=v --host=hook.app.svc ${lifetime} --key-type=rsa-2048 --key-encoding=pkcs1 --secret-type=kubernetes.io/tls`,
    ]);
  });

  test("a window that is longer than the Certificate's duration is refused before any Job would fail on it", () =>
    fails(
      run('manifests --image i --schedule @daily --renew-before 90d', [issuer(), certificate()]),
      1,
      'must be shorter',
    ));

  test('a Job that no other run follows waits for the pods of a client certificate itself', async () => {
    const input = [issuer(), certificate({ usages: ['client auth'] }), HOOK];
    expect((await jobArgs('', input))[0]).toMatch(/--client-auth .*--settle=5m10s .*--timeout=8m/);
    expect((await jobArgs('--schedule @daily', input))[0]).not.toContain('--settle');
  });

  test('a Certificate with no target gets no right beyond its namespace', async () => {
    const objects = await printed('manifests --image i', [issuer(), certificate()]);
    expect(objects.map(({ kind }) => kind)).toEqual(['ServiceAccount', 'Role', 'RoleBinding', 'Job']);
    expect(podOf(objects[3]).containers[0].args).toEqual(expect.arrayContaining(['create', '--immediate']));
  });

  test('prints the same bytes each time, with no key and no field that the Job writes', async () => {
    const sample = {
      ...HOOK,
      webhooks: [{ ...HOOK.webhooks[0], clientConfig: { service: SERVICE, caBundle: 'Cg==' } }],
    };
    const input = [sample, issuer(), certificate(), secret('app', { 'tls.crt': '', 'tls.key': '' })];
    const { stdout } = await succeeds(run('manifests --image i --schedule @daily', input));
    expect((await succeeds(run('manifests --image i --schedule @daily --context absent', input))).stdout).toBe(stdout);
    expect(stdout).not.toMatch(/caBundle|kind: Secret|ttlSeconds/);
    expect(
      documentsOf(stdout)
        .slice(-3)
        .map(({ kind }) => kind),
    ).toEqual(['Job', 'CronJob', HOOK.kind]);
    await fails(
      run('manifests --image i', [...input.slice(0, 3), secret('app', { 'tls.key': 'x' })]),
      1,
      'Take that Secret out',
    );
  });

  test('a new webhook makes a new Job, for a finished one would never give it a bundle', async () => {
    const nameOfJob = async (count: number) => {
      const objects = await printed('manifests --image i', [
        issuer(),
        certificate(),
        annotated(webhooks('Validating', 'v', SERVICE, count)),
      ]);
      return ofKind(objects, 'Job')[0].metadata.name;
    };
    expect(await nameOfJob(2)).not.toBe(await nameOfJob(1));
  });

  const expression = (key: string, operator: string, ...values: string[]) => ({
    matchExpressions: [{ key, operator, values }],
  });
  test.each([
    [{}, 1],
    [{ rules: [{ apiGroups: ['*'], operations: ['*'], resources: ['*'] }] }, 1],
    [{ rules: [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods/exec'] }] }, 0],
    [{ failurePolicy: 'Ignore' }, 0],
    [{ objectSelector: expression('app.kubernetes.io/name', 'NotIn', 'webhook-certgen') }, 0],
    [{ namespaceSelector: expression('kubernetes.io/metadata.name', 'In', 'app') }, 1],
    [{ namespaceSelector: expression('control-plane', 'DoesNotExist') }, 0],
  ])('a webhook on pods with %j gives %i warnings', async (change, count) => {
    const rules = [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods'] }];
    const hook = { ...HOOK, webhooks: [{ ...HOOK.webhooks[0], objectSelector: undefined, rules, ...change }] };
    const namespace = {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'app', labels: { 'control-plane': 'a' } },
    };
    const { warnings } = await succeeds(run('manifests --image i', [namespace, issuer(), certificate(), hook]));
    expect(warnings).toEqual(Array(count).fill(expect.stringContaining('may refuse the Job')));
  });
});

test('status -f checks the Secret of every Certificate', async () => {
  const input = [issuer(), certificate(QUICK), certificate({ ...QUICK, secretName: 'second' }, 'second'), HOOK];
  const [first, second, hook] = await printed('ensure', input);
  const status = async (...objects: object[]) => {
    const { code, stdout } = await run('status -o json', [...input.slice(0, 3), annotated(hook), ...objects]);
    return [code, ...JSON.parse(stdout).secrets.map(({ state }) => state)];
  };
  expect([await status(first, second), await status(first)]).toEqual([
    [0, 'usable', 'usable'],
    [3, 'usable', 'missing'],
  ]);
  expect((await run('status', input)).stdout).toMatch(
    /webhook-certgen ensure .*--filename=-\n.*\n2 Secrets: 0 healthy, 2 not\.\n$/s,
  );
});

test('create takes --key-encoding and --client-auth, and a renewal keeps both', async () => {
  const create = async (flags: string, input: string) =>
    (
      await succeeds(
        run(`create -n app --secret-name tls --secret-type kubernetes.io/tls --host a --validity 1d ${flags}`, input),
      )
    ).stdout;
  const traits = (stream: string) => traitsOf(decoded(documentsOf(stream)[0]));
  const plain = await create('', '#');
  const asked = await create('--key-encoding pkcs1 --client-auth', '#');
  const renewed = await create('--renew --immediate', asked);
  const changed = await create('--key-encoding pkcs8 --immediate', asked);
  const shed = await create('--client-auth=false --immediate', asked);
  expect(renewed).not.toBe(asked);
  expect([plain, asked, renewed, changed, shed].map(traits)).toEqual([
    'PRIVATE KEY, 256, server, 1',
    'EC PRIVATE KEY, 256, both, 1',
    'EC PRIVATE KEY, 256, both, 1',
    'PRIVATE KEY, 256, both, 1',
    'EC PRIVATE KEY, 256, server, 1',
  ]);
});

test('a --timeout that ends before the pods have the new CA is a usage error', async () => {
  const input = [issuer(), certificate({ usages: ['client auth'] }), HOOK];
  await fails(run('manifests --image i --timeout 2m', input), 2, 'pauses for 5m10s first, and gives up after 2m');
  await succeeds(run('manifests --image i --timeout 6m', input));
});

test('a password in --server reaches neither a Job nor a remedy', async () => {
  const server = '--server=https://me:token-of-mine@host';
  const job = await succeeds(run(`manifests --image i ${server}`, [issuer(), certificate(), HOOK]));
  const report = await run(`status ${server}`, [issuer(), certificate(), HOOK]);
  for (const { stdout } of [job, report]) expect(stdout).toMatch(/--server=https:\/\/host\s/);
});
