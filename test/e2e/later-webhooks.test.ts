// Follows the advice for a Certificate that has no target, when a webhook needs its CA later.

import { expect, test } from 'vitest';
import { operator, streamOf } from '../support/certmanager.ts';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { type App, cluster, withCluster } from '../support/e2e.ts';
import { documentsOf, webhooks, withAnnotations } from '../support/objects.ts';
import { apply, emptySite, QUICK, reload, render } from '../support/operator.ts';
import { podOf } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';

/** A renewal window of all but a few seconds of the lifetime, so that the test can wait for a renewal. */
const SPEC = { ...QUICK, duration: '2160h', renewBefore: '2159h54m55s' };

const certificateOf = (site: App, spec = {}) => operator(site.service, { ...SPEC, ...spec }).slice(0, 2);
const webhooksOf = (site: App) =>
  (['Validating', 'Mutating'] as const).map((flavour) => webhooks(flavour, site.namespace, site.service));
const liveCertificate = async (site: App) => (await site.values())['tls.crt'];

/** Runs the arguments of a Job or a CronJob as its ServiceAccount. */
async function startPod(site: App, workload) {
  const { serviceAccountName, containers } = podOf(workload);
  const token = await cluster.tokenOf(site.namespace, serviceAccountName);
  return cli(containers[0].args, { env: { KUBECONFIG: cluster.kubeconfig({}, { token }) } });
}

const runPod = (site: App, workload) => succeeds(startPod(site, workload));

/** Applies the output of `manifests --schedule`, runs its Job, and returns its warnings. */
async function deploy(site: App, objects: object[]): Promise<string> {
  const { stdout, warnings } = await render('manifests --image i --schedule @daily', streamOf(objects));
  await apply(stdout);
  for (const job of documentsOf(stdout).filter(({ kind }) => kind === 'Job')) await runPod(site, job);
  await reload(site);
  return warnings.join('\n');
}

async function runCronJob(site: App): Promise<void> {
  await runPod(site, await cluster.get('CronJob', 'tls-certgen', site.namespace));
  await reload(site);
}

async function runUntilRenewed(site: App): Promise<void> {
  const before = await liveCertificate(site);
  await until('a renewal', async () => {
    await runCronJob(site);
    return (await liveCertificate(site)) !== before;
  });
}

withCluster('a Certificate with no target, under --schedule', () => {
  test('keeps a webhook working through a renewal, once the webhook is added to the manifests as advised', async () => {
    const { site } = await emptySite();
    const advice = await deploy(site, certificateOf(site));
    const [, key, value] =
      /add its configuration to the manifests with the annotation "(\S+): (\S+)"/.exec(advice) ?? [];
    const annotatedWebhooks = webhooksOf(site).map((target) => withAnnotations(target, { [key]: value }));
    await deploy(site, [...certificateOf(site), ...annotatedWebhooks]);
    await site.works();

    await survives(site, () => runUntilRenewed(site));
    await site.works();
  });

  test("keeps an operator's own webhook working through a renewal, with the advised command", async () => {
    const { site } = await emptySite();
    // The staged certificate must not become due itself while the test follows the advice.
    const advice = await deploy(site, certificateOf(site, { renewBefore: '2159h54m30s' }));
    const [, patch] = /At each renewal, the Job fails.*: webhook-certgen (patch .*)/.exec(advice) ?? [];
    const asAdmin = (line: string) => succeeds(cli(words(line), { env: { KUBECONFIG: cluster.admin } }));
    for (const target of webhooksOf(site)) await cluster.create(target);
    const line = patch.replace('NAME', site.namespace);
    for (const forKind of [line, line.replace('--validating-name', '--mutating-name')]) await asAdmin(forKind);
    await site.works();

    const before = await liveCertificate(site);
    const cronJob = await cluster.get('CronJob', 'tls-certgen', site.namespace);
    await survives(site, async () => {
      await until('the renewal to be due', async () => (await startPod(site, cronJob)).code === 1);
      const { said } = await fails(startPod(site, cronJob), 1, 'was not promoted');
      expect(await liveCertificate(site)).toBe(before);
      await asAdmin(/"webhook-certgen (patch .*?)"/.exec(said)?.[1] ?? '');
      await runCronJob(site);
    });
    expect(await liveCertificate(site)).not.toBe(before);
  });
});
