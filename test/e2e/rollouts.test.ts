// --restart, --drop-previous-after and --service, where Kubernetes is the judge. The decisions are in test/commands.
import { X509Certificate } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DAY } from '../../src/common/time.ts';
import type { WorkloadKind } from '../../src/kube/kinds.ts';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_RIGHTS } from '../support/cluster.ts';
import { withControllers } from '../support/controllers.ts';
import { runUntilWrite } from '../support/cron-job.ts';
import { type App, app, cluster, relay, VALIDATING } from '../support/e2e.ts';
import { apiService, bundlesOf, crd, secret } from '../support/objects.ts';
import { goValues, pemBlocks } from '../support/openssl.ts';
import { whyNoPods } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { skipBecause } from '../support/tools.ts';
import { traffic } from '../support/webhook.ts';
import { addNodes, playServers, podsOf, REPLICAS, workload } from '../support/workloads.ts';

const LIVE = 'webhook-certgen/live';

/** As kube-webhook-certgen leaves it, with pods that never reload. */
async function deployed(kind: WorkloadKind, spec?: object) {
  const site = await app();
  const old = goValues([site.host]);
  await cluster.create(secret(site.namespace, old));
  await succeeds(site.patch());
  const nodes = kind === 'DaemonSet' ? await addNodes(site.namespace) : [];
  await cluster.create(workload(kind, site.namespace, spec));
  const servers = await playServers(site);
  const serving = (cert: string, count: number): Promise<void> =>
    until(
      `${count} pods with the certificate`,
      () => servers.certificates().filter((c) => c === cert).length === count,
    );
  await serving(old.cert, REPLICAS);
  await until('an admission', async () => (await site.admit()) === '');
  return { site, old, nodes, servers, serving, restart: `--restart ${kind}/server` };
}

function admissions(site: App) {
  const calls = traffic(site.admit);
  onTestFinished(async () => void (await calls.stop()));
  return calls;
}

/** Until the controller has seen the present template, and reports these counts. */
function reported(site: App, kind: WorkloadKind, counts: Record<string, number> = {}): Promise<void> {
  return until(`the status of the ${kind}`, async () => {
    const { metadata, status } = await cluster.get(kind, 'server', site.namespace);
    const wanted = { observedGeneration: metadata.generation, ...counts };
    return Object.entries(wanted).every(([field, count]) => (status[field] ?? 0) === count);
  });
}

async function backdate(site: App, time: number): Promise<void> {
  const record = JSON.parse((await site.secret()).metadata.annotations[LIVE]);
  const since = new Date(Date.parse(record.since) - time).toISOString();
  const annotations = { [LIVE]: JSON.stringify({ ...record, since }) };
  await cluster.merge('Secret', 'tls', { metadata: { annotations } }, site.namespace);
}

async function expectOnlyLiveCa(site: App, old: { ca: string }): Promise<void> {
  const { ca } = await site.values();
  expect(pemBlocks(ca)).toHaveLength(1);
  expect(ca).not.toBe(old.ca);
  expect(await site.bundles()).toEqual([ca, ca]);
}

async function expectPutOff(site: App, kind: WorkloadKind): Promise<void> {
  const { warnings } = await succeeds(site.patch(`--restart ${kind}/server --drop-previous-after 0 --settle 0`));
  expect(warnings).toEqual([expect.stringMatching(`^${kind} ${site.namespace}/server has not rolled out`)]);
  expect(pemBlocks((await site.values()).ca)).toHaveLength(2);
}

