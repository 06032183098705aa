import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { cli, succeeds, words } from '../support/cli.ts';
import { exampleChart, startHelm } from '../support/helm.ts';
import { documentsOf } from '../support/objects.ts';
import { podOf } from '../support/pod.ts';
import { readByKubectl } from '../support/streams.ts';
import { lacking, ROOT } from '../support/tools.ts';

const LEAST = { secretName: 'tls', validating: ['v'] };
const includeOf = (argument: string) => `{{ include "webhook-certgen.objects" ${argument} }}`;

describe.skipIf(lacking('helm', 'kubectl'))('the library chart', () => {
  let chart: string;
  beforeAll(async () => {
    const certgen = includeOf('(dict "context" $ "values" .Values.certgen)');
    chart = await exampleChart({ 'certgen.yaml': certgen, 'webhook.yaml': '' });
  });

  const template = (certgen: unknown, namespace = 'app', from = chart) =>
    startHelm(['template', from, '-n', namespace, '-f', '-'], { input: JSON.stringify({ certgen }) }).exit;
  async function render(...args: Parameters<typeof template>): Promise<string> {
    const { code, stdout, stderr } = await template(...args);
    expect(code, stderr).toBe(0);
    return stdout;
  }

  /** By kind, and without the hash in the Job's name or what is there for Argo CD. */
  function comparable(yaml: string) {
    const objects = Object.fromEntries(documentsOf(yaml).map((object) => [object.kind, object]));
    objects.Job.metadata.name = objects.Job.metadata.name.replace(/-[0-9a-f]{8}$/, '');
    for (const kind of ['Job', 'ServiceAccount']) delete objects[kind].metadata.annotations;
    return objects;
  }

  async function printed(flags: string, template: object = {}) {
    const overrides = JSON.stringify({ spec: { ttlSecondsAfterFinished: null, template } });
    const run = (...more: string[]) => succeeds(cli([...words(`manifests -n app ${flags}`), ...more]));
    const { name } = comparable((await run()).stdout).ServiceAccount.metadata;
    return comparable((await run(`--owner=serviceaccount/${name}`, '--overrides', overrides)).stdout);
  }

  test.each(['with.dot', 'a'.repeat(44), 'a'.repeat(45)])(
    'renders what manifests prints, for the Secret %s',
    async (secretName) => {
      expect(comparable(await render({ ...LEAST, secretName, image: 'i' }))).toEqual(
        await printed(`--image i --secret-name ${secretName} --validating-name v --validity 100y --renew-before 33y`),
      );
    },
  );

  test.each([
    [{ validity: '90d' }, '--validity 90d'],
    [{ validity: '168h' }, '--validity 7d'],
    [{ validity: '9y364d' }, '--validity 9y364d'],
    [{ validity: '10y' }, '--validity 10y'],
    [{ validity: '1h', schedule: 'none' }, '--validity 1h --schedule none'],
  ])('chooses the schedule that manifests chooses for %j', async (settings, flags) => {
    const rendered = comparable(await render({ ...LEAST, image: 'i', ...settings }));
    const expected = await printed(`--image i --secret-name tls --validating-name v ${flags}`);
    expect(rendered.CronJob?.spec.schedule).toBe(expected.CronJob?.spec.schedule);
  });

  test.each(['ca', 'app/ca', 'pki/ca', 'none'])(
    'renders the RBAC and the Jobs that manifests prints, for the CA %s',
    async (caSecret) => {
      const rendered = await render({ ...LEAST, image: 'i', caSecret });
      const flags = `--image i --secret-name tls --validating-name v --validity 100y --renew-before 33y --ca-secret ${caSecret}`;
      expect(comparable(rendered)).toEqual(await printed(flags));
      expect(documentsOf(rendered).filter(({ kind }) => kind === 'Role')).toHaveLength(caSecret === 'pki/ca' ? 2 : 1);
    },
  );

  test('needs a schedule for a lifetime under a week', async () => {
    const { code, stderr } = await template({ ...LEAST, image: 'i', validity: '6d23h59m' });
    expect([code, stderr]).toEqual([1, expect.stringContaining('set schedule to none')]);
  });

  test('renders what manifests prints, with every setting', async () => {
    const tolerations = [{ key: 'dedicated', operator: 'Exists', tolerationSeconds: 31536000 }];
    const resources = { requests: { memory: null }, limits: { cpu: 1 } };
    const nodeSelector = { pool: 'system' };
    const podLabels = { team: 'a' };
    const rendered = await render({
      secretName: 'tls',
      secretType: 'kubernetes.io/tls',
      validating: ['v', 'w'],
      mutating: ['m'],
      apiServices: ['v1.example.com'],
      crds: ['as.example.com'],
      hosts: ['*.example.com', '::1'],
      restart: ['daemonset/c', 'deployment/a', 'statefulset/b', 'deployment/d'],
      validity: '90d',
      dropPreviousAfter: '7d',
      schedule: '*/30 3 * * mon-fri',
      image: 'registry.example:5000/certgen@sha256:00',
      imagePullSecrets: ['a', { name: 'b' }],
      resources,
      tolerations,
      nodeSelector,
      podLabels,
    });
    const expected = await printed(
      `--secret-name tls --secret-type kubernetes.io/tls --validating-name v,w --mutating-name m
      --apiservice-name v1.example.com --crds as.example.com --host *.example.com,::1 --validity 90d
      --restart daemonset/c,deployment/a,statefulset/b,deployment/d --drop-previous-after 7d --schedule @daily
      --image registry.example:5000/certgen@sha256:00 --image-pull-secret a,b`,
      { metadata: { labels: podLabels }, spec: { tolerations, nodeSelector, containers: [{ resources }] } },
    );
    expected.CronJob.spec.schedule = '*/30 3 * * mon-fri';
    expect(comparable(rendered)).toEqual(expected);
  });

  test('takes overrides as the flag does, an image in parts, and adopt', async () => {
    const containers = [{ securityContext: { runAsUser: 7, capabilities: null } }, { name: 'second', image: 'b' }];
    const template = {
      spec: { priorityClassName: 'high', securityContext: { fsGroup: 7 }, nodeSelector: null, containers },
    };
    const image = {
      registry: 'r.example',
      repository: 'certgen',
      tag: '1.10',
      digest: 'sha256:00',
      pullPolicy: 'Never',
    };
    const rendered = await render({
      ...LEAST,
      image,
      adopt: true,
      schedule: '@daily',
      overrides: { spec: { template } },
    });
    Object.assign(containers[0], { imagePullPolicy: 'Never' });
    const flags = '--secret-name tls --validating-name v --validity 100y --renew-before 33y --adopt --schedule @daily';
    expect(comparable(rendered)).toEqual(await printed(`${flags} --image r.example/certgen:1.10@sha256:00`, template));
  });

  test.each([
    ['tls', false],
    ['with.dot', true],
  ])(
    'with an interval, adds the Deployment and the permissions that manifests prints for %s, with hostNetwork %s',
    async (secretName, hostNetwork) => {
      const overrides = {
        metadata: { labels: { a: 'b' } },
        spec: { backoffLimit: 0, template: { spec: { restartPolicy: 'OnFailure', hostNetwork } } },
      };
      const settings = { ...LEAST, secretName, image: 'i', overrides };
      const without = documentsOf(await render(settings));
      const rendered = documentsOf(await render({ ...settings, interval: '10s' }));
      const deployment = rendered.find(({ kind }) => kind === 'Deployment');
      const jobOf = (objects) => objects.find(({ kind }) => kind === 'Job');
      expect(jobOf(rendered).spec).toEqual(jobOf(without).spec);
      // Argo CD would otherwise wait for the Job, which waits for a target that may be in a later wave.
      expect(jobOf(rendered).metadata.annotations).toEqual({ 'argocd.argoproj.io/hook': 'Skip' });

      const flags = `-n app --image i --secret-name ${secretName} --validating-name v --validity 100y --renew-before 33y
      --owner serviceaccount/${without[0].metadata.name} --interval 10s --overrides ${JSON.stringify(overrides)}`;
      const printed = documentsOf((await succeeds(cli(words(`manifests ${flags}`)))).stdout);
      expect(deployment).toEqual(printed.at(-1));
      const rulesOf = (objects, kind) => objects.find((object) => object.kind === kind).rules;
      for (const kind of ['Role', 'ClusterRole']) expect(rulesOf(rendered, kind)).toEqual(rulesOf(printed, kind));
    },
  );

  test('for Argo CD the Job is a Sync hook, and another object changes with its settings', async () => {
    const [one, other] = await Promise.all(
      ['a', 'b'].map(async (image) => documentsOf(await render({ ...LEAST, image }))),
    );
    expect(one.find(({ kind }) => kind === 'Job').metadata.annotations['argocd.argoproj.io/hook']).toBe('Sync');
    const compared = (objects) => objects.filter(({ kind }) => kind !== 'Job');
    expect(compared(one)).not.toEqual(compared(other));
  });

  test("keeps users' text as text", async () => {
    const texts = ['on', '0440', '1e3', 'null', '', 'a: "b" #c', 'one\n---\nkind: Pod', '{{ .Release }}'];
    const podLabels = Object.fromEntries(texts.map((text, index) => [`${index}`, text]));
    const objects = await readByKubectl(await render({ ...LEAST, secretName: '123', image: '1.0', podLabels }, 'no'));
    const job = objects.find(({ kind }) => kind === 'Job');
    expect(job.spec.template.metadata.labels).toMatchObject(podLabels);
    expect([job.metadata.namespace, podOf(job).containers[0].image]).toEqual(['no', '1.0']);
    expect(objects.find(({ kind }) => kind === 'Role').rules[0].resourceNames).toEqual(['123']);
  });

  test.each([
    [{ secretName: '' }, 'secretName is required'],
    [{ image: null }, 'image is required'],
    [{ validating: [] }, 'no target was specified'],
    [{ toleration: [] }, '"toleration" is not a setting. The settings are adopt, apiServices, '],
    [{ validating: 'v' }, 'validating must be a list of Kubernetes names. The value was "v"'],
    [{ mutating: ['a,b'] }, 'mutating must be a list of Kubernetes names'],
    [{ crds: [null] }, 'crds must be a list of Kubernetes names'],
    [{ hosts: ['hook:443'] }, 'hosts must be a list of DNS names'],
    [{ image: { repo: 'a' } }, 'image must be an image'],
    [{ image: { repository: 'a', tag: 1.1 } }, 'image must be an image'],
    [{ image: { repository: 'a', pullPolicy: 'always' } }, 'image must be an image'],
    [{ adopt: 'yes' }, 'adopt must be true or false'],
    [{ overrides: { template: {} } }, 'overrides must be a merge patch'],
    [{ overrides: { spec: { affinity: {} } } }, 'overrides must be a merge patch'],
    [{ validity: 90 }, 'validity must be a duration such as 90d. The value was 90'],
    [{ validity: '3 months' }, 'validity must be a duration'],
    [{ interval: '500ms' }, 'interval must be a duration of at least one second'],
    [{ interval: '10s', schedule: '@daily' }, 'interval and schedule cannot be used together'],
    [{ schedule: false }, 'schedule must be a cron schedule'],
    [{ schedule: 'daily' }, 'schedule must be a cron schedule'],
    [{ restart: ['app'] }, 'restart must be a list of deployment/NAME'],
    [{ imagePullSecrets: [{ nam: 'a' }] }, 'imagePullSecrets must be a list of Secret names'],
    [{ tolerations: ['a'] }, 'tolerations must be a list of maps'],
    [{ resources: { limit: { cpu: 1 } } }, 'resources must be a map with'],
    [{ resources: { limits: '1' } }, 'resources must be a map with'],
    [{ nodeSelector: { gpu: true } }, 'nodeSelector must be a map of strings. The value was {"gpu":true}'],
  ])('refuses %j', async (settings, message) => {
    const { code, stderr } = await template({ ...LEAST, ...settings });
    expect(stderr).toContain(`webhook-certgen: ${message}`);
    expect(code).toBe(1);
  });

  test.each(['.', '"tls"', '(dict "secretName" "tls")'])('refuses to be included with %s', async (argument) => {
    const { stderr } = await template({}, 'app', await exampleChart({ 'certgen.yaml': includeOf(argument) }));
    expect(stderr).toContain("webhook-certgen: the include needs the chart's context");
  });

  test("the documentation's include renders, and its settings beat the values", async () => {
    const page = readFileSync(join(ROOT, 'docs/helm.md'), 'utf8');
    const [include] = /\{\{ include.*?\}\}/s.exec(page) ?? [''];
    const yaml = await render({ secretName: 'other' }, 'app', await exampleChart({ 'certgen.yaml': include }));
    expect(podOf(comparable(yaml).Job).containers[0].args).toEqual(
      expect.arrayContaining(['--secret-name=app-tls', '--secret-type=kubernetes.io/tls']),
    );
  });
});
