// Jobs and real pods in the situations where a run cannot see everything. Each case ends in a real admission.

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { certificate, issuer, streamOf } from '../support/certmanager.ts';
import { fails, succeeds } from '../support/cli.ts';
import { cluster, MUTATING, VALIDATING, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { jobResults, jobSucceeds, trigger } from '../support/node/jobs.ts';
import { applyObjects } from '../support/node/printed-jobs.ts';
import { servedCertificates } from '../support/node/rollouts.ts';
import { acceptOnlyApiServer, control, type ServerOptions } from '../support/node/servers.ts';
import { type NodeSite, nodeSite } from '../support/node/site.ts';
import { documentsOf, webhooks } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';
import { render } from '../support/operator.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';

const NO_RETRY = '--overrides {"spec":{"backoffLimit":0}}';
const RESTART = '--restart deployment/server';
const caCount = async (site: NodeSite) => pemBlocks((await site.values()).ca).length;

/** Returns a working webhook whose pods never reload their certificate. */
async function installed(flags = '', options: ServerOptions = {}) {
  const site = await nodeSite();
  await site.configure();
  await succeeds(site.run(`ensure ${flags}`));
  const pods = await site.startServers({ pod: { terminationGracePeriodSeconds: 10 }, ...options });
  await site.works();
  return { site, pods };
}

/** Applies what "manifests" prints for the flags, and returns the result of its Job. */
async function runJob(site: NodeSite, flags: string) {
  const objects = documentsOf((await succeeds(site.run(`manifests --image ${IMAGE} ${NO_RETRY} ${flags}`))).stdout);
  await applyObjects(objects);
  const [result] = await jobResults(site.namespace, objects.find(({ kind }) => kind === 'Job').metadata.name);
  return result;
}

async function untilReloaded(site: NodeSite): Promise<void> {
  const { cert } = await site.values();
  await until('the rollout', async () => `${await servedCertificates(site.namespace)}` === cert, 120_000);
}

async function addSecondConfiguration(site: NodeSite): Promise<string> {
  await cluster.create(webhooks('Mutating', site.namespace, site.service));
  const flag = `--mutating-name=${site.namespace}`;
  await succeeds(site.run(`patch ${flag}`));
  await site.works();
  return flag;
}

withNode('a run that nobody watches', () => {
  describe.concurrent('on the node', () => {
    test('keeps the CA while the probes of a Job are reset, unless --force is set', async () => {
      const { site, pods } = await installed();
      await succeeds(site.run('ensure --renew'));
      await acceptOnlyApiServer(site.namespace, pods[0], 'tcp flags & psh == psh reject with tcp reset');

      await survives(site, async () => {
        await fails(runJob(site, '--drop-previous --timeout 10s'), 1, /ECONNRESET.*old key is still trusted.*--force/);
        await succeeds(runJob(site, '--drop-previous-after 0'), /Could not check.*until a later run drops it/);
        expect(await caCount(site)).toBe(2);
        await control(site.namespace, pods[0], { serves: (await site.values()) as never });
        await succeeds(runJob(site, '--drop-previous-after 0 --force'), 'Dropped 1 previous CA');
      });
      expect([await caCount(site), await site.admit()]).toEqual([1, '']);
    });

    test('keeps the CA of the only pod while that pod is not ready', async () => {
      const { site, pods } = await installed();
      await succeeds(site.run('ensure --renew'));
      await control(site.namespace, pods[0], { ready: false });
      await until('the pod to leave the Service', async () => (await site.admit()) !== '');
      await succeeds(site.run('patch --drop-previous-after 0'), `yet: pod ${site.namespace}/${pods[0]}`);
      await succeeds(runJob(site, '--drop-previous-after 0'), `yet: pod ${site.namespace}/${pods[0]}`);
      await control(site.namespace, pods[0], { ready: true });
      await site.works();
    });

    test('a Job that leaves out a second configuration fails, and works with the flag that it prints', async () => {
      const { site } = await installed();
      const flag = await addSecondConfiguration(site);
      const { cert } = await site.values();
      await survives(site, async () => {
        await fails(runJob(site, '--validity 90d'), 1, `Add ${flag} to the command`);
        expect((await site.values()).cert).toBe(cert);
        await succeeds(runJob(site, `--validity 90d ${flag} ${RESTART}`), 'Promoted');
        await untilReloaded(site);
      });
    });

    test('the CronJob of a Certificate with no target waits for a webhook that was patched by hand', async () => {
      const site = await nodeSite();
      const { namespace } = site;
      const manifests = streamOf([issuer('self', undefined, namespace), certificate({}, 'serving', namespace)]);
      async function deploy(flags: string): Promise<string> {
        const line = `manifests --image ${IMAGE} --schedule @daily --key-type ecdsa-p256 ${NO_RETRY} ${flags}`;
        const objects = documentsOf((await render(line, manifests)).stdout);
        await applyObjects(objects);
        return objects.find(({ kind }) => kind === 'Job').metadata.name;
      }
      await jobSucceeds(namespace, await deploy(''));
      await site.configure();
      await succeeds(site.run('patch'));
      const [pod] = await site.startServers();
      await site.works();

      await survives(site, async () => {
        const [{ code, said }] = await jobResults(namespace, await deploy('--validity 30d'));
        expect([code, said]).toEqual([1, expect.stringContaining(`--validating-name=${namespace}"`)]);
        await succeeds(site.run('patch'));
        expect((await jobSucceeds(namespace, await trigger(namespace, 'tls-certgen')))[0].said).toMatch('Promoted');
        const { 'tls.crt': cert, 'tls.key': key } = await site.values();
        await control(namespace, pod, { serves: { cert, key } });
      });
    });

    test('a Job promotes and restarts although one of its two targets was deleted, and still fails', async () => {
      const { site } = await installed();
      const flag = await addSecondConfiguration(site);
      await cluster.remove(MUTATING, site.namespace);
      await survives(site, async () => {
        const job = runJob(site, `--validity 90d ${flag} ${RESTART} --timeout 15s`);
        await fails(job, 1, /Promoted.*Restarted.*MutatingWebhookConfiguration \S+ does not exist/s);
        await untilReloaded(site);
      });
      expect(await cluster.exists(VALIDATING, site.namespace)).toBe(true);
    });

    test('a paused rollout fails the run before the served certificate expires', async () => {
      const { site } = await installed('--validity 150s');
      await cluster.merge('Deployment', 'server', { spec: { paused: true } }, site.namespace);
      const run = (flags = '') => site.run(`ensure --validity 50m --renew-before 149s ${RESTART} ${flags}`);
      await survives(site, async () => {
        await succeeds(run('--renew'), 'are not replaced yet, because the rollout is paused');
        await until('the failure', () => sleep(5000).then(async () => (await run()).code === 1), 120_000);
        await fails(run(), 1, /which expires at.*the rollout is paused.*kubectl rollout resume/);
        await cluster.merge('Deployment', 'server', { spec: { paused: false } }, site.namespace);
        await succeeds(run());
      });
    });
  });
});
