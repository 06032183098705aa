// Operators that ask for cert-manager, on a cluster that has none of its CRDs.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { operator, streamOf } from '../support/certmanager.ts';
import { certificateOf, keyOf, server as serverOrder } from '../support/chains.ts';
import { cli, succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { withControllers } from '../support/controllers.ts';
import { type App, app, cluster, MUTATING, relay, VALIDATING, webhookServer } from '../support/e2e.ts';
import { base64, documentsOf, secret, webhooks } from '../support/objects.ts';
import { foreignValues, pemBlocks } from '../support/openssl.ts';
import { playPod, whyNoPods } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { ROOT, skipBecause } from '../support/tools.ts';
import { localService } from '../support/webhook.ts';
import { workload } from '../support/workloads.ts';

const EXAMPLE = readFileSync(join(ROOT, 'manifests/cert-manager/operator.yaml'), 'utf8');
const QUICK = { privateKey: { algorithm: 'ECDSA' } };

const apply = (input: string, flags = '--server-side') => cluster.kubectl(words(`apply ${flags} -f -`), { input });
const render = (line: string, input: string, KUBECONFIG = cluster.admin) =>
  succeeds(cli(words(`${line} -f -`), { input, env: { KUBECONFIG } }));
const reload = (site: App) => site.reload('tls.crt', 'tls.key');

/** Plays the pods that the real Job controller has made. */
async function playJobs(namespace: string, count: number) {
  const pods = async () => (await cluster.must('GET', pathOf('Pod', '', namespace))).items;
  await until("the Jobs' pods", async () => (await pods()).length >= count);
  for (const { spec } of await pods()) expect((await playPod(cluster, namespace, spec))[0].said).not.toContain('Next:');
}

/** A site whose configurations are yet to be applied. */
async function emptySite(spec: object = QUICK) {
  const site = await app();
  for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, site.namespace);
  return { site, input: streamOf(operator(site.service, spec)) };
}

