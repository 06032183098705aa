// The Deployment that runs `ensure --interval`, on the real node and under the admission policy.

import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { POLICY } from '../support/admission-policy.ts';
import { streamOf } from '../support/certmanager.ts';
import { succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { deployWithHelm } from '../support/deploy.ts';
import { cluster, VALIDATING, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { OUR_PODS } from '../support/node/jobs.ts';
import { chartOf, configurations, emptySite, forCertManager, include, PLUGIN } from '../support/node/releases.ts';
import { SLOW_SHUTDOWN } from '../support/node/rollouts.ts';
import { acceptOnlyApiServer, podsOf, readyPods, serverStates } from '../support/node/servers.ts';
import { type NodeSite, nodeSite } from '../support/node/site.ts';
import { bundlesOf, webhooks } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { RELEASED_LOOP } from '../support/released.ts';
import { survives } from '../support/survives.ts';

const kubectlWith = (verb: string, object: object) =>
  cluster.kubectl([verb, '-f', '-'], { input: JSON.stringify(object) });

async function deploy(site: NodeSite, flags = ''): Promise<void> {
  const { stdout } = await succeeds(site.run(`manifests --image ${IMAGE} --interval 10s ${flags}`));
  await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
}

const logOf = ({ namespace }: { namespace: string }) =>
  cluster.kubectl(words(`logs deployment/tls-certgen -n ${namespace}`)).catch(() => '');

function untilReady({ namespace }: NodeSite, isReady: boolean): Promise<void> {
  const readyCount = async () => (await readyPods(namespace, OUR_PODS)).length;
  return until(`the pod to be ready: ${isReady}`, async () => (await readyCount()) === Number(isReady), 180_000);
}

/** Waits until every entry has the Secret's bundle. With SHOW set, it prints how long that took. */
async function repairs(site: NodeSite, what: string): Promise<void> {
  const start = Date.now();
  const { ca } = await site.values();
  const bundles = async () => bundlesOf(await cluster.get(VALIDATING, site.namespace));
  await until(`the repair after ${what}`, async () => (await bundles()).every((bundle) => bundle === ca));
  await site.works();
  if (process.env.SHOW) console.log(`Admissions passed ${Date.now() - start} ms after ${what}.`);
}

withNode('the Deployment of --interval', () => {
  beforeAll(() => cluster.kubectl(['apply', '-f', POLICY]));

  describe.concurrent('that manifests prints', () => {
    test('restores the bundle after the configuration is replaced, recreated or extended', async () => {
      const site = await nodeSite();
      const configuration = (count: number) => webhooks('Validating', site.namespace, site.service, count);
      await site.configure();
      await deploy(site);
      await site.startServers();
      await site.works();

      await kubectlWith('replace', configuration(1));
      await repairs(site, 'kubectl replace');
      await cluster.remove(VALIDATING, site.namespace);
      await kubectlWith('apply', configuration(1));
      await repairs(site, 'deleting and reapplying');
      await kubectlWith('apply', configuration(2));
      await repairs(site, 'adding a webhook');
      const [{ status }] = await podsOf(site.namespace, OUR_PODS);
      expect(status.containerStatuses[0].restartCount).toBe(0);
    });

    test('stays ready while its configuration is missing, and patches the configuration when it appears', async () => {
      const site = await nodeSite();
      await deploy(site);
      await until('the problem', async () => (await logOf(site)).includes('Add --host'), 180_000);
      await untilReady(site, true);
      await site.configure();
      await site.startServers();
      await site.works();
    });

    test('renews a short certificate twice, restarts the servers and drops the old CAs, and no admission fails', async () => {
      const site = await nodeSite();
      await site.configure();
      // A certificate is due after 45 seconds but stays valid, so only a drop can remove its CA.
      await deploy(site, '--validity 10m --renew-before 555s --restart deployment/server --drop-previous-after 5s');
      await site.startServers({ pod: SLOW_SHUTDOWN });
      await site.works();
      await survives(site, async () => {
        for (const _renewal of [1, 2]) {
          const { ca } = await site.values();
          const bundle = async () => bundlesOf(await cluster.get(VALIDATING, site.namespace))[0];
          await until('the drop', async () => !(await bundle()).includes(pemBlocks(ca)[0]), 150_000);
        }
      });
      expect((await serverStates(site.namespace))[0].reviews).toBeGreaterThan(0);
      expect(await logOf(site)).not.toContain('"level":"error"');
    });

    test('is not ready before the served certificate expires while a rollout is paused, until it is resumed', async () => {
      const site = await nodeSite();
      const pause = (paused: boolean) => cluster.merge('Deployment', 'server', { spec: { paused } }, site.namespace);
      await site.configure();
      await succeeds(site.run('ensure --validity 240s'));
      await site.startServers({ pod: SLOW_SHUTDOWN });
      await site.works();
      await pause(true);
      await survives(site, async () => {
        await deploy(site, '--validity 50m --renew-before 230s --restart deployment/server');
        await untilReady(site, true);
        await untilReady(site, false);
        expect(await logOf(site)).toMatch(/which expires at.*the rollout is paused/);
        await pause(false);
        await untilReady(site, true);
      });
      expect(await cluster.kubectl(words(`get events -n ${site.namespace}`))).toMatch(/ServerNotReloaded +secret\/tls/);
    });

    test.each([
      ['can be probed', false, /still present a previous certificate.*the rollout is paused/],
      ['accepts only the API server', true, /could not be probed.*the rollout is paused/],
    ])('renews every minute, and is not ready in time if the paused server %s', async (_name, isHidden, message) => {
      const site = await nodeSite();
      await site.configure();
      await succeeds(site.run('ensure --validity 4m'));
      const [pod] = await site.startServers({ pod: SLOW_SHUTDOWN });
      await site.works();
      await cluster.merge('Deployment', 'server', { spec: { paused: true } }, site.namespace);
      if (isHidden) await acceptOnlyApiServer(site.namespace, pod, 'drop');
      await survives(site, async () => {
        await deploy(site, '--validity=4m --renew-before=3m --restart deployment/server');
        await untilReady(site, true);
        await untilReady(site, false);
      });
      expect(await logOf(site)).toMatch(message);

      // The next renewal must not make the problem look resolved.
      const { cert } = await site.values();
      await until('the next renewal', async () => (await site.values()).cert !== cert, 120_000);
      await sleep(15_000);
      expect([await readyPods(site.namespace, OUR_PODS), await logOf(site)]).toEqual([
        [],
        expect.not.stringContaining('Recovered'),
      ]);
    });

    test('is not ready after its account was recreated, and says to delete the pod', async () => {
      const site = await nodeSite();
      await site.configure();
      await deploy(site);
      await untilReady(site, true);
      await cluster.remove('ServiceAccount', 'tls-certgen', site.namespace);
      await deploy(site);
      await untilReady(site, false);
      expect(await logOf(site)).toMatch(/\(401\).*delete the pod/);
      await cluster.kubectl(words(`delete pod -l ${OUR_PODS} -n ${site.namespace}`));
      await untilReady(site, true);
    });

    test('repairs a webhook on Pods that one sync wipes while it also changes the flags', async () => {
      const site = await nodeSite();
      const configuration = webhooks('Validating', site.namespace, site.service, 2);
      await site.configure();
      await deploy(site);
      await site.startServers();
      await untilReady(site, true);
      Object.assign(configuration.webhooks[1], {
        objectSelector: {},
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': site.namespace } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
      });
      await deploy(site, '--log-level debug');
      await kubectlWith('replace', configuration);
      await cluster.kubectl(words(`rollout status deployment/tls-certgen -n ${site.namespace} --timeout 3m`));
      await repairs(site, 'the sync');
    });

    test.each([
      ['client-side', []],
      ['server-side', ['--server-side']],
    ])('replaces the last release, whose Deployment works with the new image, by a %s apply', async (name, flags) => {
      const site = await nodeSite(`released-${name}`);
      const apply = (input: string) => cluster.kubectl(['apply', ...flags, '-f', '-'], { input });
      await site.configure();
      await apply(streamOf(RELEASED_LOOP).replaceAll('released', site.namespace).replace('IMAGE', IMAGE));
      await site.startServers();
      await site.works();
      await kubectlWith('replace', webhooks('Validating', site.namespace, site.service));
      await repairs(site, 'kubectl replace');
      expect(await logOf(site)).not.toMatch(/"level":"(error|warning)"/);

      await apply((await succeeds(site.run(`manifests --image ${IMAGE} --interval 10s`))).stdout);
      await cluster.kubectl(words(`rollout status deployment/tls-certgen -n ${site.namespace} --timeout 3m`));
      expect((await cluster.get('Deployment', 'tls-certgen', site.namespace)).spec.strategy.type).toBe('RollingUpdate');
    });
  });

  test('of the library chart can be switched on and off, repairs after a rollback, and leaves nothing behind', async () => {
    const { site, deploy: release } = await emptySite();
    const chart = async (count: number, more = '') => chartOf(configurations(site, count), include(site, more));
    const deployments = () => cluster.kubectl(words(`get deployments -o name -n ${site.namespace}`));
    const INTERVAL = '"interval" "10s"';

    await release(`install app ${await chart(1)}`, 2);
    const { uid } = (await site.secret()).metadata;
    await release(`upgrade app ${await chart(2, INTERVAL)}`, 4);
    expect(await deployments()).toBe('deployment.apps/tls-certgen\n');
    await release(`upgrade app ${await chart(1)}`, 2);
    expect(await deployments()).toBe('');
    await release('rollback app 2', 4);

    // No Job runs for this change, so only the Deployment can repair it.
    await kubectlWith('replace', configurations(site, 2)[0]);
    await until('the repair', async () => (await site.bundles()).every(Boolean));
    await site.works();
    expect((await site.secret()).metadata.uid).toBe(uid);

    expect(await deployWithHelm(site.namespace, 'uninstall app')).toMatchObject({ code: 0 });
    const left = async () => {
      const lists = await Promise.all(
        ['Secret', 'Pod', 'Deployment', 'Job'].map((kind) => cluster.must('GET', pathOf(kind, '', site.namespace))),
      );
      return lists.flatMap(({ items }) => items.map(({ metadata }) => metadata.name));
    };
    await expect.poll(left, { timeout: 90_000, interval: 500 }).toEqual([]);
  });

  test('of the Helm plugin restores a webhook that a rollback brings back', async () => {
    const { site, helm } = await emptySite();
    const install = async (verb: string, count: number) =>
      helm(`${verb} app ${await chartOf(forCertManager(site, count))} ${PLUGIN} --post-renderer-args=--interval=10s`);
    const repaired = async (entries: number, what: string) => {
      const start = Date.now();
      await until('the bundles', async () => (await site.bundles()).filter(Boolean).length === entries);
      await site.reload('tls.crt', 'tls.key').then(site.works);
      if (process.env.SHOW) console.log(`Admissions passed ${Date.now() - start} ms after ${what}.`);
    };
    await install('install', 2);
    await repaired(4, 'helm install');
    await install('upgrade', 1);
    await helm('rollback app 1');
    await repaired(4, 'helm rollback');
    expect(await cluster.kubectl(words(`get jobs -o name -n ${site.namespace}`))).toBe('');
    // --rerun, which the plugin always passes, has not changed the Deployment.
    expect((await cluster.get('Deployment', 'tls-certgen', site.namespace)).metadata.generation).toBe(1);
  });
});
