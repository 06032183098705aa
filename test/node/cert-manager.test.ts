// Operators that ask for cert-manager, in the cases that need a Job or a controller.

import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { operator, streamOf } from '../support/certmanager.ts';
import { pathOf } from '../support/cluster.ts';
import { cluster, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { jobSucceeds } from '../support/node/jobs.ts';
import { expectCleanRun } from '../support/node/printed-jobs.ts';
import { control, podsOf, SERVER_PORT, serverWorkload, startServers } from '../support/node/servers.ts';
import { documentsOf } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';
import {
  apply,
  deployLive,
  EXAMPLE,
  emptySite,
  expectAdopted,
  expectExampleWorks,
  managed,
  QUICK,
  reload,
  render,
} from '../support/operator.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';

const jobsIn = (manifests: string) => documentsOf(manifests).filter(({ kind }) => kind === 'Job');

function startOperator() {
  const entryPoints = [join(import.meta.dirname, '../support/node/operator-server.ts')];
  const [{ text }] = buildSync({ entryPoints, bundle: true, platform: 'node', write: false }).outputFiles;
  const container = { command: ['node', '--eval', text] };
  return startServers('gadgets', { app: 'gadgets', mounts: ['webhook-tls', 'api-tls'], container });
}

withNode('an operator without cert-manager', () => {
  test('serves an admission, a conversion and an aggregated API after the Jobs from "manifests -f"', async () => {
    const { stdout } = await render(`manifests --image ${IMAGE}`, EXAMPLE);
    await apply(stdout);
    onTestFinished(() => cluster.remove('APIService', 'v1.usage.example.com'));
    expect(jobsIn(stdout)).toHaveLength(2);
    for (const job of jobsIn(stdout)) expect((await expectCleanRun(job))[0].said).not.toContain('Next:');

    const [pod] = await startOperator();
    await expectExampleWorks(() => control('gadgets', pod));
  });

  test('starts although its own webhooks on Pods and Deployments are applied before the Deployment of --interval', async () => {
    const namespace = await cluster.namespace();
    const [self, serving, , target] = operator({ name: 'hook', namespace, port: SERVER_PORT }, QUICK);
    Object.assign(target.webhooks[0], {
      objectSelector: {},
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [
        { apiGroups: ['', 'apps'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods', 'deployments'] },
      ],
    });
    const { stdout } = await render(`manifests --image ${IMAGE} --interval 10s`, streamOf([self, serving, target]));
    const spec = { selector: { app: 'hook' }, ports: [{ port: SERVER_PORT }] };
    await cluster.create({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'hook', namespace }, spec });
    await cluster.create(serverWorkload(namespace));
    await until("the server's pod", async () => (await podsOf(namespace)).length === 1);

    const pod = { metadata: { name: 'any' }, spec: { containers: [{ name: 'c', image: IMAGE }] } };
    const createPod = async () => (await cluster.api('POST', `${pathOf('Pod', '', namespace)}?dryRun=All`, pod)).status;
    await apply(streamOf(documentsOf(stdout).filter(({ kind }) => kind === target.kind)));
    await until('the webhook to block pods', async () => (await createPod()) === 500);
    await apply(stdout);
    await until('the webhook to admit pods', async () => (await createPod()) === 201, 120_000);
  });

  test('migrates from cert-manager with "manifests --adopt", and no admission fails', async () => {
    const { site, input } = await managed();
    await survives(site, async () => {
      const { stdout } = await render(`manifests --image ${IMAGE} --adopt --settle 300ms`, input);
      await apply(stdout, '--server-side --force-conflicts');
      const [{ said }] = await jobSucceeds(site.namespace, jobsIn(stdout)[0].metadata.name);
      expect(said).not.toContain('Next:');
      await reload(site);
    });
    await expectAdopted(site);
  });

  test('has its previous CA dropped by "ensure --live" after its Deployment has rolled out', async () => {
    const { site, input } = await emptySite();
    const withServer = `${input}---\n${streamOf([serverWorkload(site.namespace, { replicas: 0 })])}`;
    const deploy = (flags = '') =>
      deployLive(withServer, `--restart deployment/server --drop-previous-after 0 ${flags}`);
    for (const flags of ['', '--renew', '']) await deploy(flags).then(() => reload(site));
    await until('the rollout', async () => {
      const { metadata, status } = await cluster.get('Deployment', 'server', site.namespace);
      return status.observedGeneration === metadata.generation;
    });
    await survives(site, deploy);
    expect((await site.bundles()).map((bundle) => pemBlocks(bundle).length)).toEqual([1, 1]);
  });
});
