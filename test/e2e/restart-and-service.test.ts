// The cases of --restart and --service that need only an API server. Real rollouts are tested in test/node.

import { describe, expect, onTestFinished, test } from 'vitest';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, app, cluster, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { apiService, bundlesOf, crd, secret } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';
import { workload } from '../support/workloads.ts';

withCluster('--restart and --service', () => {
  describe('--restart', () => {
    async function installed(): Promise<App> {
      const site = await app();
      await succeeds(site.ensure());
      await cluster.create(workload('Deployment', site.namespace));
      return site;
    }
    const specOf = async (site: App) => (await cluster.get('Deployment', 'server', site.namespace)).spec;

    test('a restart changes only its annotation, even for the longest Secret name', async () => {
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

    test('a denied restart names the missing verb, after the renewal has finished', async () => {
      const site = await installed();
      const { cert } = await site.values();
      const reads = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['get'] };
      const token = await cluster.account(
        site.namespace,
        ['get', 'update'],
        [WEBHOOK_PERMISSIONS('get', 'update'), reads],
      );
      const run = site.ensure('--renew --restart deployment/server --drop-previous --settle 0', { token });
      await fails(run, 1, `Add the verb "patch" for deployments to a Role in the namespace ${site.namespace}`);
      expect((await site.values()).cert).not.toBe(cert);
      expect(pemBlocks((await site.values()).ca)).toHaveLength(2);
    });

    test('a dry run reports the restart, and neither writes nor waits', async () => {
      const site = await installed();
      const via = await relay();
      const { said } = await succeeds(
        site.ensure('--renew --restart deploy/server --drop-previous --dry-run', { via }),
      );
      expect(said).toMatch(/Would promote.*\nWould restart Deployment.*\n.*until a later run drops it/);
      expect(via.writes()).toEqual([]);
      await fails(site.ensure('--restart statefulset/server --dry-run'), 1, /StatefulSet .* Check --restart/);
    });
  });

  test('--service alone finds all four kinds and needs list; with target flags it needs no extra permission', async () => {
    const site = await app();
    const names = { APIService: `v1.${site.namespace}.example.com`, CRD: `as.crd.${site.namespace}.example.com` };
    await cluster.create(apiService(names.APIService, site.service));
    onTestFinished(async () => void (await cluster.remove('APIService', names.APIService)));
    await cluster.create(crd(names.CRD, site.service));
    const token = await cluster.account(site.namespace, ['get', 'create'], [WEBHOOK_PERMISSIONS('get', 'update')]);
    await fails(site.run('ensure --service hook', { token }), 1, 'Add the verb "list" for apiservices');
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
