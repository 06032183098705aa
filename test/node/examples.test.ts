// Applies the examples in manifests/ as they are written. The cert-manager example is in cert-manager.test.ts.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { succeeds } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { cluster, relay, VALIDATING, withNode } from '../support/e2e.ts';
import { jobResults, runPod, trigger } from '../support/node/jobs.ts';
import { blockKubernetesService, expectCleanRun, labelAsControlPlane } from '../support/node/printed-jobs.ts';
import { control, podsOf, startServers } from '../support/node/servers.ts';
import { nodeSite } from '../support/node/site.ts';
import { bundlesOf, documentsOf, secret } from '../support/objects.ts';
import { foreignValues, goValues } from '../support/openssl.ts';
import { podOf } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { ROOT } from '../support/tools.ts';
import { admit } from '../support/webhook.ts';

const FOLDER = join(ROOT, 'manifests');
const FILES = readdirSync(FOLDER).filter((name) => name.endsWith('.yaml'));
const CONVERSION = 'crd-conversion.yaml';
const isForControlPlane = (file: string) => file.startsWith('control-plane');

async function converts(): Promise<boolean> {
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'a' } };
  await cluster.api('POST', '/apis/example.com/v1/widgets', widget);
  return (await cluster.api('GET', '/apis/example.com/v2/widgets/a')).body.apiVersion === 'example.com/v2';
}

/** Applies an example, waits for its Jobs, starts a server with its Secret, and expects the API server to call that. */
async function runExample(file: string, edit = (text: string) => text) {
  const input = edit(readFileSync(join(FOLDER, file), 'utf8'));
  const objects = documentsOf(input);
  const targets = objects.filter(({ kind }) => /Configuration|APIService|Definition/.test(kind));
  const apiServices = targets.filter(({ kind }) => kind === 'APIService');
  // The Argo CD example leaves it to Argo CD to create the namespace.
  const namespace = await cluster.namespace(objects.find(({ kind }) => kind === 'Service').metadata.namespace);
  // An earlier installation may have turned verification off, and the Job must turn it on again.
  for (const target of apiServices)
    await cluster.create({ ...target, spec: { ...target.spec, insecureSkipTLSVerify: true } });

  await cluster.kubectl(['apply', '-f', '-'], { input });
  onTestFinished(async () => {
    for (const { kind, metadata } of targets) {
      await cluster.remove(kind, metadata.name);
      await until(`${metadata.name} to be deleted`, async () => !(await cluster.exists(kind, metadata.name)));
    }
  });
  if (file.includes('own-certificate'))
    await cluster.create(
      secret(namespace, foreignValues([`webhook.${namespace}.svc`]), { metadata: { name: 'webhook-tls' } }),
    );
  for (const job of objects.filter(({ kind }) => kind.endsWith('Job'))) await expectCleanRun(job);

  const values = await cluster.values(namespace, 'webhook-tls');
  for (const { kind, metadata } of targets) {
    const target = await cluster.get(kind, metadata.name);
    expect(bundlesOf(target)).toEqual([values['ca.crt'] ?? values.ca]);
    expect(target.spec?.insecureSkipTLSVerify).toBeUndefined();
  }

  const [pod] = await startServers(namespace, { app: 'webhook', mounts: ['webhook-tls'] });
  const call = file === CONVERSION ? converts : async () => (await admit(cluster, namespace)) === '';
  await until('a call to the webhook', async () => (await call()) && (await control(namespace, pod)).reviews > 0);
  for (const { spec } of apiServices) {
    const path = `${spec.group}/${spec.version}/things`;
    await until(
      'a call to the aggregated API',
      async () => (await cluster.api('GET', `/apis/${path}`)).body.groupVersion === path,
    );
  }
  return { namespace, objects, values };
}

