// From install to uninstall, with the real Job controller, quota and garbage collector.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { withControllers } from '../support/controllers.ts';
import { deployWithHelm, OUR_PODS } from '../support/deploy.ts';
import { type App, app, cluster, relay, VALIDATING, webhookServer } from '../support/e2e.ts';
import { exampleChart } from '../support/helm.ts';
import { apiService, bundlesOf, documentsOf, secret } from '../support/objects.ts';
import { foreignValues, verifies } from '../support/openssl.ts';
import { podOf, whyNoPods } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { lacking, ROOT, skipBecause } from '../support/tools.ts';
import { admit } from '../support/webhook.ts';
import { podsOf, workload } from '../support/workloads.ts';

const addAccount = ({ namespace }: App, name: string, metadata: object = {}) =>
  cluster.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace, ...metadata } });
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid });
const ownersOf = async (site: App) => (await site.secret()).metadata.ownerReferences;

withControllers('from install to uninstall', () => {
  describe('--owner', () => {
    test.each(['ServiceAccount', 'Deployment'] as const)(
      'the Secret goes with its %s, at the cost of one read',
      async (kind) => {
        const site = await app();
        const owner = await (kind === 'ServiceAccount'
          ? addAccount(site, 'server')
          : cluster.create(workload(kind, site.namespace)));
        const via = await relay();
        await succeeds(site.create(`--owner ${kind}/server`, { via }));
        expect(via.calls()).toEqual([`GET ${kind.toLowerCase()}s/server`, 'GET secrets/tls', 'POST secrets']);
        expect(await ownersOf(site)).toEqual([referenceTo(owner)]);
        await cluster.remove(kind, 'server', site.namespace);
        await until('the Secret to go', async () => !(await cluster.exists('Secret', 'tls', site.namespace)));
      },
    );

    test('one that comes late or anew is taken, others stay, and a second run writes nothing', async () => {
      const site = await app();
      const early = await succeeds(site.ensure('--owner sa/server'));
      expect(early.warnings).toEqual([expect.stringMatching(/server is not made the owner .* does not exist/)]);
      const values = await site.values();

      const other = referenceTo(await addAccount(site, 'other'));
      const first = referenceTo(await addAccount(site, 'server'));
      await cluster.merge('Secret', 'tls', { metadata: { ownerReferences: [other] } }, site.namespace);
      expect((await succeeds(site.ensure('--owner sa/server'))).said).toMatch(/now goes when ServiceAccount/);
      expect(await ownersOf(site)).toEqual([other, first]);

      await cluster.remove('ServiceAccount', 'server', site.namespace);
      const second = referenceTo(await addAccount(site, 'server'));
      await succeeds(site.ensure('--owner sa/server'));
      expect(await ownersOf(site)).toEqual([other, second]);
      const via = await relay();
      await succeeds(site.ensure('--owner sa/server', { via }));
      expect(via.writes()).toEqual([]);
      expect(await site.values()).toEqual(values);
    });

    test('a hook, or an object that is being deleted, is not taken', async () => {
      const site = await app();
      await addAccount(site, 'helm', { annotations: { 'helm.sh/hook': 'pre-install' } });
      await addAccount(site, 'argo', { annotations: { 'argocd.argoproj.io/hook': 'PreSync' } });
      await addAccount(site, 'going', { finalizers: ['example.com/hold'] });
      await cluster.remove('ServiceAccount', 'going', site.namespace);
      for (const [name, why] of Object.entries({ helm: 'is a hook', argo: 'is a hook', going: 'being deleted' })) {
        expect((await succeeds(site.create(`--owner sa/${name}`))).warnings).toEqual([expect.stringContaining(why)]);
        expect(await ownersOf(site)).toBeUndefined();
      }
    });

    test('a foreign Secret is not written, unless it is adopted', async () => {
      const site = await app();
      const owner = await addAccount(site, 'server');
      const before = await cluster.create(secret(site.namespace, foreignValues([site.host])));
      expect((await succeeds(site.create('--owner sa/server'))).warnings.join()).toMatch(/not made the owner.*--adopt/);
      expect(await site.secret()).toEqual(before);
      await succeeds(site.create('--owner sa/server --adopt'));
      expect(await ownersOf(site)).toEqual([referenceTo(owner)]);
    });

    test('a missing right is a warning', async () => {
      const site = await app();
      await addAccount(site, 'server');
      const readsAccounts = { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get'] };
      for (const [rules, denied] of [
        [[], 'get serviceaccounts'],
        [[readsAccounts], 'update secrets'],
      ] as const) {
        const token = await cluster.account(site.namespace, ['get', 'create'], [...rules]);
        const { warnings } = await succeeds(site.create('--owner sa/server', { token }));
        expect(warnings).toEqual([expect.stringContaining(denied)]);
        expect(await ownersOf(site)).toBeUndefined();
      }
    });
  });

  test('under a quota on limits.cpu, the pod is admitted only with --overrides', async () => {
    const site = await app();
    const { namespace } = site;
    const spec = { hard: { 'limits.cpu': '1' } };
    await cluster.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'cpu', namespace }, spec });
    await until('the quota', async () => (await cluster.get('ResourceQuota', 'cpu', namespace)).status.used);
    const apply = async (flags: string) => {
      const { stdout } = await succeeds(site.run(`manifests --image i --webhook-name ${namespace} ${flags}`));
      await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
    };
    await apply('');
    await until('the refusal', async () =>
      (await cluster.api('GET', pathOf('Event', '', namespace))).raw.includes('must specify limits.cpu'),
    );
    await apply('--overrides {"spec":{"template":{"spec":{"containers":[{"resources":{"limits":{"cpu":"500m"}}}]}}}}');
    await until('the pod', async () => (await podsOf(namespace, OUR_PODS)).length > 0);
    expect((await podsOf(namespace, OUR_PODS)).map((pod) => pod.spec.containers[0].resources.limits)).toEqual([
      { cpu: '500m', memory: '256Mi' },
    ]);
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
      // A DaemonSet's controller picks nodes by the scheduler's rules.
      const { affinity, nodeSelector, tolerations } = podOf(
        documentsOf(readFileSync(join(ROOT, 'manifests', file), 'utf8')).at(-1),
      );
      const daemonSet = workload('DaemonSet', namespace);
      Object.assign(daemonSet.spec.template.spec, { affinity, nodeSelector, tolerations });
      await cluster.create(daemonSet);
      onTestFinished(() => cluster.remove('DaemonSet', 'server', namespace));
      await expect
        .poll(async () => (await cluster.get('DaemonSet', 'server', namespace)).status, { timeout: 60_000 })
        .toMatchObject({ desiredNumberScheduled: 2 });
    },
  );

  describe.skipIf(lacking('helm') || skipBecause(whyNoPods()))('with Helm', () => {
    const WAIT = '--wait --wait-for-jobs --timeout 2m';

    test('the example installs, upgrades, rolls back, and leaves nothing behind', async () => {
      const namespace = await cluster.namespace();
      const chart = await exampleChart({ 'server.yaml': JSON.stringify(workload('Deployment', namespace)) });
      const release = async (line: string) => {
        const { code, stderr } = await deployWithHelm(namespace, line);
        expect(code, stderr).toBe(0);
        const values = await cluster.values(namespace, 'webhook-tls');
        expect(bundlesOf(await cluster.get(VALIDATING, namespace))).toEqual([values.ca]);
        return values;
      };
      const jobs = () => cluster.kubectl(words(`get jobs -o name -n ${namespace}`));

      const installed = await release(`install app ${chart} --wait --timeout 2m`);
      const { spec } = await cluster.get('Service', 'webhook', namespace);
      (await webhookServer(spec.ports[0].port, spec.clusterIP)).load({ cert: installed.cert, key: installed.key });
      await until('an admission', async () => (await admit(cluster, namespace)) === '');

      const firstJob = await jobs();
      const { resourceVersion } = (await cluster.get(VALIDATING, namespace)).metadata;
      expect(await release(`upgrade app ${chart} ${WAIT}`)).toEqual(installed);
      expect(await jobs()).not.toContain(firstJob);
      // So the bundle was not wiped and put back.
      expect((await cluster.get(VALIDATING, namespace)).metadata.resourceVersion).toBe(resourceVersion);

      const renewing = 'certgen.validity=90d,certgen.schedule=@yearly,certgen.restart={deployment/server}';
      const renewed = await release(`upgrade app ${chart} ${WAIT} --set ${renewing}`);
      expect(renewed.cert).not.toBe(installed.cert);
      expect(verifies(renewed.ca, installed.cert)).toBe(true);
      expect(JSON.stringify(await cluster.get('Deployment', 'server', namespace))).toContain('restart.webhook-certgen');

      // Nothing would renew the 90 days any more.
      expect((await release(`rollback app 1 ${WAIT}`)).cert).not.toBe(renewed.cert);
      expect(await admit(cluster, namespace)).toBe('');

      await release(`upgrade app ${chart} ${WAIT} --set certgen.schedule=@yearly`);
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
    });

    test('a rendered insecureSkipTLSVerify fails the next upgrade as documented, until it is taken out', async () => {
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
