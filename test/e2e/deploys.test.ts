import { beforeAll, describe, expect, test } from 'vitest';
import { annotated, operator, streamOf } from '../support/certmanager.ts';
import { succeeds, words } from '../support/cli.ts';
import { withControllers } from '../support/controllers.ts';
import { type Deploy, deployWithHelm } from '../support/deploy.ts';
import { type App, app, cluster, MUTATING, VALIDATING } from '../support/e2e.ts';
import { exampleChart, startHelm } from '../support/helm.ts';
import { secret, webhooks, withAnnotations } from '../support/objects.ts';
import { whyNoPods } from '../support/pod.ts';
import { scratch } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { lacking, ROOT, skipBecause } from '../support/tools.ts';

// The deploys after the first, with Helm and the real controllers. After the Jobs of each, a real admission passes.
const WAIT = '--wait --wait-for-jobs --timeout 2m';
const NO_RETRY = { spec: { backoffLimit: 0 } };
const PLUGIN = `--post-renderer webhook-certgen --post-renderer-args=--image=i --post-renderer-args=--overrides=${JSON.stringify(NO_RETRY)}`;

const include = ({ namespace }: App, more = '') =>
  `{{ include "webhook-certgen.objects" (dict "context" $ "secretName" "tls" "secretType" "kubernetes.io/tls"
  "validating" (list "${namespace}") "mutating" (list "${namespace}") "overrides" (fromJson \`${JSON.stringify(NO_RETRY)}\`)
  "values" .Values.certgen ${more}) }}`;

const configurations = (site: App, count = 1) =>
  (['Validating', 'Mutating'] as const).map((flavour) => webhooks(flavour, site.namespace, site.service, count));

const forCertManager = (site: App, count = 1) => [
  ...operator(site.service, { privateKey: { algorithm: 'ECDSA' } }).slice(0, 2),
  ...configurations(site, count).map((target) => annotated(target, `${site.namespace}/serving`)),
];

const chartOf = (objects: object[], certgen = '') =>
  exampleChart({ 'webhook.yaml': streamOf(objects), 'certgen.yaml': certgen });

withControllers('every deploy ends trusted', () => {
  describe.skipIf(lacking('helm') || skipBecause(whyNoPods()))('with Helm', () => {
    const home = scratch();
    beforeAll(async () => void (await startHelm(['plugin', 'install', ROOT], { env: { HOME: home } }).exit));

    async function emptySite() {
      const site = await app();
      for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, site.namespace);
      const helm = async (line: string, how: Deploy = {}) => {
        const { code, stderr } = await deployWithHelm(site.namespace, `${line} ${WAIT}`, { home, ...how });
        expect(code, stderr).toBe(how.failing ? 1 : 0);
      };
      const deploy = async (line: string, entries?: number) => {
        await helm(line);
        const { 'ca.crt': ca } = await site.values();
        if (entries) expect(await site.bundles(), line).toEqual(Array(entries).fill(ca));
        await site.reload('tls.crt', 'tls.key').then(site.works);
      };
      return { site, helm, deploy };
    }

    test.each(['the plugin', 'the library chart'])('through %s', async (route) => {
      const { site, helm, deploy } = await emptySite();
      const release = async (count: number) =>
        route === 'the plugin'
          ? `app ${await chartOf(forCertManager(site, count))} ${PLUGIN}`
          : `app ${await chartOf(configurations(site, count), include(site))}`;
      const [one, two, three] = [await release(1), await release(2), await release(3)];

      await deploy(`install ${one}`, 2);
      const installed = await site.values();
      await deploy(`upgrade ${two}`, 4);
      await deploy('rollback app 1', 2);
      await cluster.remove(MUTATING, site.namespace);
      await deploy(`upgrade ${two}`, 4);
      await helm(`upgrade ${three}`, { failing: true });
      await deploy(`upgrade ${three}`, 6);
      await deploy(`upgrade ${three} --force-replace --server-side=false`, 6);
      expect(await site.values()).toEqual(installed);

      await deployWithHelm(site.namespace, 'uninstall app');
      // Helm forgets what only a failed release had.
      const left = await cluster.kubectl(words(`get jobs,roles --no-headers -n ${site.namespace}`));
      expect(left).toMatch(/^\S+ +Failed .*\n$/);
    });

    test.each([
      ['a configuration', 'post', 3],
      ['a configuration', 'pre', 3],
      ['the Certificate', 'pre', 1],
    ])('through the plugin, when %s is a %s hook', async (_what, phase, index) => {
      const { site, deploy } = await emptySite();
      const objects = forCertManager(site);
      const hook = { 'helm.sh/hook': `${phase}-install,${phase}-upgrade`, 'helm.sh/hook-weight': '5' };
      objects[index] = withAnnotations(objects[index], hook);
      const release = `app ${await chartOf(objects)} ${PLUGIN}`;
      for (const line of [`install ${release}`, `upgrade ${release}`, 'rollback app 1']) await deploy(line, 2);
    });

    test.each([
      ['', true],
      ['--server-side=false', false],
    ])('a chart installed with "%s" moves from genCA with no failed admission, and back', async (how, hasCa) => {
      const { site, helm, deploy } = await emptySite();
      const data = {
        'tls.crt': '{{ b64enc $pair.Cert }}',
        'tls.key': '{{ b64enc $pair.Key }}',
        ...(hasCa && { 'ca.crt': '{{ b64enc $ca.Cert }}' }),
      };
      const rendered = streamOf([
        ...configurations(site),
        secret(site.namespace, {}, { data, type: 'kubernetes.io/tls' }),
      ]);
      const text = `{{ $ca := genCA "ca" 36500 }}{{ $pair := genSignedCert "hook" nil (list "${site.host}") 36500 $ca }}
${rendered.replaceAll('clientConfig:', 'clientConfig:\n      caBundle: {{ b64enc $ca.Cert }}')}`;
      await deploy(`install app ${await exampleChart({ 'webhook.yaml': text, 'certgen.yaml': '' })} ${how}`);
      const old = await site.values();

      const upgrade = `upgrade app ${await chartOf(configurations(site), include(site, '"adopt" true'))} --server-side=true`;
      const move = async () => {
        await survives(site, () => helm(upgrade, { mayWarn: true }).then(() => site.reload('tls.crt', 'tls.key')));
        const moved = await site.values();
        expect(moved['tls.crt']).not.toBe(old['tls.crt']);
        await survives(site, () => helm(upgrade, { mayWarn: true }));
        expect(await site.values()).toEqual(moved);
      };
      await move();
      const { stdout } = await succeeds(site.run('status --service hook -o json'));
      expect(JSON.parse(stdout).secret.origin).toBe('webhook-certgen');

      await deploy('rollback app 1 --server-side=true --force-conflicts');
      expect((await site.values())['tls.crt']).toBe(old['tls.crt']);
      await move();
    });
  });
});