withNode('the examples', () => {
  beforeAll(labelAsControlPlane);

  test.each(FILES.filter((file) => !isForControlPlane(file) && file !== CONVERSION))(
    '%s works under its own RBAC',
    (file) => runExample(file),
  );

  test.each(FILES.filter(isForControlPlane))('%s works without the Service "kubernetes"', async (file) => {
    await blockKubernetesService();
    await runExample(file);
  });

  test('air-gapped.yaml uses the API endpoint that is set in it', async () => {
    await blockKubernetesService();
    const via = await relay({ host: cluster.testHost });
    await runExample('air-gapped.yaml', (text) =>
      text.replaceAll('air-gapped', 'own-endpoint').replace('value: ""', `value: "${via.url}"`),
    );
    expect(via.calls()).toContain('GET secrets/webhook-tls');
  });

  test(`${CONVERSION} works under its own RBAC, and its CronJob can renew the certificate`, async () => {
    const { namespace, objects, values } = await runExample(CONVERSION);
    const pod = podOf(objects.find(({ kind }) => kind === 'CronJob'));
    pod.containers[0].args.push('--renew-before=89d23h54m59.999s');
    await succeeds(runPod(namespace, pod).then(([result]) => result));
    expect((await cluster.values(namespace, 'webhook-tls'))['tls.crt']).not.toBe(values['tls.crt']);
    expect(await converts()).toBe(true);
  });

  test('monitoring/ and the CronJob of its manual page tell a working webhook from a broken one, and cannot read Secrets', async () => {
    const [, broken] = await Promise.all(
      ['working', 'broken'].map(async (name) => {
        const site = await nodeSite(name);
        await site.configure();
        onTestFinished(() => cluster.remove(VALIDATING, name));
        await succeeds(site.run('ensure'));
        const [pod] = await site.startServers();
        await site.works();
        return { ...site, pod };
      }),
    );
    const name = 'webhook-status';
    for (const file of ['account', 'deployment'])
      await cluster.kubectl(['apply', '-f', join(FOLDER, `monitoring/${file}.yaml`)]);
    const [, recipe] =
      /```yaml\n(apiVersion: batch.*?)```/s.exec(readFileSync(join(ROOT, 'docs/monitoring.md'), 'utf8')) ?? [];
    await cluster.kubectl(['apply', '-f', '-'], { input: recipe });
    const [before] = await expectCleanRun({ kind: 'CronJob', metadata: { name, namespace: name } });
    expect(before.stdout).toContain('Checked 2 Services. No problems found.');

    // The Secret and the CA bundle stay correct, so only a probe of the pod can find this failure.
    await control(broken.namespace, broken.pod, { serves: goValues([broken.host]) });
    expect(await broken.admit()).toContain('x509');
    const [after] = await jobResults(name, await trigger(name, name));
    expect(after.code).toBe(3);
    expect(after.stdout).toMatch(/^working\/hook .* server .* ok$/m);
    expect(after.stdout).toMatch(/^broken\/hook .* server .* error: untrusted$/m);

    const [monitor] = documentsOf(readFileSync(join(FOLDER, 'monitoring/pod-monitor.yaml'), 'utf8'));
    const selector = Object.entries(monitor.spec.selector.matchLabels).map((label) => label.join('='));
    const [{ port, path }] = monitor.spec.podMetricsEndpoints;
    const [exporter] = await podsOf(name, `${selector},!job-name`);
    const { containerPort } = exporter.spec.containers[0].ports.find((candidate) => candidate.name === port);
    const scrape = () =>
      cluster.api('GET', `${pathOf('Pod', `${exporter.metadata.name}:${containerPort}`, name)}/proxy${path}`);
    await until('the metric', async () => /entry_healthy.*name="broken".* 0$/m.test((await scrape()).raw), 120_000);
    expect((await scrape()).raw).toMatch(/entry_healthy.*name="working".* 1$/m);

    const token = await cluster.tokenOf(name, name);
    expect((await cluster.api('GET', pathOf('Secret', 'tls', 'working'), undefined, token)).status).toBe(403);
  });
});
