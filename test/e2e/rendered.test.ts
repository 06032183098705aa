import { describe, expect, test } from 'vitest';
import { cli, succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { type App, app, cluster, relay, withCluster } from '../support/e2e.ts';
import { bundlesOf, crd, documentsOf } from '../support/objects.ts';
import { playPod, podOf, whyNoPods } from '../support/pod.ts';
import { skipBecause } from '../support/tools.ts';

/** Applies what `manifests` prints, and gives the Jobs and CronJobs as the API server holds them. */
async function apply(site: App, flags: string, ...more: string[]) {
  const { stdout } = await succeeds(
    site.run([
      ...words(`manifests --image registry.example/certgen:1 --webhook-name ${site.namespace} ${flags}`),
      ...more,
    ]),
  );
  await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
  const jobs = documentsOf(stdout).filter(({ kind }) => kind.endsWith('Job'));
  return Promise.all(jobs.map(({ kind, metadata }) => cluster.get(kind, metadata.name, site.namespace)));
}

async function play(site: App, jobs: { spec: unknown }[], defaultPort?: number) {
  for (const job of jobs)
    expect((await playPod(cluster, site.namespace, podOf(job), defaultPort))[0].warnings).toEqual([]);
  await site.reload();
  await site.works();
  return (await site.values()).cert;
}

withCluster('what manifests prints', () => {
  test('passes Pod Security restricted, unless it is for the control plane', async () => {
    const site = await app();
    await cluster.merge('Namespace', site.namespace, {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    });
    const admitPod = ([job]) =>
      cluster.api('POST', `${pathOf('Pod', '', site.namespace)}?dryRun=All`, {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'a' },
        spec: podOf(job),
      });
    expect((await admitPod(await apply(site, '--image-pull-secret a,b'))).body.spec.imagePullSecrets).toEqual([
      { name: 'a' },
      { name: 'b' },
    ]);
    expect((await admitPod(await apply(site, '--control-plane'))).body.message).toMatch(
      /violates PodSecurity.*hostNetwork=true/,
    );
  });

  test('is accepted for the longest names', async () => {
    const site = await app();
    for (const flags of [
      `--secret-name ${'a'.repeat(42)}.${'b'.repeat(210)}`,
      `--secret-name a --name ${'c'.repeat(52)}`,
    ]) {
      const { stdout } = await succeeds(
        cli(words(`manifests --image i -n ${site.namespace} --webhook-name a --schedule @daily ${flags}`)),
      );
      expect((await cluster.kubectl(['apply', '-f', '-'], { input: stdout })).match(/created/g)).toHaveLength(7);
    }
  });

  describe.skipIf(skipBecause(whyNoPods()))('under only its own RBAC', () => {
    test.each(['', '--patch-mode patch'])(
      'installs, applies again with another image, and renews, with "%s"',
      async (mode) => {
        const site = await app();
        const [named, grouped] = [`as.${site.namespace}.example.com`, `bs.group.${site.namespace}.example.com`];
        for (const name of [named, grouped]) await cluster.create(crd(name, site.service));
        const flags = `${mode} --crds ${named} --crd-api-groups group.${site.namespace}.example.com --schedule @daily --settle 1s`;
        const [job, cronJob] = await apply(site, flags);
        const first = await play(site, [job]);
        expect(await play(site, [cronJob])).toBe(first);
        expect(cronJob.spec).toMatchObject({ schedule: '@daily', concurrencyPolicy: 'Forbid' });

        const [, updated] = await apply(
          site,
          `${flags} --image registry.example/certgen@sha256:${'0'.repeat(64)} --validity 90d`,
        );
        expect(podOf(updated).containers[0].image).toContain('@sha256:');
        expect(await play(site, [updated])).not.toBe(first);
        for (const name of [named, grouped])
          expect(bundlesOf(await cluster.get('CustomResourceDefinition', name))).toEqual([(await site.values()).ca]);

        const token = await cluster.tokenOf(site.namespace, podOf(job).serviceAccountName);
        for (const path of [
          pathOf('Secret', 'other', site.namespace),
          pathOf('ValidatingWebhookConfiguration', 'other'),
        ]) {
          expect((await cluster.api('GET', path, undefined, token)).status).toBe(403);
        }
      },
    );

    test.each(['helm', 'argocd'])('installs and renews as %s hooks', async (hook) => {
      const site = await app();
      const flags = `--hook ${hook} --host ${site.host} --settle 1s`;
      const first = await play(site, await apply(site, flags));
      expect(await play(site, await apply(site, `${flags} --renew`))).not.toBe(first);
    });

    test.each(['host-ip', '[::1]'])('reaches --api-server %s', async (host) => {
      const site = await app();
      const via = await relay({ host: host === 'host-ip' ? '127.0.0.1' : '::1' });
      await play(site, await apply(site, `--control-plane --api-server ${host}:${via.port}`), 1);
      expect(via.writes()).toContain('POST secrets');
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
      await play(
        site,
        await apply(site, '--api-server=', ...values.map((value, index) => `--annotation=k${index}=${value}`)),
      );
      const { annotations } = (await site.secret()).metadata;
      expect(values.map((_, index) => annotations[`k${index}`])).toEqual(values);
    });
  });
});
