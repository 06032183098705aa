import { describe, expect, test } from 'vitest';
import { annotated, caChain, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { documentsOf, webhooks, withAnnotations } from '../support/objects.ts';
import { podOf } from '../support/pod.ts';

// What a stream shows of later deploys: when its Jobs run, and what they cannot do.
const SERVICE = { name: 'hook', namespace: 'app' };
const BARE = webhooks('Validating', 'v', SERVICE);
const HOOK = annotated(BARE);
const BASE = [issuer(), certificate(), HOOK];
const HELM = 'helm.sh/hook';
const ARGO = 'argocd.argoproj.io/hook';
const WAVE = 'argocd.argoproj.io/sync-wave';

const render = (input: object[] | string, flags = '') =>
  cli(words(`manifests --image i -f - ${flags}`), { input: typeof input === 'string' ? input : streamOf(input) });
const objectsOf = async (...args: Parameters<typeof render>) => documentsOf((await succeeds(render(...args))).stdout);
const jobsOf = async (...args: Parameters<typeof render>) =>
  (await objectsOf(...args)).filter(({ kind }) => kind === 'Job');
const argsOf = (job): string => podOf(job).containers[0].args.join(' ');

function mounting(name: string, secretName = 'tls', mount: object = {}) {
  const containers = [{ name: 'a', image: 'a', volumeMounts: [{ name: 'tls', mountPath: '/tls', ...mount }] }];
  const spec = { template: { spec: { containers, volumes: [{ name: 'tls', secret: { secretName } }] } } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace: 'app' }, spec };
}

test('--rerun names each Job anew, and changes nothing else', async () => {
  const [plain, first, second] = await Promise.all(['', '--rerun', '--rerun'].map((flags) => render(BASE, flags)));
  expect(new Set([plain, first, second].map(({ stdout }) => stdout)).size).toBe(3);
  expect(first.stdout.replace(/-[0-9a-f]{8}$/m, '')).toBe(plain.stdout.replace(/-[0-9a-f]{8}$/m, ''));
  const alone = () => cli(words('manifests --image i --secret-name tls --validating-name v --rerun'));
  expect((await alone()).stdout).not.toBe((await alone()).stdout);
});

describe('hooks and waves', () => {
  const POST = 'post-install,post-upgrade,post-rollback';
  const PRE = 'pre-install,pre-upgrade,pre-rollback';
  test.each<[object, object, string[]]>([
    [{}, { [HELM]: 'post-install, post-upgrade', [`${HELM}-weight`]: '-3' }, ['create', `ensure ${POST} -2`]],
    [{ [HELM]: 'pre-install' }, {}, [`create ${PRE} 0`, 'ensure']],
    [{}, { [HELM]: 'pre-install,pre-upgrade' }, [`ensure ${PRE} 1`, 'ensure']],
    [{ [HELM]: 'post-install' }, {}, [`ensure ${POST} 0`]],
    [{ [WAVE]: '-1' }, { [WAVE]: '5' }, ['create -1', 'ensure 5']],
    [{ [WAVE]: '2' }, { [WAVE]: '-5' }, ['ensure 2']],
    [{}, { [ARGO]: 'Sync' }, ['ensure Sync']],
    [{}, { [ARGO]: 'PostSync', [WAVE]: '1' }, ['create', 'ensure PostSync 1']],
  ])('a Certificate with %j and a target with %j get %j', async (ofCertificate, ofTarget, expected) => {
    const jobs = await jobsOf(
      [issuer(), withAnnotations(certificate(), ofCertificate), withAnnotations(HOOK, ofTarget)],
      '--rerun',
    );
    const timing = ({ metadata }) =>
      [HELM, `${HELM}-weight`, ARGO, WAVE].flatMap((key) => metadata.annotations?.[key] ?? []);
    expect(jobs.map((job) => [podOf(job).containers[0].name, ...timing(job)].join(' '))).toEqual(expected);
  });

  test('only the last Job promotes and restarts, and the RBAC comes no later than the first', async () => {
    const late = withAnnotations(annotated(webhooks('Mutating', 'm', SERVICE)), { [WAVE]: '5' });
    const input = [issuer(), withAnnotations(certificate(), { [WAVE]: '-1' }), HOOK, late, mounting('server')];
    const objects = await objectsOf(input, '--restart deployment/server');
    const steps = objects
      .filter(({ kind }) => kind === 'Job')
      .map((job) => argsOf(job).match(/--(\w+ting-name|promote|restart)\S*/g));
    expect(steps).toEqual([
      null,
      ['--validating-name=v', '--promote=false'],
      ['--validating-name=v', '--mutating-name=m', '--restart=deployment/server'],
    ]);
    expect(objects.find(({ kind }) => kind === 'ClusterRoleBinding').metadata.annotations).toEqual({ [WAVE]: '-1' });
  });

  test.each([
    { [HELM]: 'post-upgrade' },
    { [HELM]: 'pre-install,post-upgrade' },
    { [HELM]: 'post-install', [`${HELM}-delete-policy`]: 'hook-succeeded' },
    { [ARGO]: 'SyncFail' },
  ])('a target with %j is refused under --rerun, and a warning without', async (annotations) => {
    const input = [issuer(), certificate(), withAnnotations(HOOK, annotations)];
    await fails(render(input, '--rerun'), 1, /Configuration v cannot be honoured, because it is a hook/);
    expect((await succeeds(render(input))).warnings).toEqual([expect.stringContaining('Configuration v may be left')]);
  });
});

