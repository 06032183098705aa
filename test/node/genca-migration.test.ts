// Tests the move from a certificate that Helm's genCA function renders to one that the library chart's Job issues.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { streamOf } from '../support/certmanager.ts';
import { succeeds } from '../support/cli.ts';
import { deployWithHelm } from '../support/deploy.ts';
import { type App, cluster, withNode } from '../support/e2e.ts';
import { exampleChart } from '../support/helm.ts';
import { blocksUnder, shell } from '../support/manual.ts';
import { OUR_PODS } from '../support/node/jobs.ts';
import { chartOf, configurations, emptySite } from '../support/node/releases.ts';
import { secret } from '../support/objects.ts';
import { survives } from '../support/survives.ts';
import { lacking, ROOT } from '../support/tools.ts';
import { workload } from '../support/workloads.ts';

const KEY_PAIR = { 'tls.crt': '{{ b64enc $pair.Cert }}', 'tls.key': '{{ b64enc $pair.Key }}' };
const WITH_CA = { ...KEY_PAIR, 'ca.crt': '{{ b64enc $ca.Cert }}' };

/** Returns a chart that renders each caBundle, and a Secret with these fields, from genCA. */
function genCaChart(site: App, secretFields: Parameters<typeof secret>[2]): Promise<string> {
  const rendered = streamOf([...configurations(site), secret(site.namespace, {}, secretFields)]);
  const text = `{{ $ca := genCA "ca" 36500 }}{{ $pair := genSignedCert "hook" nil (list "${site.host}") 36500 $ca }}
${rendered.replaceAll('clientConfig:', 'clientConfig:\n      caBundle: {{ b64enc $ca.Cert }}')}`;
  return exampleChart({ 'webhook.yaml': text, 'certgen.yaml': '' });
}

/** Returns the chart after the move. Its include is the one in the documentation, with the site's names. */
function movedChart(site: App): Promise<string> {
  const [, section] = readFileSync(join(ROOT, 'docs/helm.md'), 'utf8').split('## Moving from `genCA`');
  const [documented] = /^\{\{ include.*?\}\}/ms.exec(section) ?? [''];
  const names = `(list "${site.namespace}")`;
  const include = documented.replace('"app-tls"', '"tls"').replace('(list "app")', `${names} "mutating" ${names}`);
  return chartOf(configurations(site), include);
}

/** Upgrades to the moved chart, and expects a new certificate and no failed admission. */
async function move({ site, helm }: Awaited<ReturnType<typeof emptySite>>, chart: string): Promise<void> {
  const before = await site.values();
  await survives(site, async () => {
    await helm(`upgrade app ${chart} --server-side=true`, { mayWarn: true });
    await site.reload('tls.crt', 'tls.key');
  });
  expect((await site.values())['tls.crt']).not.toBe(before['tls.crt']);
}

withNode('migrating from genCA', () => {
  describe.skipIf(lacking('helm'))('with Helm', () => {
    test.each([
      ['', WITH_CA],
      ['--server-side=false', KEY_PAIR],
    ])('a chart installed with "%s" moves from genCA with no failed admission, and back', async (how, data) => {
      const release = await emptySite();
      const { site, helm, deploy } = release;
      await deploy(`install app ${await genCaChart(site, { data, type: 'kubernetes.io/tls' })} ${how}`);
      const old = await site.values();

      const chart = await movedChart(site);
      const moveAndUpgrade = async () => {
        await move(release, chart);
        const moved = await site.values();
        await survives(site, () => helm(`upgrade app ${chart} --server-side=true`, { mayWarn: true }));
        expect(await site.values()).toEqual(moved);
      };
      await moveAndUpgrade();
      const { stdout } = await succeeds(site.run('status --service hook -o json'));
      expect(JSON.parse(stdout).secret.origin).toBe('webhook-certgen');

      await deploy('rollback app 1 --server-side=true --force-conflicts');
      expect((await site.values())['tls.crt']).toBe(old['tls.crt']);
      await moveAndUpgrade();
    });

    test('an Opaque Secret that is a hook moves with no failed admission, and outlives a rollback', async () => {
      const release = await emptySite();
      const { site, helm, deploy } = release;
      const metadata = { annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade' } };
      const original = await genCaChart(site, { data: WITH_CA, metadata });
      await deploy(`install app ${original}`);
      await move(release, await movedChart(site));

      // Garbage collection is asynchronous, so only the lack of an owner proves that the Secret will stay.
      const moved = await site.secret();
      expect(moved.metadata.ownerReferences).toBeUndefined();
      await helm('rollback app 1 --force-conflicts');
      expect(await site.secret()).toEqual(moved);

      // The rollback has restored the bundle but not the certificate. This is the documented way back.
      await deploy(`upgrade app ${original} --force-conflicts`, 2);
    });

    test('an automatic rollback stops at a conflict while calls keep working, and the documented way back is complete', async () => {
      const { site, deploy } = await emptySite();
      const { namespace } = site;
      await deploy(`install app ${await genCaChart(site, { data: WITH_CA, type: 'kubernetes.io/tls' })}`);
      const chart = await movedChart(site);
      const neverReady = workload('Deployment', namespace);
      writeFileSync(join(chart, 'templates/server.yaml'), JSON.stringify(neverReady));
      const upgrade = `upgrade app ${chart} --set certgen.schedule=@daily --rollback-on-failure --timeout 60s`;
      const { stderr } = await survives(site, () => deployWithHelm(namespace, upgrade, { mayWarn: true }));
      expect(stderr).toMatch(/rolling back.*conflict/s);

      await deploy('rollback app 1 --force-conflicts');
      const leftOver = () =>
        cluster.kubectl(['get', 'cronjobs,roles,clusterroles', '-o=name', `-n=${namespace}`, `-l=${OUR_PODS}`]);
      expect(await leftOver()).toContain('cronjob.batch/tls-certgen');
      const [cleanUp] = blocksUnder('docs/helm.md', 'Going back to `genCA`');
      await shell(cleanUp.replaceAll('SECRET', 'tls').replaceAll('NAMESPACE', namespace)).exit;
      expect(await leftOver()).not.toMatch(new RegExp(`tls-certgen(\\.${namespace})?$`, 'm'));
    });

    test('a fresh install of the moved chart has the keys that the genCA version had', async () => {
      const { site, deploy } = await emptySite();
      await deploy(`install app ${await movedChart(site)}`, 2);
      expect(Object.keys(await site.values()).sort()).toEqual(Object.keys(WITH_CA).sort());
    });
  });
});
