// Tests an installation from start to finish, with real Job pods, resource quotas and garbage collection.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { deployWithHelm } from '../support/deploy.ts';
import { app, cluster, relay, VALIDATING, withNode } from '../support/e2e.ts';
import { exampleChart } from '../support/helm.ts';
import { IMAGE } from '../support/node/images.ts';
import { jobSucceeds, OUR_PODS } from '../support/node/jobs.ts';
import { untilPodsAdmit, untilServing } from '../support/node/rollouts.ts';
import { podsOf, serverWorkload } from '../support/node/servers.ts';
import { apiService, bundlesOf, documentsOf } from '../support/objects.ts';
import { verifies } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { lacking, ROOT } from '../support/tools.ts';
import { admit } from '../support/webhook.ts';
import { workload } from '../support/workloads.ts';

withNode('from install to uninstall', () => {
  test.each(['ServiceAccount', 'Deployment'] as const)(
    'with --owner, the Secret is deleted with its %s, at the cost of one read',
    async (kind) => {
      const site = await app();
      const { namespace } = site;
      const account = { apiVersion: 'v1', kind, metadata: { name: 'server', namespace } };
      const { apiVersion, metadata } = await cluster.create(
        kind === 'Deployment' ? workload(kind, namespace) : account,
      );
      const via = await relay();
      await succeeds(site.create(`--owner ${kind}/server`, { via }));
      expect(via.calls()).toEqual(['GET secrets/tls', `GET ${kind.toLowerCase()}s/server`, 'POST secrets']);
      expect((await site.secret()).metadata.ownerReferences).toEqual([
        { apiVersion, kind, name: 'server', uid: metadata.uid },
      ]);
      await cluster.remove(kind, 'server', namespace);
      await until('the Secret to be deleted', async () => !(await cluster.exists('Secret', 'tls', namespace)));
    },
  );

  test('under a quota on limits.cpu, the pod is admitted only with --overrides', async () => {
    const site = await app();
    const { namespace } = site;
    const spec = { hard: { 'limits.cpu': '1' } };
    await cluster.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'cpu', namespace }, spec });
    await until('the quota', async () => (await cluster.get('ResourceQuota', 'cpu', namespace)).status.used);
    const apply = async (flags: string) => {
      const { stdout } = await succeeds(site.run(`manifests --image ${IMAGE} --webhook-name ${namespace} ${flags}`));
      await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
      return documentsOf(stdout).at(-1).metadata.name;
    };
    await apply('');
    await until('the refusal', async () =>
      (await cluster.api('GET', pathOf('Event', '', namespace))).raw.includes('must specify limits.cpu'),
    );
    const job = await apply(
      '--overrides {"spec":{"template":{"spec":{"containers":[{"resources":{"limits":{"cpu":"500m"}}}]}}}}',
    );
    await jobSucceeds(namespace, job);
    expect((await podsOf(namespace, OUR_PODS)).map((pod) => pod.spec.containers[0].resources.limits)).toEqual([
      { cpu: '500m', memory: '256Mi' },
    ]);
    await site.reload().then(site.works);
  });

  test.each(['control-plane.yaml', 'control-plane-own-certificate.yaml'])(
    '%s selects the control-plane nodes of kubeadm and of k3s',
    async (file) => {
      const namespace = await cluster.namespace();
      const role = 'node-role.kubernetes.io/control-plane';
      const nodes = { kubeadm: { [role]: '' }, k3s: { [role]: 'true' }, worker: {} };
      for (const [name, labels] of Object.entries(nodes)) {
        await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels } });
        onTestFinished(() => cluster.remove('Node', name));
      }
      // These nodes have no kubelet. The DaemonSet controller counts the ones that match, by the scheduler's rules.
      const job = documentsOf(readFileSync(join(ROOT, 'manifests', file), 'utf8')).at(-1);
      const { affinity, nodeSelector, tolerations } = job.spec.template.spec;
      const daemonSet = workload('DaemonSet', namespace);
      Object.assign(daemonSet.spec.template.spec, { affinity, nodeSelector, tolerations });
      await cluster.create(daemonSet);
      onTestFinished(() => cluster.remove('DaemonSet', 'server', namespace));
      await expect
        .poll(async () => (await cluster.get('DaemonSet', 'server', namespace)).status, { timeout: 60_000 })
        .toMatchObject({ desiredNumberScheduled: 2 });
    },
  );

  describe.skipIf(lacking('helm'))('with Helm', () => {
    const WAIT = '--wait --wait-for-jobs --timeout 2m';

    test('the example chart installs, upgrades, rolls back, and leaves nothing behind', async () => {
      const namespace = await cluster.namespace();
      const server = serverWorkload(namespace, { app: 'webhook', mounts: ['webhook-tls'] });
      const chart = await exampleChart({ 'server.yaml': JSON.stringify(server) });
      const release = async (line: string) => {
        const { code, stderr } = await deployWithHelm(namespace, line);
        expect(code, stderr).toBe(0);
        const { 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key } = await cluster.values(namespace, 'webhook-tls');
        expect(bundlesOf(await cluster.get(VALIDATING, namespace))).toEqual([ca]);
        return { ca, cert, key };
      };
      const jobs = () => cluster.kubectl(words(`get jobs -o name -n ${namespace}`));

      // Helm waits for the server's pod, which cannot start until the Job has created the Secret.
      const installed = await release(`install app ${chart} --wait --timeout 2m`);
      await untilServing(namespace, [installed.cert]);
      await untilPodsAdmit(namespace, 1);

      const firstJob = await jobs();
      const { resourceVersion } = (await cluster.get(VALIDATING, namespace)).metadata;
      expect(await release(`upgrade app ${chart} ${WAIT}`)).toEqual(installed);
      expect(await jobs()).not.toContain(firstJob);
      // An unchanged resourceVersion shows that the upgrade did not remove the bundle and restore it.
      expect((await cluster.get(VALIDATING, namespace)).metadata.resourceVersion).toBe(resourceVersion);
      expect(await admit(cluster, namespace)).toBe('');

      const renewing = 'certgen.validity=90d,certgen.schedule=@yearly,certgen.restart={deployment/server}';
      const renewed = await release(`upgrade app ${chart} ${WAIT} --set ${renewing}`);
      expect(renewed.cert).not.toBe(installed.cert);
      expect(verifies(renewed.ca, installed.cert)).toBe(true);
      expect(JSON.stringify(await cluster.get('Deployment', 'server', namespace))).toContain('restart.webhook-certgen');
      await untilServing(namespace, [renewed.cert]);
      await untilPodsAdmit(namespace, 1);

      // The rollback removes the CronJob, so its Job must replace the 90-day certificate.
      expect((await release(`rollback app 1 ${WAIT}`)).cert).not.toBe(renewed.cert);
      expect(await admit(cluster, namespace)).toBe('');

      await release(`upgrade app ${chart} ${WAIT} --set certgen.schedule=@yearly`);
      await untilPodsAdmit(namespace, 1);
      const left = async () => {
        const ours = `serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings -l ${OUR_PODS}`;
        const lists = [ours, 'secrets,jobs,cronjobs,pods'].map((what) =>
          cluster.kubectl(words(`get ${what} -o name -n ${namespace}`)),
        );
        // Other tests have ClusterRoles too, and Kubernetes 1.21 gives every ServiceAccount a Secret.
        return words((await Promise.all(lists)).join('')).filter((name) => !/\/(tls-certgen|default-token)/.test(name));
      };
      expect(await left()).toEqual(expect.arrayContaining(['secret/webhook-tls', 'cronjob.batch/webhook-tls-certgen']));
      expect(await deployWithHelm(namespace, 'uninstall app')).toMatchObject({ code: 0 });
      await expect.poll(left, { timeout: 60_000, interval: 250 }).toEqual([]);
      // The server is gone, so a webhook configuration that was left behind would reject this request.
      expect(await admit(cluster, namespace)).toBe('');
    });

    test('a rendered insecureSkipTLSVerify fails the next upgrade as documented, until it is removed', async () => {
      const namespace = await cluster.namespace();
      const target = apiService('v1.example.com', { name: 'webhook', namespace });
      onTestFinished(() => cluster.remove('APIService', 'v1.example.com'));
      const chartWith = (insecureSkipTLSVerify?: true) =>
        exampleChart({ 'api.yaml': JSON.stringify({ ...target, spec: { ...target.spec, insecureSkipTLSVerify } }) });
      const flags = `${WAIT} --set certgen.apiServices={v1.example.com}`;
      const chart = await chartWith(true);
      expect(await deployWithHelm(namespace, `install app ${chart} ${flags}`)).toMatchObject({ code: 0 });

      const { stderr } = await deployWithHelm(namespace, `upgrade app ${chart} ${flags}`);
      const quoted = /^UPGRADE FAILED: .*insecureSkipTLSVerify.*/m.exec(
        readFileSync(join(ROOT, 'docs/troubleshooting.md'), 'utf8'),
      ) ?? ['no message'];
      for (const part of quoted[0].split('...')) expect(stderr).toContain(part);
      expect(await deployWithHelm(namespace, `upgrade app ${await chartWith()} ${flags}`)).toMatchObject({ code: 0 });
    });
  });
});
