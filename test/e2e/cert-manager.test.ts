// Operators that ask for cert-manager, on a cluster that has none of its CRDs.

import { describe, expect, onTestFinished, test } from 'vitest';
import { operator, streamOf } from '../support/certmanager.ts';
import { cli, succeeds, words } from '../support/cli.ts';
import { app, cluster, MUTATING, relay, VALIDATING, webhookServer, withCluster } from '../support/e2e.ts';
import { documentsOf, secret, webhooks } from '../support/objects.ts';
import { foreignValues } from '../support/openssl.ts';
import {
  apply,
  deployLive,
  EXAMPLE,
  emptySite,
  expectAdopted,
  expectExampleWorks,
  managed,
  QUICK,
  reload,
  render,
} from '../support/operator.ts';
import { survives } from '../support/survives.ts';
import { localService } from '../support/webhook.ts';

withCluster('without cert-manager', () => {
  test('"ensure" gets an admission, a conversion and a proxied call through', async () => {
    // An APIService wants endpoints, which cannot be on loopback.
    const api = await webhookServer();
    const input = EXAMPLE.replace(/selector: .*port: 6443 \}\]/, 'type: ExternalName, externalName: localhost').replace(
      '6443',
      String(api.port),
    );
    await apply((await render('ensure --live=false', input)).stdout);
    onTestFinished(() => cluster.remove('APIService', 'v1.usage.example.com'));

    const webhook = await webhookServer(9443, (await cluster.get('Service', 'webhook', 'gadgets')).spec.clusterIP);
    for (const [service, server] of Object.entries({ webhook, api })) {
      const values = await cluster.values('gadgets', `${service}-tls`);
      server.load({ cert: values['tls.crt'], key: values['tls.key'] });
    }
    await expectExampleWorks(() => webhook.counts);
  });

  describe('--live', () => {
    test.each(['--server-side', ''])('applied with "%s", keeps the CA, and renews in two deploys', async (how) => {
      const { site, input } = await emptySite();
      const via = await relay();
      const deploy = async (flags = '') => {
        const result = await render(
          `ensure --live --settle 300ms ${flags}`,
          input,
          cluster.kubeconfig({ server: via.url }),
        );
        await apply(result.stdout, how);
        await reload(site);
        return result;
      };
      const first = await deploy();
      await site.works();
      const versions = () => Promise.all([site.secret(), cluster.get(VALIDATING, site.namespace)]);
      const before = await versions();
      expect([first.warnings, documentsOf((await deploy()).stdout), await versions()]).toEqual([
        [],
        documentsOf(first.stdout),
        before,
      ]);

      const old = await site.values();
      await survives(site, async () => {
        expect((await deploy('--validity 90d')).warnings).toEqual([expect.stringContaining('not live yet')]);
        expect((await site.values())['tls.crt']).toBe(old['tls.crt']);
        await deploy('--validity 90d');
      });
      const renewed = await site.values();
      expect([Object.keys(renewed), renewed['tls.crt'] === old['tls.crt']]).toEqual([
        ['ca.crt', 'tls.crt', 'tls.key'],
        false,
      ]);
      expect(via.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
    });

    test('stages a Certificate whose targets are in another file, and promotes once they trust it', async () => {
      const site = await app();
      const input = streamOf(operator(site.service, QUICK).slice(0, 2));
      expect((await deployLive(input)).said).toContain(`The cluster at ${cluster.url} has no Secret`);
      await succeeds(site.patch());
      await reload(site).then(site.works);
      const old = (await site.values())['tls.crt'];

      await survives(site, async () => {
        await deployLive(input, '--validity 90d').then(() => reload(site));
        const { said } = await deployLive(input, '--validity 90d');
        expect((await site.values())['tls.crt']).toBe(old);
        const command = /staged.*: webhook-certgen (.*)/.exec(said)?.[1] as string;
        await succeeds(cli(words(command), { env: { KUBECONFIG: cluster.admin } }));
        await deployLive(input, '--validity 90d').then(() => reload(site));
      });
      expect((await site.values())['tls.crt']).not.toBe(old);

      const blind = cluster.kubeconfig({}, { token: await cluster.account(site.namespace, ['get']) });
      expect((await render('ensure --live --validity 90d', input, blind)).said).not.toContain('no permission to list');
      expect((await render('ensure --live --renew', input, blind)).said).toMatch(/no permission to list.*\nReplaced/);
    });

    test('goes live at once when the Service is renamed', async () => {
      const { site, input } = await emptySite();
      await deployLive(input);
      await cluster.create(localService('renamed', site.namespace));
      const renamed = input.replaceAll('name: hook\n', 'name: renamed\n').replace('- hook.', '- renamed.');
      expect((await deployLive(renamed)).warnings).toEqual([]);
      expect(await site.values()).not.toHaveProperty(['next.crt']);
      await reload(site).then(site.works);
    });

    test('stages a certificate for a second Service, since the first is still called', async () => {
      const { site, input } = await emptySite();
      await deployLive(input).then(() => reload(site));
      const old = (await site.values())['tls.crt'];
      await cluster.create(localService('second', site.namespace));
      const objects = documentsOf(input);
      objects.find(({ kind }) => kind === MUTATING).webhooks[0].clientConfig.service.name = 'second';
      await deployLive(streamOf(objects));
      expect(await site.values()).toMatchObject({ 'tls.crt': old, 'next.crt': expect.stringContaining('BEGIN') });
    });

    test("with --secret-name, promotes only what the cluster's targets trust, and takes no trust away", async () => {
      const site = await app();
      await site.install();
      const input = streamOf(
        (['Validating', 'Mutating'] as const).map((flavour) => webhooks(flavour, site.namespace, site.service)),
      );
      const deploy = async (command = 'ensure') => {
        const { stdout } = await render(
          `${command} --live --settle 300ms -n ${site.namespace} --secret-name tls`,
          input,
        );
        await apply(stdout, '--server-side --force-conflicts');
        return site.values();
      };
      await succeeds(site.create('--renew'));
      const staged = await site.values();
      await survives(site, async () => {
        expect(await deploy('patch --promote')).toEqual(staged);
        expect(await deploy()).toMatchObject({ cert: staged['next.crt'], 'next.key': '' });
        await site.reload();
        await cluster.remove('Secret', 'tls', site.namespace);
        const { ca } = await deploy();
        await deploy();
        expect(await site.bundles()).toEqual(Array(2).fill(ca + staged.ca));
      });
    });
  });

  describe('a cluster that ran cert-manager', () => {
    test('has its Secret used, and printed with its values where the chart renders one', async () => {
      const { site, input, values } = await managed();
      expect((await render('ensure --live', input)).stdout).not.toContain('kind: Secret');
      const blank = secret(site.namespace, foreignValues([site.host]), { type: 'kubernetes.io/tls' });
      const { stdout, warnings } = await render('ensure --live', `${input}---\n${streamOf([blank])}`);
      expect([documentsOf(stdout).map(({ kind }) => kind), warnings]).toEqual([
        [VALIDATING, MUTATING, 'Secret'],
        [expect.stringContaining('--adopt')],
      ]);
      await survives(site, () => apply(stdout));
      expect(await site.values()).toEqual(values);
    });

    test("is not told to stage cert-manager's certificate for targets in another file", async () => {
      const { site } = await managed();
      const { said } = await render('ensure --live --renew', streamOf(operator(site.service).slice(0, 2)));
      expect([said.includes('--adopt'), said.includes('staged')]).toEqual([true, false]);
    });

    test('moves over by "ensure" with --adopt, and no admission fails', async () => {
      const { site, input } = await managed();
      await survives(site, async () => {
        for (const _deploy of [1, 2]) await deployLive(input, '--adopt').then(() => reload(site));
      });
      await expectAdopted(site);
    });
  });
});
