import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fails, succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';
import { documentsOf } from '../support/objects.ts';
import { podOf } from '../support/pod.ts';
import { ROOT } from '../support/tools.ts';

const print = async (flags: string, env = {}) =>
  (
    await succeeds(
      runInProcess(words(`manifests --image i --secret-name tls --validating-name v --host h ${flags}`), { env }),
    )
  ).stdout;
const render = async (flags: string) => documentsOf(await print(flags));

test('the same flags print the same bytes, whatever the kubeconfig', async () => {
  expect(await print('--kubeconfig absent --context other', { KUBECONFIG: 'absent' })).toBe(await print('-n default'));
});

test('two namespaces share no cluster-wide name', async () => {
  const names = async (namespace: string) =>
    (await render(`-n ${namespace}`))
      .filter(({ kind }) => kind.startsWith('Cluster'))
      .map(({ metadata }) => metadata.name);
  expect([await names('a'), await names('b')]).toEqual([
    Array(2).fill('tls-certgen.a'),
    Array(2).fill('tls-certgen.b'),
  ]);
});

test('the pod pins no UID, takes no sidecar, asks for resources and stays when it is done', async () => {
  const job = (await render('--name mine')).at(-1);
  expect(JSON.stringify(job)).not.toMatch(/runAsUser|runAsGroup|fsGroup/);
  expect(job.metadata.name).toMatch(/^mine-/);
  expect(job.spec.template.metadata).toMatchObject({
    labels: { 'sidecar.istio.io/inject': 'false' },
    annotations: { 'linkerd.io/inject': 'disabled' },
  });
  expect(podOf(job).containers[0].resources.requests.memory).toBe('96Mi');
  expect(job.spec.ttlSecondsAfterFinished).toBeGreaterThanOrEqual(60);
});

test("each dollar sign in a Job's arguments is doubled, so that the kubelet does not expand it", async () => {
  const job = (await render('--annotation note=$(HOME)-$$-$')).at(-1);
  expect(podOf(job).containers[0].args).toContain('--annotation=note=$$(HOME)-$$$$-$$');
});

test('every printed and example container reports the end of its log when it fails', async () => {
  const printed = ['--schedule @daily', '--hook helm', '--interval 10s'];
  const examples = readdirSync(join(ROOT, 'manifests')).filter((name) => name.endsWith('.yaml'));
  const streams = [...examples, 'monitoring/deployment.yaml'].map((name) =>
    readFileSync(join(ROOT, 'manifests', name), 'utf8'),
  );
  for (const flags of printed) streams.push(await print(flags));
  for (const stream of streams) {
    const pods = documentsOf(stream)
      .filter(({ kind }) => /Job$|Deployment/.test(kind))
      .map(podOf);
    const containers = pods.flatMap(({ initContainers = [], containers }) => [...initContainers, ...containers]);
    const policies = new Set(containers.map(({ terminationMessagePolicy }) => terminationMessagePolicy));
    expect([...policies], stream).toEqual(['FallbackToLogsOnError']);
  }
});

const PRE = 'pre-install,pre-upgrade,pre-rollback';
const POST = 'post-install,post-upgrade,post-rollback';

test.each([
  ['helm', '', 'helm.sh/hook', [`${PRE},${POST}`, PRE, POST]],
  ['helm', '--schedule @daily', 'helm.sh/hook', [PRE, PRE, POST, undefined]],
  ['argocd', '', 'argocd.argoproj.io/hook', ['PreSync', 'PreSync', 'Sync']],
  [
    'helm',
    '--schedule @daily',
    'helm.sh/hook-delete-policy',
    ['before-hook-creation', ...Array(2).fill('before-hook-creation,hook-succeeded'), undefined],
  ],
])('--hook %s %s sets %s', async (hook, flags, annotation, expected) => {
  const objects = (await render(`--hook ${hook} --validity 9d --schedule none ${flags}`)).slice(4);
  expect(objects.map(({ metadata }) => metadata.annotations?.[annotation])).toEqual(expected);
  expect(objects.slice(1, 3).map((job) => podOf(job).containers[0].args.join(' '))).toEqual([
    'create --namespace=default --secret-name=tls --host=h --validity=9d',
    'patch --namespace=default --secret-name=tls --validating-name=v --promote',
  ]);
});

test("the CronJob's Jobs have no TTL, which would take the log of a failed renewal away", async () => {
  const example = documentsOf(readFileSync(join(ROOT, 'manifests/crd-conversion.yaml'), 'utf8'));
  for (const objects of [await render('--schedule @daily'), example]) {
    const cronJob = objects.find(({ kind }) => kind === 'CronJob');
    expect(cronJob.spec.jobTemplate.spec).not.toHaveProperty('ttlSecondsAfterFinished');
    // With OnFailure the pod is deleted when the Job gives up.
    expect(podOf(cronJob).restartPolicy).toBe('Never');
  }
});

test('--owner is granted by name, and given to the Job that issues', async () => {
  const objects = await render('--hook helm --owner sts/server');
  expect(objects.find(({ kind }) => kind === 'Role').rules.slice(2, -2)).toEqual([
    { apiGroups: ['apps'], resources: ['statefulsets'], resourceNames: ['server'], verbs: ['get'] },
  ]);
  expect(objects.slice(-2).map((job) => podOf(job).containers[0].args.includes('--owner=statefulset/server'))).toEqual([
    true,
    false,
  ]);
});

test.each([
  ['manifests --image i --webhook-name v --hook helm --owner sa/tls-hook-certgen', "hooks' own ServiceAccount"],
  ['manifests --image i --webhook-name v --hook argocd --name mine --owner sa/mine', "hooks' own ServiceAccount"],
  ['create -f - --owner deployment/a', '--owner cannot be used with -f'],
  ['create --owner job/a', 'is not serviceaccount/NAME, deployment/NAME, statefulset/NAME or daemonset/NAME'],
])('%s is a usage error', (line, message) =>
  fails(runInProcess(words(`${line} --secret-name tls --host h`)), 2, message),
);

test.each([
  ['', []],
  ['--adopt', ['get certificates']],
])('with "%s", the account may look for servers and for other targets, and also %j', async (flags, more) => {
  const rules = (await render(flags)).flatMap(({ rules = [] }) => rules).filter(({ resourceNames }) => !resourceNames);
  expect(rules.map(({ verbs, resources }) => `${verbs} ${resources}`)).toEqual([
    'create secrets',
    'list services',
    'list endpointslices',
    ...more,
    'list validatingwebhookconfigurations',
    'list mutatingwebhookconfigurations',
    'list apiservices',
    'list customresourcedefinitions',
  ]);
});

test.each(['tls', 'a.b', 'x'.repeat(39), 'x'.repeat(40), 'x'.repeat(253)])(
  'the hooks for the Secret %s share no name with a Deployment, and the admission policy matches their account',
  async (name) => {
    const idsOf = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
    const loop = idsOf(await render(`--secret-name ${name} --interval 10s`));
    for (const tool of ['helm', 'argocd']) {
      const line = `manifests --image i --webhook-name v --host h --secret-name ${name} --hook ${tool}`;
      const { stdout, warnings } = await succeeds(runInProcess(words(line)));
      expect([idsOf(documentsOf(stdout)).filter((id) => loop.includes(id)), warnings]).toEqual([[], []]);
    }
  },
);

test('the CronJob beside the hooks keeps its name, and uses their account', async () => {
  const cronJob = (await render('--hook helm --schedule @daily')).at(-1);
  expect([cronJob.metadata.name, podOf(cronJob).serviceAccountName]).toEqual(['tls-certgen', 'tls-hook-certgen']);
});
