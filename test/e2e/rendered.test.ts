import { describe, expect, test } from 'vitest';
import { cli, succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { type App, app, cluster, relay, withCluster } from '../support/e2e.ts';
import { bundlesOf, crd, documentsOf } from '../support/objects.ts';
import { playPod, podOf, whyNoPods } from '../support/pod.ts';
import { skipBecause } from '../support/tools.ts';

/** Applies what `manifests` prints, and gives the Jobs and CronJobs as the API server holds them. */
async function apply(it: App, flags: string, ...more: string[]) {
  const { stdout } = await succeeds(
    it.run([...words(`manifests --image registry.example/certgen:1 --webhook-name ${it.namespace} ${flags}`), ...more]),
  );
  await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
  const jobs = documentsOf(stdout).filter(({ kind }) => kind.endsWith('Job'));
  return Promise.all(jobs.map(({ kind, metadata }) => cluster.get(kind, metadata.name, it.namespace)));
}

async function play(it: App, jobs: { spec: unknown }[], defaultPort?: number) {
  for (const job of jobs)
    expect((await playPod(cluster, it.namespace, podOf(job), defaultPort))[0].warnings).toEqual([]);
  await it.reload();
  await it.works();
  return (await it.values()).cert;
}

withCluster('what manifests prints', () => {
  test('passes Pod Security restricted, unless it is for the control plane', async () => {
    const it = await app();
    await cluster.merge('Namespace', it.namespace, {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    });
    const admitPod = ([job]) =>
      cluster.api('POST', `${pathOf('Pod', '', it.namespace)}?dryRun=All`, {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'a' },
        spec: podOf(job),
      });
    expect((await admitPod(await apply(it, '--image-pull-secret a,b'))).body.spec.imagePullSecrets).toEqual([
      { name: 'a' },
      { name: 'b' },
    ]);
    expect((await admitPod(await apply(it, '--control-plane'))).body.message).toMatch(
      /violates PodSecurity.*hostNetwork=true/,
    );
  });

  test('is accepted for the longest names', async () => {
    const it = await app();
    for (const flags of [
      `--secret-name ${'a'.repeat(42)}.${'b'.repeat(210)}`,
      `--secret-name a --name ${'c'.repeat(52)}`,
    ]) {
      const { stdout } = await succeeds(
        cli(words(`manifests --image i -n ${it.namespace} --webhook-name a --schedule @daily ${flags}`)),
      );
      expect((await cluster.kubectl(['apply', '-f', '-'], { input: stdout })).match(/created/g)).toHaveLength(7);
    }
  });

  describe.skipIf(skipBecause(whyNoPods()))('under only its own RBAC', () => {
    test.each(['', '--patch-mode patch'])(
      'installs, applies again with another image, and renews, with "%s"',
      async (mode) => {
        const it = await app();
        const [named, grouped] = [`as.${it.namespace}.example.com`, `bs.group.${it.namespace}.example.com`];
        for (const name of [named, grouped]) await cluster.create(crd(name, it.service));
        const flags = `${mode} --crds ${named} --crd-api-groups group.${it.namespace}.example.com --schedule @daily --settle 1s`;
        const [job, cronJob] = await apply(it, flags);
        const first = await play(it, [job]);
        expect(await play(it, [cronJob])).toBe(first);
        expect(cronJob.spec).toMatchObject({ schedule: '@daily', concurrencyPolicy: 'Forbid' });

        const [, updated] = await apply(
          it,
          `${flags} --image registry.example/certgen@sha256:${'0'.repeat(64)} --validity 90d`,
        );
        expect(podOf(updated).containers[0].image).toContain('@sha256:');
        expect(await play(it, [updated])).not.toBe(first);
        for (const name of [named, grouped])
          expect(bundlesOf(await cluster.get('CustomResourceDefinition', name))).toEqual([(await it.values()).ca]);

        const token = await cluster.tokenOf(it.namespace, podOf(job).serviceAccountName);
        for (const path of [
          pathOf('Secret', 'other', it.namespace),
          pathOf('ValidatingWebhookConfiguration', 'other'),
        ]) {
          expect((await cluster.api('GET', path, undefined, token)).status).toBe(403);
        }
      },
    );

    test.each(['helm', 'argocd'])('installs and renews as %s hooks', async (hook) => {
      const it = await app();
      const flags = `--hook ${hook} --host ${it.host} --settle 1s`;
      const first = await play(it, await apply(it, flags));
      expect(await play(it, await apply(it, `${flags} --renew`))).not.toBe(first);
    });

    test.each(['host-ip', '[::1]'])('reaches --api-server %s', async (host) => {
      const it = await app();
      const via = await relay({ host: host === 'host-ip' ? '127.0.0.1' : '::1' });
      await play(it, await apply(it, `--control-plane --api-server ${host}:${via.port}`), 1);
      expect(via.writes()).toContain('POST secrets');
    });

    test('gives the container each value as it was typed', async () => {
      const it = await app();
      const values = [
        'a "b" \'c\' `d` $(KUBERNETES_SERVICE_HOST) $$ $',
        'one\n  two: #3\n---\n',
        'on',
        '0440',
        'é\u0085\u2028\ufeff\t😀 ',
        '{{ x }}',
      ];
      await play(
        it,
        await apply(it, '--api-server=', ...values.map((value, index) => `--annotation=k${index}=${value}`)),
      );
      const { annotations } = (await it.secret()).metadata;
      expect(values.map((_, index) => annotations[`k${index}`])).toEqual(values);
    });
  });
});
