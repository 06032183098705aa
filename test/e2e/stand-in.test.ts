// Operators that ask for cert-manager, on a cluster that has none of its CRDs.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { operator, streamOf } from '../support/certmanager.ts';
import { certificateOf, keyOf, server as serverOrder } from '../support/chains.ts';
import { cli, succeeds, words } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { withControllers } from '../support/controllers.ts';
import { type App, app, cluster, MUTATING, relay, VALIDATING, webhookServer } from '../support/e2e.ts';
import { base64, documentsOf, secret, webhooks } from '../support/objects.ts';
import { playPod, whyNoPods } from '../support/pod.ts';
import { output, scratch, until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { findTool, lacking, ROOT, skipBecause } from '../support/tools.ts';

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
  for (const { spec } of await pods()) await playPod(cluster, namespace, spec);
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

    test('has its Secret used and not printed', async () => {
      const { site, input, values } = await managed();
      const blank = secret(site.namespace, { 'tls.crt': '', 'tls.key': '' });
      const { stdout, warnings } = await render('ensure --live', `${input}---\n${streamOf([blank])}`);
      expect([documentsOf(stdout).map(({ kind }) => kind), warnings]).toEqual([
        [VALIDATING, MUTATING],
        [expect.stringContaining('--adopt')],
      ]);
      await survives(site, () => apply(stdout));
      expect(await site.values()).toEqual(values);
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

  test.skipIf(lacking('helm') || routes.length < 2)(
    'helm installs, upgrades and uninstalls a chart through the plugin',
    async () => {
      const { site, input } = await emptySite();
      const chart = scratch();
      mkdirSync(join(chart, 'templates'));
      writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: operator\nversion: 1.0.0\n');
      // As charts are written: no namespace on the Certificate, for Helm fills that in later.
      const template = input
        .replaceAll(`\n  namespace: ${site.namespace}`, '')
        .replace('hook0.', 'hook{{ .Release.Revision }}.');
      writeFileSync(join(chart, 'templates/all.yaml'), template);
      const env = { KUBECONFIG: cluster.admin, HOME: scratch() };
      const helm = (line: string) => output(findTool('helm') as string, words(line), { env });
      await helm(`plugin install ${ROOT}`);

      const release = `app ${chart} -n ${site.namespace} --post-renderer webhook-certgen --post-renderer-args=--image=registry.example/certgen:1`;
      const jobs = async () => (await cluster.must('GET', pathOf('Job', '', site.namespace))).items;
      const deploy = async (verb: string) => {
        await helm(`${verb} ${release}`);
        const [job] = await jobs();
        await playPod(cluster, site.namespace, job.spec.template.spec);
        await reload(site).then(site.works);
        return { job: job.metadata.name, values: await site.values() };
      };
      const installed = await deploy('install');
      const upgraded = await deploy('upgrade');
      expect([upgraded.values, upgraded.job === installed.job]).toEqual([installed.values, false]);
      await helm(`uninstall app -n ${site.namespace}`);
      expect([await jobs(), await cluster.exists('ClusterRole', `tls-certgen.${site.namespace}`)]).toEqual([[], false]);
    },
  );
});
