// The manual's recipes for a laptop, a pipeline and troubleshooting, run as they are written.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { operator, streamOf } from '../support/certmanager.ts';
import { succeeds } from '../support/cli.ts';
import { freePort } from '../support/control-plane.ts';
import { app, cluster, MUTATING, VALIDATING, webhookServer, withCluster } from '../support/e2e.ts';
import { blocksUnder, shell } from '../support/manual.ts';
import { apiService, base64, crd, documentsOf, webhooks } from '../support/objects.ts';
import { makeCa } from '../support/openssl.ts';
import { scratch, scratchFile, until } from '../support/process.ts';
import { lacking } from '../support/tools.ts';
import { admit } from '../support/webhook.ts';

const PIPELINES = 'docs/pipelines.md';

withCluster('the manual', () => {
  test('gets a server on localhost called', async () => {
    const [manifest, prepare, gate] = blocksUnder(PIPELINES, 'A server on your laptop, or in CI');
    const port = await freePort();
    const folder = dirname(scratchFile('webhook.yaml', manifest.replace('9443', String(port))));
    onTestFinished(() => cluster.remove(VALIDATING, 'dev'));
    expect(await shell(prepare, folder).exit).toMatchObject({ code: 0 });

    const waiting = shell(gate, folder);
    await until('the wait', () => waiting.seen.stderr.includes('Waiting'));
    const [cert, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(join(folder, 'certs', name), 'utf8'));
    const server = await webhookServer(port);
    server.load({ cert, key });
    expect(await waiting.exit).toMatchObject({ code: 0 });
    expect([await admit(cluster, 'default'), server.counts.reviews]).toEqual(['', 1]);
  });

  test("gets a Kubebuilder operator's webhooks called on localhost", async () => {
    const [kustomization, commands] = blocksUnder(PIPELINES, 'A Kubebuilder operator on your laptop');
    const port = await freePort();
    const folder = scratch();
    const service = { name: 'webhook-service', namespace: 'system' };
    const targets = (['Validating', 'Mutating'] as const).map((flavour) =>
      webhooks(flavour, `${flavour.toLowerCase()}-webhook-configuration`, service),
    );
    for (const path of ['config/local', 'config/webhook']) mkdirSync(join(folder, path), { recursive: true });
    writeFileSync(join(folder, 'config/webhook/manifests.yaml'), streamOf(targets));
    writeFileSync(join(folder, 'config/webhook/kustomization.yaml'), 'resources: [manifests.yaml]\n');
    writeFileSync(join(folder, 'config/local/kustomization.yaml'), kustomization.replaceAll('9443', String(port)));
    for (const { kind, metadata } of targets) onTestFinished(() => cluster.remove(kind, metadata.name));
    expect(await shell(`TMPDIR=$PWD\n${commands}`, folder).exit).toMatchObject({ code: 0 });

    const read = (name: string) => readFileSync(join(folder, 'k8s-webhook-server/serving-certs', name), 'utf8');
    const server = await webhookServer(port);
    server.load({ cert: read('tls.crt'), key: read('tls.key') });
    await until('both webhooks to be called', async () => {
      const before = server.counts.reviews;
      return (await admit(cluster, 'system')) === '' && server.counts.reviews === before + 2;
    });
  });

  test.skipIf(lacking('kustomize'))('deploys from kustomize, twice with one certificate', async () => {
    const site = await app();
    const folder = scratch();
    const config = join(folder, 'config/default');
    mkdirSync(config, { recursive: true });
    writeFileSync(join(config, 'operator.yaml'), streamOf(operator(site.service)));
    writeFileSync(join(config, 'kustomization.yaml'), 'resources: [operator.yaml]\n');
    for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, site.namespace);

    const [pipe] = blocksUnder(PIPELINES, 'Manifests in a pipe');
    const deploy = async () => {
      expect(await shell(pipe, folder).exit).toMatchObject({ code: 0 });
      return site.values();
    };
    expect(await deploy()).toEqual(await deploy());
    await site.reload('tls.crt', 'tls.key').then(site.works);
  });

  test.skipIf(lacking('helm'))("replaces a chart's hard-coded image with a post-renderer", async () => {
    const [plugin, commands] = blocksUnder('docs/migration.md', 'If the chart hard-codes the image');
    const container = { name: 'create', image: 'original.example/kube-webhook-certgen:v1' };
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'create', annotations: { 'helm.sh/hook': 'pre-install' } },
      spec: { template: { spec: { restartPolicy: 'Never', containers: [container] } } },
    };
    const folder = scratch();
    for (const path of ['certgen-image', 'chart/templates']) mkdirSync(join(folder, path), { recursive: true });
    writeFileSync(join(folder, 'certgen-image/plugin.yaml'), plugin);
    writeFileSync(join(folder, 'chart/Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
    writeFileSync(join(folder, 'chart/templates/job.yaml'), streamOf([job]));

    // This cluster has no node, so the hook would never finish.
    const { code, stdout } = await shell(`${commands.trim()} --dry-run=server`, folder).exit;
    expect(code).toBe(0);
    expect(stdout).toContain('image: registry.example/webhook-certgen:0.2.0');
    expect(stdout).not.toContain(container.image);
  });

  test.each([
    ['omitted', undefined],
    ['none', { strategy: 'None' }],
  ])("removes a patched CRD's conversion webhook when the new conversion is %s", async (plural, conversion) => {
    const [message, command] = blocksUnder('docs/troubleshooting.md', "A CRD's conversion webhook cannot be removed");
    const site = await app();
    const name = `${plural}.example.com`;
    const before = crd(name, site.service);
    const after = { ...before, spec: { ...before.spec, conversion } };
    const apply = (object: object) =>
      shell(`kubectl apply --server-side -f ${scratchFile('crd.json', JSON.stringify(object))}`).exit;
    expect(await apply(before)).toMatchObject({ code: 0 });
    await succeeds(site.run(`ensure --crds ${name}`));

    const { stderr } = await apply(after);
    for (const part of message.split('...')) expect(stderr).toContain(part.trim());
    expect(await shell(command.replace('NAME', name)).exit).toMatchObject({ code: 0 });
    expect(await apply(after)).toMatchObject({ code: 0 });
    expect((await cluster.get(before.kind, name)).spec.conversion).toEqual({ strategy: 'None' });
  });

  test('renames a webhook after the Apply entry of kube-webhook-certgen is removed', async () => {
    const [message, list, remove] = blocksUnder(
      'docs/troubleshooting.md',
      'A webhook cannot be renamed after a migration',
    );
    const service = { name: 'hook', namespace: await cluster.namespace() };
    const target = webhooks('Validating', 'renamed', service);
    const [hook] = target.webhooks;
    const apply = (hooks: object[], manager = 'chart') =>
      shell(
        `kubectl apply --server-side --field-manager ${manager} -f ${scratchFile('a.json', JSON.stringify({ ...target, webhooks: hooks }))}`,
      ).exit;
    await apply([hook]);
    const caBundle = base64(makeCa().cert);
    await apply([{ name: hook.name, clientConfig: { caBundle } }], 'kube-webhook-certgen');
    const rename = () => apply([{ ...hook, name: 'other.example.com' }]);

    const { stderr } = await rename();
    for (const part of message.split('...')) expect(stderr).toContain(part.trim());
    const { stdout } = await shell(list.replace('NAME', 'renamed')).exit;
    const index = stdout.split('\n').indexOf('kube-webhook-certgen Apply');
    expect(await shell(remove.replace('NAME', 'renamed').replace('INDEX', `${index}`)).exit).toMatchObject({ code: 0 });
    expect((await cluster.get(target.kind, 'renamed')).webhooks[0].clientConfig.caBundle).toBe(caBundle);
    expect(await rename()).toMatchObject({ code: 0 });
    await cluster.remove(target.kind, 'renamed');
  });

  test.skipIf(lacking('kustomize'))('the Kustomize patches remove the fields that a sync would overwrite', async () => {
    const [, patches] = blocksUnder('docs/troubleshooting.md', 'A sync keeps overwriting the caBundle');
    const service = { name: 'hook', namespace: 'app' };
    const objects = [
      webhooks('Validating', 'app', service),
      crd('widgets.example.com', service),
      apiService('v1.api.example.com', service),
    ];
    const folder = scratch();
    writeFileSync(
      join(folder, 'all.yaml'),
      streamOf(objects).replace(/^( *)clientConfig:$/gm, '$&\n$1  caBundle: Cg=='),
    );
    writeFileSync(join(folder, 'kustomization.yaml'), `resources: [all.yaml]\n${patches}`);
    const { code, stdout } = await shell('kustomize build', folder).exit;
    expect([code, documentsOf(stdout).length, /caBundle|insecureSkip/.test(stdout)]).toEqual([0, 3, false]);
  });

  test("the monitoring page's test webhook is reported as unhealthy, and blocks nothing", async () => {
    const command = blocksUnder('docs/monitoring.md', 'Setting up the alerts')[2].replace(/^ {3}/gm, '');
    expect(await shell(command).exit).toMatchObject({ code: 0 });
    const { stdout } = await shell('webhook-certgen status --validating-name alert-test -o prometheus').exit;
    expect(stdout).toMatch(/^webhook_certgen_entry_healthy\{.*failure_policy="Ignore".*\} 0$/m);
    await cluster.remove('ValidatingWebhookConfiguration', 'alert-test');
  });
});
