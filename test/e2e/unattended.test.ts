// Situations in which a run that nobody watches used to guess, against a real API server and a real TLS server.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { certificate } from '../support/certmanager.ts';
import { fails, succeeds } from '../support/cli.ts';
import { pathOf, WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, type As, app, cluster, MUTATING, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { crd, encoded, secret, webhooks } from '../support/objects.ts';
import { foreignValues, pemBlocks, verifies } from '../support/openssl.ts';
import { scratch, until } from '../support/process.ts';
import { survives } from '../support/survives.ts';

const QUICKLY = '--settle 200ms';

async function installed(flags = ''): Promise<App> {
  const site = await app();
  await site.install(flags);
  return site;
}

/** Makes the app's validating webhook review its own Secret, and wipes that webhook's bundle. */
async function loseBundleOfWebhookOnSecrets({ namespace, service }: App): Promise<void> {
  const [hook] = webhooks('Validating', namespace, service).webhooks;
  const onSecrets = {
    ...hook,
    name: 'secrets.example.com',
    objectSelector: {},
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['secrets'] }],
  };
  await cluster.merge(VALIDATING, namespace, { webhooks: [hook, onSecrets] });
  const update = () => cluster.api('PATCH', `${pathOf('Secret', 'tls', namespace)}?dryRun=All`, {});
  await until('the webhook to block the Secret', async () => (await update()).status === 500);
}

