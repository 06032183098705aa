import { describe, expect, test } from 'vitest';
import { annotated, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { fails, succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';
import { documentsOf, webhooks, withAnnotations } from '../support/objects.ts';

const ONE_SECRET = '-n app --secret-name tls --validating-name v';
const WAVE = 'argocd.argoproj.io/sync-wave';
const PRE_INSTALL = { 'helm.sh/hook': 'pre-install,pre-upgrade' };

const run = (flags: string, input = '') => runInProcess(words(`manifests --image i ${flags}`), { input });
const render = async (flags: string, input?: string) => documentsOf((await succeeds(run(flags, input))).stdout);
const workloadsIn = (objects) => objects.filter(({ kind }) => /Job$|^Deployment$/.test(kind));
const argsOf = ({ spec }) => spec.template.spec.containers[0].args;

describe('manifests --interval', () => {
  test("prints one Deployment with the Job's pod, a port and probes, and --rerun does not change it", async () => {
    const flags = `${ONE_SECRET} --restart deployment/a --drop-previous-after 7d`;
    const [withJob, objects] = await Promise.all([render(flags), render(`${flags} --interval 10s`)]);
    const { template } = withJob.at(-1).spec;
    const selector = { 'webhook-certgen/deployment': 'tls-certgen' };
    Object.assign(template.metadata.labels, selector);
    template.spec.restartPolicy = 'Always';
    expect(template.spec.containers[0].args.splice(-1, 1, '--interval=10s', '--listen=:19477')).toEqual([
      '--probe=none',
    ]);
    Object.assign(template.spec.containers[0], {
      resources: { requests: { cpu: '10m', memory: '128Mi' }, limits: { memory: '256Mi' } },
      ports: [{ name: 'metrics', containerPort: 19477 }],
      readinessProbe: expect.objectContaining({ httpGet: { path: '/readyz', port: 'metrics' } }),
      livenessProbe: expect.objectContaining({ httpGet: { path: '/healthz', port: 'metrics' } }),
    });
    expect(objects.at(-1).spec).toEqual({
      replicas: 1,
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      selector: { matchLabels: selector },
      template,
    });
    expect(await render(`${flags} --interval 10s --rerun`)).toEqual(objects);
  });

  test("adds only watches and Events to the Job's permissions", async () => {
    const grants = async (flags: string) =>
      (await render(`${ONE_SECRET} ${flags}`))
        .flatMap(({ rules = [] }) => rules)
        .flatMap(({ verbs, resources, resourceNames = [] }) =>
          verbs.map((verb) => `${verb} ${resources} ${resourceNames}`.trim()),
        );
    const ofJob = await grants('');
    expect((await grants('--interval 10s')).filter((grant) => !ofJob.includes(grant))).toEqual([
      'watch secrets tls',
      'create events',
      'patch events',
      'watch validatingwebhookconfigurations',
    ]);
  });

  test.each(['--control-plane', '--overrides {"spec":{"template":{"spec":{"hostNetwork":true}}}}'])(
    'with %s, each Secret has its own port, which the old pod frees first',
    async (flag) => {
      const specOf = async (name: string) =>
        (await render(`${ONE_SECRET} --secret-name ${name} --interval 10s ${flag}`)).at(-1).spec;
      const specs = [await specOf('a'), await specOf('b')];
      const [first, second] = specs.map(({ template }) => template.spec.containers[0].ports[0].containerPort);
      expect([first === second, specs[0].strategy]).toEqual([false, { type: 'Recreate' }]);
    },
  );

  test('--listen sets the port', async () => {
    const [container] = (await render(`${ONE_SECRET} --interval 10s --listen :8080`)).at(-1).spec.template.spec
      .containers;
    expect([container.args.at(-1), container.ports[0].containerPort]).toEqual(['--listen=:8080', 8080]);
  });

  test.each([
    ['--name app', /^app-certgen$/],
    ['--name app-certgen', /^app-certgen$/],
    [`--secret-name a.${'b'.repeat(200)}`, /^[a-z0-9-]{1,55}-certgen$/],
  ])('with %s, the name still ends in -certgen', async (flag, name) => {
    expect((await render(`${ONE_SECRET} --interval 10s ${flag}`)).at(-1).metadata.name).toMatch(name);
  });

  test('applies only the metadata and the template of --overrides, and keeps what a Deployment needs', async () => {
    const template = { metadata: { labels: null }, spec: { restartPolicy: 'OnFailure', priorityClassName: 'high' } };
    const overrides = { metadata: { labels: { a: 'b' } }, spec: { backoffLimit: 0, selector: {}, template } };
    const { metadata, spec } = (
      await render(`${ONE_SECRET} --interval 10s --overrides ${JSON.stringify(overrides)}`)
    ).at(-1);
    expect(metadata.labels.a).toBe('b');
    expect(Object.keys(spec)).toEqual(['replicas', 'strategy', 'selector', 'template']);
    expect(spec.template.metadata.labels).toEqual({ 'webhook-certgen/deployment': 'tls-certgen' });
    expect(spec.template.spec).toMatchObject({ restartPolicy: 'Always', priorityClassName: 'high' });
  });

  test('accepts an interval that is longer than the renewal window', async () => {
    expect((await succeeds(run(`${ONE_SECRET} --interval 24h --validity 1h`))).warnings).toEqual([]);
  });
});

describe('manifests -f --interval', () => {
  const target = annotated(webhooks('Validating', 'v', { name: 'hook', namespace: 'app' }));
  const leaf = certificate({ duration: '48h', usages: ['server auth', 'client auth'] });
  const workloadsFor = async (...objects: object[]) =>
    workloadsIn(await render('-f - --interval 10s --rerun', streamOf([issuer(), ...objects])));

  test('gives a Certificate a Deployment in its wave, with its lifetime and no long pause', async () => {
    const [deployment, ...others] = await workloadsFor(
      withAnnotations(leaf, { [WAVE]: '3' }),
      withAnnotations(target, { [WAVE]: '5' }),
    );
    expect([deployment.kind, deployment.metadata.annotations, others]).toEqual(['Deployment', { [WAVE]: '3' }, []]);
    expect(argsOf(deployment)).toEqual(expect.arrayContaining(['--validity=2d', '--client-auth', '--interval=10s']));
    expect(argsOf(deployment).join()).not.toMatch(/--settle|--timeout/);
  });

  test('keeps the Job of a Certificate that is a hook, with the same lifetime', async () => {
    const [job, deployment, ...others] = await workloadsFor(withAnnotations(leaf, PRE_INSTALL), target);
    expect([job.metadata.annotations['helm.sh/hook'], deployment.metadata.annotations, others]).toEqual([
      expect.stringContaining('pre-install'),
      undefined,
      [],
    ]);
    expect([job, deployment].map(argsOf)).toEqual(Array(2).fill(expect.arrayContaining(['--validity=2d'])));
    expect(argsOf(job).join()).not.toContain('--interval');
  });

  test('needs no Job for a target that is a hook in two phases', async () => {
    const hook = withAnnotations(target, { 'helm.sh/hook': 'pre-install,post-upgrade' });
    expect((await workloadsFor(leaf, hook)).map(({ kind }) => kind)).toEqual(['Deployment']);
  });

  test('treats a Certificate with no target as it does without the flag, whatever its lifetime', async () => {
    const input = streamOf([issuer(), certificate({ duration: '1h', renewBefore: '2h' })]);
    const objects = await render('-f - --interval 10s', input);
    expect(objects).toEqual(await render('-f -', input));
    expect(workloadsIn(objects).map(argsOf)).toEqual([expect.arrayContaining(['create', '--validity=100y'])]);
  });
});

test.each([
  ['ensure --interval 999ms', 'from 1s'],
  ['ensure --interval 1s --renew', 'with --renew'],
  ['ensure --interval 1s --drop-previous', 'with --drop-previous'],
  ['ensure --interval 1s --dry-run', 'with --dry-run'],
  ['ensure --interval 1s -f -', 'with -f'],
  ['ensure --interval 1s --settle 3s --timeout 2s', 'could never promote'],
  ['ensure --listen :8080', '--listen needs --interval'],
  ['ensure --interval 1s --listen 8080', 'in the form :PORT or HOST:PORT'],
  ['ensure --interval 1s --listen :65536', 'in the form :PORT or HOST:PORT'],
  ['manifests --image i --interval 1s --listen localhost:8080', 'must have the form :PORT'],
  ['patch --interval 1s', '--interval is not a flag'],
  ['manifests --image i --interval 1s --schedule @daily', 'with --schedule'],
  ['manifests --image i --interval 1s --hook helm --host a', 'with --hook'],
])('%s is a usage error', (line, message) => fails(runInProcess(words(`${line} ${ONE_SECRET}`)), 2, message));
