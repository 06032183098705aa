// Runs the commands of "Running in the cluster" and "Incidents" as they are pasted, against a server that never reloads.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { words } from '../support/cli.ts';
import { cluster, VALIDATING, withNode } from '../support/e2e.ts';
import { blocksUnder, shell } from '../support/manual.ts';
import { OUR_PODS } from '../support/node/jobs.ts';
import { servedCertificates } from '../support/node/rollouts.ts';
import { serverWorkload } from '../support/node/servers.ts';
import { nodeSite } from '../support/node/site.ts';
import { bundlesOf, secret } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { ROOT } from '../support/tools.ts';

const RUNNING = 'docs/running.md';
const INCIDENTS = 'docs/incidents.md';

async function paste(commands: string): Promise<void> {
  const { code, stdout, stderr } = await shell(commands).exit;
  expect(code, stdout + stderr).toBe(0);
}

const values = () => cluster.values('app', 'app-tls');
const trustedCas = async () => pemBlocks(bundlesOf(await cluster.get(VALIDATING, 'app'))[0]);

withNode('the manual', () => {
  test('installs, adds renewal, recovers from each incident, and uninstalls', { timeout: 600_000 }, async () => {
    const site = await nodeSite('app');
    await site.configure();
    const pod = { terminationGracePeriodSeconds: 10 };
    await cluster.create(serverWorkload('app', { name: 'app', mounts: ['app-tls'], pod }));
    await paste(blocksUnder(RUNNING, 'A Job')[0]);
    await site.works();

    await survives(site, async () => {
      const first = await values();
      await paste(blocksUnder(RUNNING, 'A CronJob that renews')[0]);
      await until('the restart', async () => !(await servedCertificates('app')).includes(first['tls.crt']), 120_000);
      const { type, data, metadata } = await cluster.get('Secret', 'app-tls', 'app');

      await paste(blocksUnder(INCIDENTS, 'A leaked key')[0]);
      expect(await trustedCas()).toHaveLength(1);

      const [repair, removeOldCa] = blocksUnder(INCIDENTS, 'A restored backup');
      await cluster.remove('Secret', 'app-tls', 'app');
      await cluster.create(
        secret('app', {}, { type, data, metadata: { name: 'app-tls', annotations: metadata.annotations } }),
      );
      await paste(repair);
      expect((await cluster.get('Secret', 'app-tls', 'app')).data['tls.key']).not.toBe(data['tls.key']);

      await cluster.remove('Secret', 'app-tls', 'app');
      await paste(blocksUnder(INCIDENTS, 'A deleted Secret')[0] + removeOldCa);
      expect(await trustedCas()).toEqual(pemBlocks((await values())['ca.crt']));
      expect(await trustedCas()).toHaveLength(1);

      await paste(blocksUnder(RUNNING, 'Uninstalling')[0]);
      await paste(/`(kubectl patch .*?)`/.exec(readFileSync(join(ROOT, RUNNING), 'utf8'))?.[1] ?? 'false');
    });
    const kinds = 'cronjobs,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings';
    expect(await cluster.kubectl(words(`get ${kinds} -A -l ${OUR_PODS} -o name`))).toBe('');
    expect((await cluster.get('Deployment', 'app', 'app')).spec.template.metadata.annotations).toBeUndefined();
    expect(await cluster.exists('Secret', 'app-tls', 'app')).toBe(true);
  });
});