describe('by who mounts a Secret', () => {
  const leaf = (name: string) =>
    certificate({ secretName: name, dnsNames: [`${name}.app.svc`], issuerRef: { name: 'root' } }, name);
  const calling = (name: string) => annotated(webhooks('Validating', name, { ...SERVICE, name }), `app/${name}`);
  const leaves = [issuer(), ...caChain(), leaf('one'), leaf('two'), calling('one'), mounting('first', 'one')];

  test('leaves of one CA that seem to call each other are refused', async () => {
    await fails(render([...leaves, mounting('second', 'two')]), 1, /must trust each other.*\(one, two\)/);
    await succeeds(render([...leaves, mounting('second', 'two'), calling('two')]));
    await succeeds(render(leaves));
  });

  test.each([
    [undefined, 2, true],
    [undefined, 1, false],
    [['server auth'], 2, false],
  ])('with the usages %j and %i workloads, client auth is %s', async (usages, count, expected) => {
    const [job] = await jobsOf([
      issuer(),
      certificate({ usages }),
      HOOK,
      ...['a', 'b'].slice(0, count).map((name) => mounting(name)),
    ]);
    expect(argsOf(job).includes('--client-auth')).toBe(expected);
  });

  test('a subPath is a warning under --schedule, until --restart names that workload', async () => {
    const metrics = certificate({ secretName: 'metrics', dnsNames: ['metrics'] }, 'metrics');
    const input = [...BASE, metrics, mounting('server', 'tls', { subPath: 'tls.crt' }), mounting('other', 'metrics')];
    expect((await render(input)).said).not.toContain('subPath');
    await succeeds(
      render(input, '--schedule @daily'),
      /Deployment app\/server .*subPath.*--restart=deployment\/server/,
    );
    const { stdout, said } = await succeeds(
      render(input, '--schedule @daily --restart deployment/server,deployment/other'),
    );
    const restarts = documentsOf(stdout)
      .filter(({ kind }) => kind === 'CronJob')
      .map((job) => /--restart=(\S+)/.exec(argsOf(job))?.[1]);
    expect([restarts, said.includes('subPath')]).toEqual([['deployment/server', 'deployment/other'], false]);
    await fails(render(input, '--restart deployment/typo'), 2, 'Deployment typo in --restart');
  });

  test('create restarts only with --immediate', async () => {
    const line = 'create -n app --secret-name tls --host a --restart deployment/server -f -';
    const input = streamOf([mounting('server')]);
    await fails(cli(words(line), { input }), 2, '--restart needs --immediate');
    expect((await succeeds(cli(words(`${line} --immediate`), { input }))).stdout).toContain(
      'restart.webhook-certgen/tls',
    );
  });

  test('a workload that only kubectl can read is a warning', () =>
    succeeds(
      render(`${streamOf(BASE)}---\n${streamOf([mounting('server')])}x: [apply, -f, -]\n`),
      'not fully checked',
    ));
});

test.each<[object[], RegExp]>([
  [
    [...BASE, webhooks('Mutating', 'm', SERVICE)],
    /^MutatingWebhookConfiguration m calls a host of Certificate app\/serving/,
  ],
  [
    [...BASE, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'c' }, data: { a: streamOf([HOOK]) } }],
    /^ConfigMap c has an annotation/,
  ],
  [[issuer(), certificate()], /^No object here gets the CA of Certificate app\/serving/],
  [[issuer(), certificate({ renewal: { policy: 'Disabled' } }), HOOK], /spec.renewal, which is ignored/],
  [[issuer(), certificate({ signatureAlgorithm: 'SHA512WithRSA' }), HOOK], /spec.signatureAlgorithm, which is ignored/],
])('warning %#', async (input, warning) => {
  expect((await succeeds(render(input))).warnings).toEqual([expect.stringMatching(warning)]);
});

test('a stream with no Certificate passes, unless a target asks for one', async () => {
  const { stdout } = await succeeds(render(BASE));
  expect(await succeeds(render(stdout), 'no Job is added')).toMatchObject({ stdout });
  await fails(
    render([HOOK]),
    2,
    /Configuration v asks cert-manager's injector for a CA, but the manifests have no Certificate/,
  );
});

test('inject-ca-from-secret beats inject-ca-from', async () => {
  const other = certificate({ secretName: 'other' }, 'other');
  const jobs = await jobsOf([
    issuer(),
    certificate(),
    other,
    withAnnotations(HOOK, { 'cert-manager.io/inject-ca-from-secret': 'app/other' }),
  ]);
  expect(jobs.map(argsOf).filter((args) => args.includes('--validating-name'))).toEqual([
    expect.stringContaining('--secret-name=other'),
  ]);
});
