// `status --interval`, and a real Prometheus that scrapes it and a loop with the shipped alert rules.

import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { MONITORING, ruleFile } from '../support/alerts.ts';
import { startCli, succeeds, words } from '../support/cli.ts';
import { ADMIN_TOKEN, freePort } from '../support/control-plane.ts';
import { app, cluster, MUTATING, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { follow, listener, printedAccount, sleepingLoop, wipeBundle } from '../support/loop.ts';
import { applyObjects } from '../support/node/printed-jobs.ts';
import { crd } from '../support/objects.ts';
import { launch, scratch, scratchFile, until } from '../support/process.ts';
import { findTool, lacking } from '../support/tools.ts';

async function startExporter(flags: string, kubeconfig: string) {
  const server = await listener();
  const args = words(`status --all --probe auto --log-level debug ${server.flag} ${flags}`);
  const running = follow(startCli(args, { env: { KUBECONFIG: kubeconfig } }));
  await until('the first check', () => server.metric('last_check'));
  return { ...running, ...server };
}

/** Starts Prometheus on loopback, and returns a function that gives its pending and firing alerts. */
async function startPrometheus(ports: number[], job: object = {}, editRules = (rules: string) => rules) {
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [scratchFile('rules.yaml', editRules(readFileSync(await ruleFile(), 'utf8')))],
    scrape_configs: [
      { job_name: 'pods', ...job, static_configs: [{ targets: ports.map((port) => `127.0.0.1:${port}`) }] },
    ],
  };
  const address = `127.0.0.1:${await freePort()}`;
  const { child } = launch(findTool('prometheus') as string, [
    `--config.file=${scratchFile('prometheus.yaml', JSON.stringify(config))}`,
    `--storage.tsdb.path=${scratch()}`,
    `--web.listen-address=${address}`,
  ]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const api = (path: string) => fetch(`http://${address}/api/v1/${path}`).then((response) => response.json());
  const scraped = () =>
    api('query?query=sum(up)')
      .then(({ data }) => Number(data.result[0].value[1]))
      .catch(() => 0);
  await until('the first scrapes', async () => (await scraped()) === ports.length);
  return async () => (await api('alerts')).data.alerts;
}

withCluster('monitoring', () => {
  test.skipIf(lacking('prometheus'))(
    'alerts when a loop loses its RBAC and a bundle is wiped, and clears',
    async () => {
      const site = await app();
      onTestFinished(async () => {
        for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, site.namespace);
      });
      await site.install('--validity 90d');
      await cluster.kubectl(['apply', '-f', join(MONITORING, 'account.yaml')]);
      const token = await cluster.tokenOf('webhook-status', 'webhook-status');
      const exporter = await startExporter('--interval 1s', cluster.kubeconfig({}, { token }));
      const account = await printedAccount(site);
      const loop = await sleepingLoop(site, '--interval 1s', account);
      const alerts = await startPrometheus([exporter.port, loop.port]);
      const expectAlerts = (...names: string[]) =>
        expect
          .poll(async () => (await alerts()).map(({ labels }) => labels.alertname).sort(), { timeout: 60_000 })
          .toEqual(names);
      await expectAlerts();
      for (const name of ['entry_lifetime', 'entry_certificate_lifetime'])
        expect(await exporter.metric(name)).toBe(90 * 86_400);

      await cluster.remove('ClusterRoleBinding', `tls-certgen.${site.namespace}`);
      await expectAlerts('WebhookCertgenFailing');
      expect(await alerts()).toMatchObject([
        {
          state: 'pending',
          annotations: { description: expect.stringContaining(`logs --namespace=${site.namespace} `) },
        },
      ]);
      await wipeBundle(site);
      await expectAlerts('WebhookCertgenFailing', 'WebhookUnhealthy');

      await applyObjects(account.rbac);
      await expectAlerts();
      await site.works();
      await Promise.all([loop.stop(), exporter.stop()]);
      await expectAlerts('WebhookCertgenStopped', 'WebhookStatusStale');
    },
  );

  test.skipIf(lacking('prometheus'))(
    "alerts on the API server's own counters, under both failure policies",
    async () => {
      const site = await app();
      await site.install();
      await succeeds(site.run(`patch --mutating-name ${site.namespace} --patch-failure-policy Ignore`));
      const tls_config = { ca_file: scratchFile('ca', cluster.root.cert) };
      const job = { scheme: 'https', tls_config, authorization: { credentials: ADMIN_TOKEN } };
      const alerts = await startPrometheus([cluster.port], job, (rules) => rules.replace('for: 14m', 'for: 3s'));
      site.server.stop();
      const firing = async () => {
        await site.admit();
        return (await alerts()).flatMap(({ labels, state }) =>
          state === 'firing' ? `${labels.name} ${labels.failure_policy}` : [],
        );
      };
      await expect
        .poll(async () => (await firing()).sort(), { timeout: 60_000, interval: 500 })
        .toEqual(['hook0.example.com Fail', 'hook0.example.com Ignore']);
      for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, site.namespace);
    },
  );

  test('an idle check gets no denial, and downloads only the metadata of the CRDs', async () => {
    const site = await app();
    const name = `things.${site.namespace}.example.com`;
    for (const each of [name, `a${name}`, `b${name}`]) await cluster.create(crd(each, site.service));
    onTestFinished(async () => {
      for (const each of [name, `a${name}`, `b${name}`]) await cluster.remove('CustomResourceDefinition', each);
      for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, site.namespace);
    });
    await cluster.kubectl(['apply', '-f', join(MONITORING, 'account.yaml')]);
    const token = await cluster.tokenOf('webhook-status', 'webhook-status');
    const exporter = await startExporter('--interval 1s', cluster.kubeconfig({}, { token }));
    const health = async () => new RegExp(`entry_error\\{[^}]*name="${name}"`).test(await exporter.metrics());
    await until('the missing bundle', health);
    await site.install(`--crds ${name}`);
    await until('the injected bundle', async () => !(await health()));

    const [before, checks] = [exporter.seen.stderr.length, exporter.started()];
    await until('two more checks', () => exporter.started() > checks + 2);
    const requests = exporter.seen.stderr.slice(before).match(/GET [^"]*/g);
    expect(requests.filter((request) => request.endsWith(': 403'))).toEqual([]);
    // Only a list of metadata starts with a page of this size.
    const ofCrds = requests.filter((request) => request.includes('customresourcedefinitions'));
    expect(new Set(ofCrds.map((request) => request.split('?')[1]))).toEqual(new Set(['limit=250: 200']));
  });

  test('a connection gets one page of metrics, however many it asks for', async () => {
    const exporter = await startExporter('--interval 1h', cluster.admin);
    const socket = connect(exporter.port, '127.0.0.1');
    socket.write('GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(100));
    expect((await socket.toArray()).join('').match(/HTTP\/1.1 200/g)).toHaveLength(1);
  });

  test('the exporter goes on after a failed check, and forgets a deleted webhook', async () => {
    const site = await app();
    await site.install();
    let isDown = false;
    const via = await relay({ before: () => (isDown ? 'reset' : undefined) });
    const exporter = await startExporter('--interval 1s', cluster.kubeconfig({ server: via.url }));
    const untilComplete = (value: number) =>
      until('the check', async () => (await exporter.metric('complete')) === value);
    await untilComplete(1);
    isDown = true;
    await untilComplete(0);
    expect([await exporter.status('/healthz'), await exporter.status('/readyz')]).toEqual([200, 200]);
    isDown = false;
    await untilComplete(1);

    expect(await exporter.metrics()).toContain(MUTATING);
    await cluster.remove(MUTATING, site.namespace);
    await until('the series to go', async () => !(await exporter.metrics()).includes(MUTATING));
    expect(await exporter.metrics()).toContain(VALIDATING);
  });

  test('a scrape never starts a check', async () => {
    const via = await relay();
    const exporter = await startExporter('--interval 1h', cluster.kubeconfig({ server: via.url }));
    const requests = via.requests.length;
    await Promise.all(Array.from({ length: 20 }, exporter.metrics));
    await sleep(500);
    expect([via.requests.length, exporter.started()]).toEqual([requests, 1]);
  });
});