withCluster('a run that nobody watches', () => {
  describe('repairs a webhook on Secrets before it writes to the Secret', () => {
    test.each([
      [`ensure --renew ${QUICKLY}`, 'Promoted'],
      ['ensure --label a=b', 'Updated the labels'],
      ['patch --drop-previous', 'Dropped'],
    ])('in "%s"', async (line, message) => {
      const site = await installed();
      await succeeds(site.ensure(`--renew ${QUICKLY}`)).then(() => site.reload());
      await loseBundleOfWebhookOnSecrets(site);
      await succeeds(site.run(`${line} --webhook-name ${site.namespace}`), message);
      await site.works();
    });

    test('when "create" and "patch" are separate containers', async () => {
      const site = await installed();
      await loseBundleOfWebhookOnSecrets(site);
      await succeeds(site.create('--renew --timeout 8s'), /could not be renewed.*failed calling webhook/);
      await succeeds(site.patch());
      await site.works();
    });
  });

  test('sends only reads for an Opaque Secret under --secret-type=kubernetes.io/tls', async () => {
    const site = await installed();
    await succeeds(site.ensure('--secret-type kubernetes.io/tls'));
    const via = await relay();
    await succeeds(site.ensure('--secret-type kubernetes.io/tls', { via }), 'The type of a Secret is immutable');
    expect(via.requests.map(({ method }) => method)).toEqual(Array(5).fill('GET'));
  });

  test('writes --cert-dir before it waits for a server that reads those files', async () => {
    const folder = scratch();
    const site = await installed(`--cert-dir ${folder}`);
    const read = (name: string) => readFileSync(join(folder, name), 'utf8');
    const reloading = setInterval(() => {
      const [cert, key] = [read('cert'), read('key')];
      // The two files are renamed one after the other.
      if (cert === live.cert && key === live.key) site.server.load({ cert, key });
    }, 50);
    onTestFinished(() => clearInterval(reloading));
    let live: Record<string, string> = {};
    await succeeds(site.ensure(`--renew ${QUICKLY}`));
    live = await site.values();
    await survives(site, () => succeeds(site.ensure(`--cert-dir ${folder} --drop-previous --timeout 20s`), 'Dropped'));
    expect(pemBlocks(read('ca'))).toHaveLength(1);
  });

  test('without permission to list, promotes past a missing target before the certificate expires', async () => {
    const site = await installed('--validity 30s');
    const { cert } = await site.values();
    const token = await cluster.account(site.namespace, ['get', 'update'], [WEBHOOK_PERMISSIONS('get', 'update')]);
    await cluster.remove(MUTATING, site.namespace);
    const run = () => site.ensure(`--validity 50m --renew-before 28s ${QUICKLY} --timeout 4s`, { token });
    await survives(site, async () => {
      await until('the staging', async () =>
        /may be a typo.*expires at/.test((await fails(run(), 1, 'not exist')).said),
      );
      await until('the promotion', async () => (await fails(run(), 1, 'not exist')).said.includes('Promoted'));
      await site.reload();
    });
    expect((await site.values()).cert).not.toBe(cert);
  });

  test('fails before the served certificate expires if the server does not reload, until it does', async () => {
    const site = await installed('--validity 40s');
    const run = (flags = '') => site.ensure(`--validity 50m --renew-before 39s ${QUICKLY} ${flags}`);
    await succeeds(run('--renew'), 'Promoted');
    await survives(site, async () => {
      await until('the failure', async () => (await run()).code === 1);
      await fails(run(), 1, /still present a previous certificate.*which expires at.*localhost.*--restart is not set/);
      await site.reload();
      await succeeds(run());
    });
  });

  test('keeps a revoked key untrusted when its Secret is restored', async () => {
    const site = await installed();
    const leaked = await site.values();
    const { data, metadata } = await site.secret();
    await succeeds(site.ensure(`--renew ${QUICKLY}`)).then(() => site.reload());
    await succeeds(site.patch('--drop-previous'));
    await cluster.remove('Secret', 'tls', site.namespace);
    await cluster.create(secret(site.namespace, {}, { data, metadata: { annotations: metadata.annotations } }));

    await survives(site, async () => {
      const token = await cluster.account(site.namespace, ['get', 'create'], [WEBHOOK_PERMISSIONS('get', 'update')]);
      await fails(site.patch('', { token }), 1, /has revoked.*run "webhook-certgen ensure /);
      const report = await fails(site.run(`status --webhook-name ${site.namespace}`), 3, '');
      expect(report.stdout).toMatch('webhook-certgen ensure');
      await succeeds(site.ensure(), 'because --drop-previous has revoked its key');
    });
    await survives(site, site.reload);
    expect((await site.bundles()).map((bundle) => verifies(bundle, leaked.cert))).toEqual([false, false]);
  });

  test('reports a stale copy in an adopted Secret, also after its CA has been dropped', async () => {
    const site = await app();
    const values = foreignValues([site.host]);
    await cluster.create(secret(site.namespace, values));
    await succeeds(site.ensure('--adopt'));
    const data = encoded({ 'tls-combined.pem': values['tls.key'] + values['tls.crt'] });
    await cluster.merge('Secret', 'tls', { data }, site.namespace);
    await succeeds(site.ensure(`--adopt --renew ${QUICKLY}`), 'Promoted');
    await succeeds(site.patch('--drop-previous --force'));
    const { stdout } = await succeeds(site.run(`status --webhook-name ${site.namespace} -o json`));
    expect(JSON.parse(stdout).findings.slice(0, 1)).toMatchObject([
      { code: 'stale-copy', severity: 'warning', message: expect.stringContaining('"tls-combined.pem"') },
    ]);
  });

  test('is told by status about a target that calls the same Service, if it may list the targets', async () => {
    const site = await installed();
    const line = `status --validating-name ${site.namespace} -o json`;
    const token = await cluster.account(site.namespace, ['get'], [WEBHOOK_PERMISSIONS('get')]);
    const findings = async (as?: As) => JSON.parse((await succeeds(site.run(line, as))).stdout).findings;
    expect(await findings()).toMatchObject([
      { code: 'target-not-selected', message: expect.stringContaining(`--mutating-name=${site.namespace}`) },
    ]);
    expect(await findings({ token })).toEqual([]);
  });

  describe('adopts a Secret from cert-manager', () => {
    async function withCertManagerSecret(): Promise<App> {
      const site = await app();
      const annotations = { 'cert-manager.io/certificate-name': 'serving' };
      await cluster.create(secret(site.namespace, foreignValues([site.host]), { metadata: { annotations } }));
      await site.reload('tls.crt', 'tls.key');
      return site;
    }

    test('at once if the CRD of Certificates is not installed', async () => {
      const site = await withCertManagerSecret();
      expect((await succeeds(site.ensure('--adopt'), 'to adopt it')).warnings).toEqual([]);
    });

    test('only after its Certificate has been deleted, and injects its CA meanwhile', async () => {
      const site = await withCertManagerSecret();
      const definition = crd('certificates.cert-manager.io');
      Object.assign(definition.spec, { scope: 'Namespaced', names: { plural: 'certificates', kind: 'Certificate' } });
      await cluster.create(definition);
      const path = `/apis/cert-manager.io/v1/namespaces/${site.namespace}/certificates`;
      const object = certificate({}, 'serving', site.namespace);
      await until('the CRD', async () => (await cluster.api('POST', path, object)).status === 201);

      const before = await site.secret();
      const { seen, result } = site.start(`ensure --webhook-name ${site.namespace} --adopt --renew ${QUICKLY}`);
      await until('the wait', () => seen.stderr.includes('--cascade=orphan'));
      await site.works();
      expect(await site.secret()).toEqual(before);
      await cluster.must('DELETE', `${path}/serving`);
      await survives(site, () => succeeds(result, 'Promoted').then(() => site.reload('tls.crt', 'tls.key')));
    });
  });
});
