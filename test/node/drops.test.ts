// A drop must not take away the CA of a pod that still has an earlier certificate.

import { describe, expect, test } from 'vitest';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { cluster, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { jobResults, jobSucceeds, trigger } from '../support/node/jobs.ts';
import { control, type ServerOptions } from '../support/node/servers.ts';
import { type NodeSite, nodeSite } from '../support/node/site.ts';
import { documentsOf } from '../support/objects.ts';
import { type Identity, pemBlocks } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { startRelay } from '../support/relay.ts';
import { survives } from '../support/survives.ts';

const STAYS = /have not loaded the live certificate.*stays trusted/;
const caCount = async (site: NodeSite) => pemBlocks((await site.values()).ca).length;

/** Returns a site whose pods all still have the certificate from before a renewal. */
async function renewed(options: ServerOptions = {}) {
  const site = await nodeSite();
  await site.configure();
  await succeeds(site.run('ensure'));
  const pods = await site.startServers(options);
  await site.works();
  await succeeds(site.run('ensure --renew'));
  const live = (await site.values()) as unknown as Identity;
  const reload = (pod: string) => control(site.namespace, pod, { serves: live });
  return { site, pods, reload };
}

/** Applies what "manifests" prints, without the objects and rules that `edit` removes. Returns the last object's name. */
async function apply(site: NodeSite, flags: string, edit = (objects) => objects): Promise<string> {
  const objects = edit(documentsOf((await succeeds(site.run(`manifests --image ${IMAGE} ${flags}`))).stdout));
  await cluster.kubectl(['apply', '-f', '-'], {
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
  });
  return objects.at(-1).metadata.name;
}

/** Earlier releases printed no permission to list Services and EndpointSlices. */
const withOlderRbac = (objects) =>
  objects.map((object) => ({ ...object, rules: object.rules?.filter(({ verbs }) => !verbs.includes('list')) }));

const NO_RETRY = '--overrides {"spec":{"backoffLimit":0}}';

withNode('a drop', () => {
  describe.concurrent('on the node', () => {
    test('from a laptop, waits for servers that reload when the kubelet updates the Secret', async () => {
      const { site } = await renewed({ replicas: 2, reloads: true });
      const { said } = await survives(site, () => succeeds(site.run('patch --drop-previous')));
      expect(said).toMatch(
        /Waiting: These servers have not loaded .* yet: pod .* The kubelet can take 90 seconds.*Dropped 1 previous CA/s,
      );
      expect(said).not.toContain('Restart');
      expect([await caCount(site), await site.admitOnEveryPod()]).toEqual([1, '']);
    });

    test('by a Job that may not list the pods, keeps the CA and names the permission', async () => {
      const { site, pods, reload } = await renewed({ replicas: 1 });
      await reload(pods[0]);
      const job = await apply(site, `--drop-previous --timeout 5s ${NO_RETRY}`, withOlderRbac);
      const [{ code, said }] = await jobResults(site.namespace, job);
      expect([code, said, await caCount(site)]).toEqual([1, expect.stringContaining('permission to list Services'), 2]);
    });

    test('by a Job, keeps the CA while one pod of three needs it', async () => {
      const { site, pods, reload } = await renewed({ replicas: 3 });
      await Promise.all(pods.slice(1).map(reload));
      await survives(site, async () => {
        const job = await apply(site, `--drop-previous --timeout 15s ${NO_RETRY}`);
        const [{ code, said }] = await jobResults(site.namespace, job);
        expect([code, said, await caCount(site)]).toEqual([1, expect.stringContaining('yet: pod'), 2]);

        await reload(pods[0]);
        const [next] = await jobSucceeds(site.namespace, await apply(site, '--drop-previous'));
        expect([next.warnings, await caCount(site)]).toEqual([[], 1]);
      });
      expect(await site.admitOnEveryPod()).toBe('');
    });

    test('by a Job, probes again when the probe of the one outdated pod times out', async () => {
      const { site, pods, reload } = await renewed({ replicas: 2 });
      await reload(pods[1]);
      const job = await apply(site, `--drop-previous --overrides {"spec":{"suspend":true}}`);
      await control(site.namespace, pods[0], { stallMs: 25_000 });
      await cluster.merge('Job', job, { spec: { suspend: false } }, site.namespace);
      const log = () => cluster.kubectl(words(`logs job/${job} -n ${site.namespace}`)).catch(() => '');
      await until('the second probe', async () => STAYS.test(await log()), 120_000);
      expect(await log()).toMatch(/Could not check.*did not answer/);
      expect([await caCount(site), await site.admitOnEveryPod()]).toEqual([2, '']);

      await reload(pods[0]);
      await jobSucceeds(site.namespace, job);
      expect([await caCount(site), await site.admitOnEveryPod()]).toEqual([1, '']);
    });

    test('by a CronJob, is left to a later run until the server has reloaded', async () => {
      const { site, pods, reload } = await renewed();
      const withoutJob = (objects) => objects.filter(({ kind }) => kind !== 'Job');
      const cronJob = await apply(site, '--schedule @yearly --drop-previous-after 0s', withoutJob);
      const run = async () => (await jobSucceeds(site.namespace, await trigger(site.namespace, cronJob)))[0];

      expect((await run()).warnings).toEqual([expect.stringContaining(`yet: pod ${site.namespace}/${pods[0]}`)]);
      expect([await caCount(site), await site.admit()]).toEqual([2, '']);
      await reload(pods[0]);
      expect((await run()).said).toMatch('Dropped 1 previous CA');
      expect([await caCount(site), await site.admit()]).toEqual([1, '']);
    });

    test('from a laptop, keeps the CA when a port-forward is throttled', async ({ onTestFinished }) => {
      const { site } = await renewed();
      let forwards = 0;
      const via = await startRelay(cluster, {
        before: ({ path }) => (path.includes('portforward') && ++forwards % 2 === 1 ? { status: 429 } : undefined),
      });
      onTestFinished(() => via.stop());
      const line = `patch -n ${site.namespace} --secret-name tls --validating-name ${site.namespace} --drop-previous`;
      const env = { KUBECONFIG: cluster.kubeconfig({ server: via.url }) };
      await fails(cli(words(`${line} --timeout 20s`), { env }), 1, /the port-forward failed: .*429.*stays trusted/s);
      expect([await caCount(site), await site.admit()]).toEqual([2, '']);
    });

    test('stays blocked by an outdated pod that stops being ready, until that pod is deleted', async () => {
      const { site, pods, reload } = await renewed({ replicas: 2 });
      await reload(pods[1]);
      const { seen, result } = site.start('patch --drop-previous --log-level debug');
      await until('the first probe', () => STAYS.test(seen.stderr));
      await control(site.namespace, pods[0], { ready: false });
      const slices = `/apis/discovery.k8s.io/v1/namespaces/${site.namespace}/endpointslices`;
      await until('the endpoint', async () => (await cluster.api('GET', slices)).raw.includes('"ready":false'));
      const attempts = () => seen.stderr.split('endpointslices').length;
      const enough = attempts() + 2;
      await until('two more attempts', () => attempts() >= enough);
      expect(await caCount(site)).toBe(2);

      await cluster.remove('Pod', pods[0], site.namespace);
      await succeeds(result, 'Dropped 1 previous CA');
      await site.works();
    });

    test('from a laptop, does not take a server that binds only the pod address for absent', async () => {
      const { site } = await renewed({ address: 'pod' });
      const { warnings } = await succeeds(site.run('patch --drop-previous --dry-run'));
      expect(warnings).toEqual([expect.stringMatching(/Could not check .*nothing accepted a connection on port 8443/)]);
      expect(await site.admit()).toBe('');
    });
  });
});