withControllers('finishing a renewal', () => {
  test.skipIf(skipBecause(whyNoPods()))(
    'the CronJob replaces a 100-year key and ends the trust in it, killed after every write, and no admission fails',
    async () => {
      const { site, old, servers, serving, restart } = await deployed('Deployment');
      const { namespace } = site;
      const { stdout } = await succeeds(
        site.run(
          `manifests --image registry.example/certgen:1 --webhook-name ${namespace} --validity 90d --schedule @weekly
           ${restart} --drop-previous-after 7d --settle 1s`,
        ),
      );
      await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
      const calls = admissions(site);

      /** Runs until one lives to its end. Gives the write that killed each of the others. */
      async function walk(): Promise<{ writes: string[]; warnings: string[] }> {
        const writes: string[] = [];
        while (writes.length < 10) {
          const { write, result } = await runUntilWrite(namespace, 'tls-certgen');
          if (!write) return { writes, warnings: (await succeeds(Promise.resolve(result))).warnings };
          expect(result.code).toBeNull();
          writes.push(write.replace(/\w+webhookconfigurations/, 'target'));
        }
        throw new Error(`The runs do not come to an end: ${writes.join(', ')}`);
      }

      servers.allow(1);
      const renewal = await walk();
      expect(renewal.writes).toEqual(['PUT secrets', 'PUT target', 'PUT target', 'PUT secrets', 'PATCH deployments']);
      expect(renewal.warnings).toEqual([]);
      const { cert } = await site.values();
      expect(Date.parse(new X509Certificate(cert).validTo) - Date.now()).toBeLessThan(91 * DAY);

      // A week on, the rollout is stuck half way.
      await serving(cert, 1);
      await serving(old.cert, 1);
      await backdate(site, 7 * DAY);
      expect(await walk()).toEqual({ writes: [], warnings: [expect.stringContaining(`${namespace}/server has not`)] });
      expect(servers.certificates()).toEqual([old.cert, cert]);

      servers.allow(Number.POSITIVE_INFINITY);
      await reported(site, 'Deployment', {
        replicas: REPLICAS,
        updatedReplicas: REPLICAS,
        availableReplicas: REPLICAS,
      });
      const ending = await walk();
      expect(ending.writes).toEqual(['PUT secrets', 'PUT target', 'PUT target']);
      expect(ending.warnings).toEqual([]);
      await expectOnlyLiveCa(site, old);

      const tally = await calls.stop();
      expect(tally.failures).toEqual([]);
      expect(servers.reviews()).toBeGreaterThanOrEqual(2 * tally.calls);
      expect(servers.certificates()).toEqual([cert, cert]);
    },
  );

  test.each(['Deployment', 'StatefulSet', 'DaemonSet'] as const)(
    'one command answers a leaked key: it waits for the last pod of a %s',
    async (kind) => {
      const { site, old, servers, serving, restart } = await deployed(kind);
      const calls = admissions(site);
      servers.allow(1);
      const via = await relay();
      const run = site.ensure(`--renew ${restart} --drop-previous --settle 1s`, { via });
      await until('the promotion', async () => (await site.values()).cert !== old.cert);
      const { cert } = await site.values();
      await serving(cert, 1);
      const looks = (): number => via.calls().filter((call) => /^GET .*\/server$/.test(call)).length;
      const before = looks();
      await until('a whole round of the wait', () => looks() > before + 2);
      expect(await site.bundles()).toEqual([expect.stringContaining(old.ca), expect.stringContaining(old.ca)]);

      servers.allow(Number.POSITIVE_INFINITY);
      expect((await succeeds(run)).warnings).toEqual([]);
      expect(servers.certificates()).toEqual([cert, cert]);
      await expectOnlyLiveCa(site, old);
      const tally = await calls.stop();
      expect(tally.failures).toEqual([]);
    },
  );

  test('a paused Deployment puts the drop off, and its pods do need the earlier CA', async () => {
    const { site, restart } = await deployed('Deployment');
    await cluster.merge('Deployment', 'server', { spec: { paused: true } }, site.namespace);
    await succeeds(site.ensure(`--renew ${restart} --settle 0`));
    await reported(site, 'Deployment');
    await expectPutOff(site, 'Deployment');

    await succeeds(site.patch('--drop-previous --force'));
    await until('a refused admission', async () => (await site.admit()).includes('unknown authority'));
  });

  test('a StatefulSet with OnDelete puts the drop off until its last pod is deleted', async () => {
    const { site, old, restart } = await deployed('StatefulSet', { updateStrategy: { type: 'OnDelete' } });
    await succeeds(site.ensure(`--renew ${restart} --settle 0`));
    await reported(site, 'StatefulSet');
    await cluster.remove('Pod', 'server-0', site.namespace);
    await reported(site, 'StatefulSet', { updatedReplicas: 1, readyReplicas: REPLICAS });
    await expectPutOff(site, 'StatefulSet');

    await cluster.remove('Pod', 'server-1', site.namespace);
    await reported(site, 'StatefulSet', { updatedReplicas: REPLICAS, readyReplicas: REPLICAS });
    await succeeds(site.patch(`${restart} --drop-previous-after 0 --settle 0`));
    await expectOnlyLiveCa(site, old);
  });

  test("a DaemonSet's old pod on a node that has since been tainted puts the drop off", async () => {
    const { site, nodes, restart } = await deployed('DaemonSet', { updateStrategy: { type: 'OnDelete' } });
    await cluster.merge('Node', nodes[0], { spec: { taints: [{ key: 'reserved', effect: 'NoSchedule' }] } });
    await succeeds(site.ensure(`--renew ${restart} --settle 0`));
    await reported(site, 'DaemonSet');
    const pod = (await podsOf(site.namespace)).find(({ spec }) => JSON.stringify(spec.affinity).includes(nodes[1]));
    await cluster.remove('Pod', pod.metadata.name, site.namespace);
    await reported(site, 'DaemonSet', { desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1 });
    await expectPutOff(site, 'DaemonSet');
  });

  describe('--restart', () => {
    async function installed(): Promise<App> {
      const site = await app();
      await succeeds(site.ensure());
      await cluster.create(workload('Deployment', site.namespace));
      return site;
    }
    const specOf = async (site: App) => (await cluster.get('Deployment', 'server', site.namespace)).spec;

    test('changes only its annotation, also for the longest name of a Secret', async () => {
      const site = await installed();
      const before = await specOf(site);
      const name = `${'a'.repeat(53)}.${'b'.repeat(199)}`;
      await cluster.create(secret(site.namespace, await site.values(), { metadata: { name } }));
      const line = `patch --webhook-name ${site.namespace} -n ${site.namespace} --restart deploy/server`;
      await succeeds(cli([...words(line), '--secret-name', name], { env: { KUBECONFIG: cluster.admin } }));

      const after = await specOf(site);
      const { annotations, ...metadata } = after.template.metadata;
      expect(Object.keys(annotations)).toEqual([expect.stringMatching(/^restart\.webhook-certgen\/a+/)]);
      expect({ ...after, template: { ...after.template, metadata } }).toEqual(before);
    });

    test('names the verb that RBAC lacks, after the renewal is done', async () => {
      const site = await installed();
      const { cert } = await site.values();
      const reads = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['get'] };
      const token = await cluster.account(site.namespace, ['get', 'update'], [WEBHOOK_RIGHTS('get', 'update'), reads]);
      const run = site.ensure('--renew --restart deployment/server --drop-previous --settle 0', { token });
      await fails(run, 1, `Grant the verb "patch" on deployments in a Role in the namespace ${site.namespace}`);
      expect((await site.values()).cert).not.toBe(cert);
      expect(pemBlocks((await site.values()).ca)).toHaveLength(2);
    });

    test('in a dry run says what it would do, and neither writes nor waits', async () => {
      const site = await installed();
      const via = await relay();
      const { said } = await succeeds(
        site.ensure('--renew --restart deploy/server --drop-previous --dry-run', { via }),
      );
      expect(said).toMatch(/Would promote.*\nWould restart Deployment.*\n.*left for a later run/);
      expect(via.writes()).toEqual([]);
      await fails(site.ensure('--restart statefulset/server --dry-run'), 1, /StatefulSet .* Check --restart/);
    });
  });

  test('--service alone finds all four kinds and needs list; with target flags it needs no more than they do', async () => {
    const site = await app();
    const names = { APIService: `v1.${site.namespace}.example.com`, CRD: `as.crd.${site.namespace}.example.com` };
    await cluster.create(apiService(names.APIService, site.service));
    onTestFinished(async () => void (await cluster.remove('APIService', names.APIService)));
    await cluster.create(crd(names.CRD, site.service));
    const token = await cluster.account(site.namespace, ['get', 'create'], [WEBHOOK_RIGHTS('get', 'update')]);
    await fails(site.run('ensure --service hook', { token }), 1, 'Grant the verb "list" on apiservices');
    await succeeds(site.run(`ensure --service hook --validating-name ${site.namespace}`, { token }));
    const { ca } = await site.values();
    expect(bundlesOf(await cluster.get(VALIDATING, site.namespace))).toEqual([ca]);

    const via = await relay();
    await succeeds(site.run('ensure --service hook', { via }));
    expect(via.writes().sort()).toEqual([
      `PUT apiservices/${names.APIService}`,
      `PUT customresourcedefinitions/${names.CRD}`,
      `PUT mutatingwebhookconfigurations/${site.namespace}`,
    ]);
  });
});
