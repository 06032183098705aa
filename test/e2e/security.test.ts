import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { type Path, withValue } from '../../src/common/json.ts';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { ADMIN_TOKEN } from '../support/control-plane.ts';
import { cluster, MUTATING, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { apiService, base64, crd, documentsOf, secret, webhooks } from '../support/objects.ts';
import { makeCa } from '../support/openssl.ts';
import { playPod, podOf, whyNoPods } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { ROOT, skipBecause } from '../support/tools.ts';
import { workload } from '../support/workloads.ts';

// The manifests that confine the Job.
const SECURITY = join(ROOT, 'manifests/security');
const CRD = 'CustomResourceDefinition';
const ELSEWHERE = { url: 'https://localhost:1/' };

withCluster('under the admission policy', () => {
  describe.skipIf(skipBecause(whyNoPods()))("a Job's account", () => {
    const names: Record<string, string> = {};
    let token: string;
    let cronJob: object;
    const pathTo = (kind: string) => pathOf(kind, names[kind], kind === 'Deployment' ? 'app' : undefined);

    /** The API server's answer to that change, which is not stored. */
    async function tryTo(kind: string, path: Path, value: unknown, as = token) {
      const changed = withValue(await cluster.must('GET', pathTo(kind)), path, value);
      if (kind !== 'Deployment') return cluster.api('PUT', `${pathTo(kind)}?dryRun=All`, changed, as);
      return cluster.api('PATCH', `${pathTo(kind)}?dryRun=All`, changed, as);
    }

    beforeAll(async () => {
      const service = { name: 'hook', namespace: await cluster.namespace('app') };
      const targets = [
        ...(['Validating', 'Mutating'] as const).map((flavour) => webhooks(flavour, 'app', service, 2)),
        apiService('v1.example.com', service),
        crd('things.crd.example.com', service),
        workload('Deployment', 'app', { replicas: 0 }),
      ];
      // So that the first run also writes our annotation.
      Object.assign(targets[0].webhooks[0].clientConfig, { caBundle: base64(makeCa().cert) });
      for (const target of targets) names[(await cluster.create(target)).kind] = target.metadata.name;
      const { stdout: input } = await succeeds(
        cli(
          words(`manifests --image i -n app --secret-name tls --webhook-name app --apiservice-name ${names.APIService}
          --crds ${names[CRD]} --schedule @daily --restart deployment/server --drop-previous-after 0 --settle 0`),
        ),
      );
      cronJob = documentsOf(input).at(-1);
      await cluster.kubectl(['apply', '-f', '-', '-f', join(SECURITY, 'admission-policy.yaml')], { input });
      token = await cluster.tokenOf('app', 'tls-certgen');
      await until('the policy', async () => (await tryTo(MUTATING, ['webhooks'], [])).status === 422);
    });

    test('installs, renews, restarts and drops', async () => {
      const status = { observedGeneration: 1000 };
      await cluster.must('PATCH', `${pathTo('Deployment')}/status`, { status });
      const actions: unknown[] = [];
      for (const more of [[], ['--renew'], []]) {
        const pod = structuredClone(podOf(cronJob));
        pod.containers[0].args.push(...more);
        const [{ logs }] = await playPod(cluster, 'app', pod);
        actions.push(...logs.map(({ action }) => action));
      }
      expect(actions).toEqual(expect.arrayContaining(['create', 'patch', 'stage', 'promote', 'restart', 'drop']));
      expect((await cluster.get(VALIDATING, 'app')).metadata.annotations).toHaveProperty(['webhook-certgen/shared']);
    });

    test.each<[string, Path, unknown]>([
      [MUTATING, ['webhooks', 1, 'rules', 0, 'resources'], ['secrets']],
      [MUTATING, ['webhooks', 0, 'clientConfig'], ELSEWHERE],
      [MUTATING, ['webhooks', 0, 'clientConfig', 'service', 'name'], 'other'],
      [VALIDATING, ['webhooks', 0, 'objectSelector'], {}],
      [VALIDATING, ['webhooks', 0, 'failurePolicy'], 'Ignore'],
      [VALIDATING, ['metadata', 'annotations', 'webhook-certgen/allow'], 'failurePolicy'],
      [VALIDATING, ['metadata', 'ownerReferences'], [{ apiVersion: 'v1', kind: 'Namespace', name: 'a', uid: 'a' }]],
      ['APIService', ['spec', 'service', 'name'], 'other'],
      [CRD, ['spec', 'conversion', 'webhook', 'clientConfig'], ELSEWHERE],
      [CRD, ['spec', 'conversion'], { strategy: 'None' }],
      [CRD, ['spec', 'versions', 1, 'served'], false],
      ['Deployment', ['spec', 'template', 'spec', 'containers', 0, 'image'], 'other'],
      ['Deployment', ['spec', 'template', 'metadata', 'annotations', 'other'], 'a'],
      ['Deployment', ['spec', 'replicas'], 5],
    ])('may not change of a %s %j, which another may', async (kind, path, value) => {
      expect((await tryTo(kind, path, value)).body.message).toMatch(/denied request: webhook-certgen may/);
      expect((await tryTo(kind, path, value, ADMIN_TOKEN)).status).toBe(200);
    });

    test('may not turn verification off, or make a Secret that yields a token', async () => {
      const { spec } = await cluster.get('APIService', names.APIService);
      const unverified = await tryTo('APIService', ['spec'], {
        ...spec,
        caBundle: undefined,
        insecureSkipTLSVerify: true,
      });
      expect(unverified.body.message).toContain('webhook-certgen may');
      const metadata = { name: 'token', annotations: { 'kubernetes.io/service-account.name': 'default' } };
      for (const type of ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token']) {
        const { body } = await cluster.api(
          'POST',
          pathOf('Secret', '', 'app'),
          secret('app', {}, { metadata, type }),
          token,
        );
        expect(body.message).toContain('yields a token');
      }
    });

    test.each<[string, string, Path, unknown]>([
      [VALIDATING, 'failurePolicy', ['webhooks', 0, 'failurePolicy'], 'Ignore'],
      [CRD, 'conversion', ['spec', 'conversion', 'webhook', 'clientConfig'], ELSEWHERE],
    ])('may change of a %s the %s, once that is allowed', async (kind, field, path, value) => {
      await cluster.merge(kind, names[kind], { metadata: { annotations: { 'webhook-certgen/allow': field } } });
      expect((await tryTo(kind, path, value)).status).toBe(200);
      expect((await tryTo(kind, ['metadata', 'labels'], { a: 'b' })).status).toBe(422);
    });

    // No network plugin runs here.
    test('has a pod that the NetworkPolicy selects, and a time-out points to that', async () => {
      await cluster.namespace('example');
      const policy = JSON.parse(
        await cluster.kubectl(['apply', '-f', join(SECURITY, 'network-policy.yaml'), '-o', 'json']),
      );
      expect(cronJob.spec.jobTemplate.spec.template.metadata.labels).toMatchObject(policy.spec.podSelector.matchLabels);
      const env = { KUBECONFIG: cluster.kubeconfig({ server: (await relay({ before: () => 'stall' })).url }) };
      await fails(cli(words('create --secret-name a --host a --timeout 2s'), { env }), 1, /NetworkPolicy.*egress/);
    });
  });
});