withControllers('without cert-manager', () => {
  const routes = ['ensure', ...(skipBecause(whyNoPods()) ? [] : ['manifests --image registry.example/certgen:1'])];

  test.each(routes)('"%s" gets an admission, a conversion and a proxied call through', async (line) => {
    const name = line.split(' ')[0];
    // Each route has a namespace and an API group of its own.
    const inOwnNamespace = EXAMPLE.replaceAll('gadgets', name).replaceAll('example.com', `${name}.example.com`);
    // An APIService wants endpoints, which cannot be on loopback.
    const api = await webhookServer();
    const input = inOwnNamespace
      .replace(/selector: .*port: 6443 \}\]/, 'type: ExternalName, externalName: localhost')
      .replace('6443', String(api.port));
    await apply((await render(line, input)).stdout);
    onTestFinished(() => cluster.remove('APIService', `v1.usage.${name}.example.com`));
    if (name === 'manifests') await playJobs(name, 2);

    const webhook = await webhookServer(9443, (await cluster.get('Service', 'webhook', name)).spec.clusterIP);
    for (const [service, server] of Object.entries({ webhook, api })) {
      const values = await cluster.values(name, `${service}-tls`);
      server.load({ cert: values['tls.crt'], key: values['tls.key'] });
    }
    const gadgets = (version: string) => `/apis/${name}.example.com/${version}/${name}`;
    const gadget = { apiVersion: `${name}.example.com/v1`, kind: 'Gadget', metadata: { name: 'one' } };
    await until(
      'an admission',
      async () =>
        (await cluster.api('POST', `${gadgets('v1')}?dryRun=All`, gadget)).status === 201 && webhook.counts.reviews > 0,
    );
    await cluster.must('POST', gadgets('v1'), gadget);
    await until(
      'a conversion',
      async () => (await cluster.api('GET', `${gadgets('v2')}/one`)).body.apiVersion === `${name}.example.com/v2`,
    );
    const proxied = `usage.${name}.example.com/v1/things`;
    await until(
      'a proxied answer',
      async () => (await cluster.api('GET', `/apis/${proxied}`)).body.groupVersion === proxied,
    );
    expect(await cluster.exists('Secret', 'root-ca', name)).toBe(false);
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

    const deployLive = async (input: string, flags = '', KUBECONFIG = cluster.admin) => {
      const result = await render(`ensure --live --settle 300ms ${flags}`, input, KUBECONFIG);
      await apply(result.stdout, '--server-side --force-conflicts');
      return result;
    };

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
        await succeeds(
          cli(words(/: webhook-certgen (.*)/.exec(said)?.[1] as string), { env: { KUBECONFIG: cluster.admin } }),
        );
        await deployLive(input, '--validity 90d').then(() => reload(site));
      });
      expect((await site.values())['tls.crt']).not.toBe(old);

      const blind = cluster.kubeconfig({}, { token: await cluster.account(site.namespace, ['get']) });
      expect((await render('ensure --live --validity 90d', input, blind)).said).not.toContain('RBAC');
      expect((await render('ensure --live --renew', input, blind)).said).toMatch(/RBAC does not let.*\nReplaced/);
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

    test("drops after the rollout of the cluster's Deployment", async () => {
      const { site, input } = await emptySite();
      const withServer = `${input}---\n${streamOf([workload('Deployment', site.namespace, { replicas: 0 })])}`;
      const deploy = (flags = '') =>
        deployLive(withServer, `--restart deployment/server --drop-previous-after 0 ${flags}`);
      for (const flags of ['', '--renew', '']) await deploy(flags).then(() => reload(site));
      await until('the rollout', async () => {
        const { metadata, status } = await cluster.get('Deployment', 'server', site.namespace);
        return status.observedGeneration === metadata.generation;
      });
      await survives(site, deploy);
      expect((await site.bundles()).map((bundle) => pemBlocks(bundle).length)).toEqual([1, 1]);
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
    /** As cert-manager leaves it: an RSA leaf that is its own CA, and lasts 30 days. */
    async function managed() {
      const { site, input } = await emptySite({});
      const order = serverOrder(undefined, {
        name: site.namespace,
        key: 'rsa2048',
        extensions: {
          subjectAltName: `DNS:${site.host}`,
          extendedKeyUsage: undefined,
          basicConstraints: 'critical,CA:FALSE',
        },
      });
      const values = { 'ca.crt': certificateOf(order), 'tls.crt': certificateOf(order), 'tls.key': keyOf(order) };
      const metadata = { annotations: { 'cert-manager.io/certificate-name': 'serving' } };
      await cluster.create(secret(site.namespace, values, { type: 'kubernetes.io/tls', metadata }));
      await apply(streamOf(operator(site.service).slice(2)));
      for (const kind of [VALIDATING, MUTATING]) {
        const [hook] = (await cluster.get(kind, site.namespace)).webhooks;
        await cluster.merge(kind, site.namespace, {
          webhooks: [{ ...hook, clientConfig: { ...hook.clientConfig, caBundle: base64(values['ca.crt']) } }],
        });
      }
      await reload(site).then(site.works);
      return { site, input, values };
    }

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

    test.each(routes)('moves over by "%s" with --adopt, and no admission fails', async (line) => {
      const { site, input } = await managed();
      await survives(site, async () => {
        for (const _deploy of line === 'ensure' ? [1, 2] : [1]) {
          const { stdout } = await render(`${line} ${line === 'ensure' ? '--live' : ''} --adopt --settle 300ms`, input);
          await apply(stdout, '--server-side --force-conflicts');
          if (line !== 'ensure') await playJobs(site.namespace, 1);
          await reload(site);
        }
      });
      const { secret: report } = JSON.parse((await succeeds(site.run('status --service hook -o json'))).stdout);
      expect(report).toMatchObject({
        origin: 'webhook-certgen',
        keyType: 'rsa-2048',
        expires: expect.stringMatching(/^21/),
      });
      expect((await cluster.get(VALIDATING, site.namespace)).metadata.annotations).toBeUndefined();
    });
  });
});
