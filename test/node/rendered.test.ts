// Runs the Jobs that "manifests" prints, with only the RBAC that it prints for them.

import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { confinedAccount, POLICY } from '../support/admission-policy.ts';
import { succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { type App, app, cluster, relay, VALIDATING, withNode } from '../support/e2e.ts';
import { API_PORT } from '../support/node/config.ts';
import { IMAGE, IMAGE_ALIASES } from '../support/node/images.ts';
import { jobResults, jobSucceeds, runPod, trigger } from '../support/node/jobs.ts';
import {
  applyObjects,
  blockKubernetesService,
  expectCleanRun,
  labelAsControlPlane,
  runInOrder,
} from '../support/node/printed-jobs.ts';
import { podsOf } from '../support/node/servers.ts';
import { bundlesOf, crd, documentsOf } from '../support/objects.ts';
import { podOf } from '../support/pod.ts';
import { until } from '../support/process.ts';

async function print(site: App, flags: string, ...more: string[]): Promise<string> {
  const args = [...words(`manifests --image ${IMAGE} --webhook-name ${site.namespace} ${flags}`), ...more];
  return (await succeeds(site.run(args))).stdout;
}

/** Applies what "manifests" prints, and returns the Jobs and CronJobs as the API server stores them. */
async function apply(site: App, flags: string, ...more: string[]) {
  const input = await print(site, flags, ...more);
  await cluster.kubectl(['apply', '-f', '-'], { input });
  const jobs = documentsOf(input).filter(({ kind }) => kind.endsWith('Job'));
  return Promise.all(jobs.map(({ kind, metadata }) => cluster.get(kind, metadata.name, site.namespace)));
}

/** Loads the Secret into the server, waits for an admission, and returns the certificate. */
async function serve(site: App): Promise<string> {
  await site.reload();
  await site.works();
  return (await site.values()).cert;
}

async function runAndServe(site: App, job): Promise<string> {
  await expectCleanRun(job);
  return serve(site);
}

withNode('a Job that "manifests" prints', () => {
  beforeAll(labelAsControlPlane);

  test.each(['', '--patch-mode patch'])(
    'installs, and renews when it is applied again with another image, with "%s"',
    async (mode) => {
      const site = await app();
      const [named, grouped] = [`as.${site.namespace}.example.com`, `bs.group.${site.namespace}.example.com`];
      for (const name of [named, grouped]) await cluster.create(crd(name, site.service));
      const flags = `${mode} --crds ${named} --crd-api-groups group.${site.namespace}.example.com --schedule @daily --settle 1s`;
      const [job, cronJob] = await apply(site, flags);
      const first = await runAndServe(site, job);
      expect(await runAndServe(site, cronJob)).toBe(first);
      expect(cronJob.spec).toMatchObject({ schedule: '@daily', concurrencyPolicy: 'Forbid' });

      const [newJob, newCronJob] = await apply(site, `${flags} --image ${IMAGE_ALIASES[0]} --validity 90d`);
      expect(podOf(newCronJob).containers[0].image).toBe(IMAGE_ALIASES[0]);
      podOf(newCronJob).containers[0].args.push('--probe=none');
      expect(podOf(newCronJob)).toEqual(podOf(newJob));
      expect(await runAndServe(site, newJob)).not.toBe(first);
      for (const name of [named, grouped])
        expect(bundlesOf(await cluster.get('CustomResourceDefinition', name))).toEqual([(await site.values()).ca]);

      const token = await cluster.tokenOf(site.namespace, podOf(job).serviceAccountName);
      for (const path of [pathOf('Secret', 'other', site.namespace), pathOf(VALIDATING, 'other')])
        expect((await cluster.api('GET', path, undefined, token)).status).toBe(403);
    },
  );

  test.each(['helm', 'argocd'])('installs and renews as %s hooks', async (hook) => {
    const site = await app();
    async function deploy(flags = '') {
      await runInOrder(documentsOf(await print(site, `--hook ${hook} --host ${site.host} --settle 1s ${flags}`)));
      return serve(site);
    }
    const first = await deploy();
    expect(await deploy('--renew')).not.toBe(first);
  });

  test("reaches the API server at the node's address with --api-server host-ip", async () => {
    await blockKubernetesService();
    const site = await app();
    const [job] = await apply(site, `--control-plane --api-server host-ip:${API_PORT}`);
    expect(await runAndServe(site, job)).toContain('BEGIN CERTIFICATE');
  });

  test("reaches the API server at the address and port in --api-server, or says why not in the pod's status", async () => {
    await blockKubernetesService();
    const site = await app();
    const via = await relay({ host: cluster.testHost });
    const wrong = await relay({ host: cluster.testHost, before: () => ({ status: 404 }) });
    const flagsFor = ({ port }) => `--control-plane --api-server ${cluster.testHost}:${port}`;
    const [job] = await apply(site, flagsFor(via));
    const [failing] = await apply(site, flagsFor(wrong), '--overrides={"spec":{"backoffLimit":0}}');
    await runAndServe(site, job);
    expect(via.writes()).toContain('POST secrets');

    await jobResults(site.namespace, failing.metadata.name);
    const [pod] = await podsOf(site.namespace, `job-name=${failing.metadata.name}`);
    expect(pod.status.containerStatuses[0].state.terminated).toMatchObject({
      exitCode: 1,
      message: expect.stringMatching(/"level":"error".*the response is not from a Kubernetes API server/),
    });
  });

  test('gives the container each value as it was typed', async () => {
    const site = await app();
    const values = [
      'a "b" \'c\' `d` $(KUBERNETES_SERVICE_HOST) $$ $',
      'one\n  two: #3\n---\n',
      'on',
      '0440',
      'é\u0085\u2028\ufeff\t😀 ',
      '{{ x }}',
    ];
    const [job] = await apply(
      site,
      '--api-server=',
      ...values.map((value, index) => `--annotation=k${index}=${value}`),
    );
    await runAndServe(site, job);
    const { annotations } = (await site.secret()).metadata;
    expect(values.map((_, index) => annotations[`k${index}`])).toEqual(values);
  });

  test('installs, renews, restarts and drops under the admission policy', async () => {
    const { names, job, cronJob } = await confinedAccount();
    onTestFinished(async () => {
      await cluster.remove('APIService', names.APIService);
      await cluster.kubectl(['delete', '-f', POLICY]);
    });
    await applyObjects([job, cronJob]);
    const [installed] = await jobSucceeds('app', job.metadata.name);

    const pod = podOf(cronJob);
    pod.containers[0].args.push('--renew');
    const renewed = await succeeds(runPod('app', pod).then(([result]) => result));
    await until('the rollout', async () => {
      const { metadata, status } = await cluster.get('Deployment', 'server', 'app');
      return status.observedGeneration === metadata.generation;
    });
    const [scheduled] = await jobSucceeds('app', await trigger('app', cronJob.metadata.name));

    const actions = [installed, renewed, scheduled].flatMap(({ logs }) => logs.map(({ action }) => action));
    expect(actions).toEqual(expect.arrayContaining(['create', 'patch', 'stage', 'promote', 'restart', 'drop']));
    expect((await cluster.get(VALIDATING, 'app')).metadata.annotations).toHaveProperty(['webhook-certgen/shared']);
  });
});
