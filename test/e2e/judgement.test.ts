// What `ensure` makes of real servers and of other writers, against a real API server.

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { fails, succeeds } from '../support/cli.ts';
import { pathOf } from '../support/cluster.ts';
import { type App, app, cluster, MUTATING, VALIDATING, withCluster } from '../support/e2e.ts';
import { sleepingLoop } from '../support/loop.ts';
import { secret, webhooks } from '../support/objects.ts';
import { foreignValues } from '../support/openssl.ts';
import { until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { localService } from '../support/webhook.ts';

const QUICKLY = '--settle 200ms';

async function installed(flags = ''): Promise<App> {
  const site = await app();
  await site.install(flags);
  return site;
}

/** Replaces an object with an earlier version, as the restore of a backup does. */
async function restore(backup): Promise<void> {
  const { name, namespace, annotations } = backup.metadata;
  const { resourceVersion } = (await cluster.get(backup.kind, name, namespace)).metadata;
  await cluster.must('PUT', pathOf(backup.kind, name, namespace), {
    ...backup,
    metadata: { name, namespace, annotations, resourceVersion },
  });
}

withCluster('the judgement', () => {
  test('after a Service is renamed, one run warns and the next fails, until the server reloads', async () => {
    const site = await installed();
    const { namespace, service } = site;
    await cluster.create(localService('renamed', namespace, cluster.testHost));
    await cluster.merge(VALIDATING, namespace, webhooks('Validating', namespace, { ...service, name: 'renamed' }));
    const message = /does not cover renamed\..*Restart the servers/;
    await succeeds(site.ensure(QUICKLY), message);
    await fails(site.ensure(), 1, message);
    await succeeds(site.ensure('--probe none'));

    const loop = await sleepingLoop(site);
    await until('the pod to be not ready', async () => (await loop.status('/readyz')) === 503);
    await site.reload();
    await until('the pod to be ready', async () => (await loop.status('/readyz')) === 200);
    await site.works();
  });

  test('--probe takes no address', async () => {
    await fails((await app()).ensure('--probe localhost:443'), 2, 'must be auto or none');
  });

  test("another tool's certificate that expires soon fails a run that was meant to renew it", async () => {
    const site = await app();
    await cluster.create(secret(site.namespace, foreignValues([site.host])));
    await succeeds(site.ensure());
    await cluster.remove('Secret', 'tls', site.namespace);
    await site.install('--validity 30s');
    await cluster.merge('Secret', 'tls', { metadata: { annotations: null } }, site.namespace);
    await sleep(16_000);
    await fails(site.ensure('--validity 50m --renew-before 29s'), 1, /has not been renewed.*--adopt/);
    await succeeds(site.ensure(`--validity 50m --renew-before 29s --adopt ${QUICKLY}`), 'Promoted');
  });

  test('a controller that keeps editing a namespaceSelector does not prevent the promotion', async () => {
    const site = await installed();
    let count = 0;
    const edit = () => {
      const value = { matchExpressions: [{ key: `edit-${count++}`, operator: 'DoesNotExist' }] };
      const patch = JSON.stringify([{ op: 'replace', path: '/webhooks/0/namespaceSelector', value }]);
      return cluster.kubectl(['patch', VALIDATING, site.namespace, '--type=json', '-p', patch]).catch(String);
    };
    const timer = setInterval(edit, 1000);
    onTestFinished(() => clearInterval(timer));
    await survives(site, () => succeeds(site.ensure('--renew'), 'Promoted'));
    expect(count).toBeGreaterThan(1);
  });

  test('the loop puts back the CA that the server uses, after the Secret and then a target are restored', async () => {
    const site = await installed();
    const backups = [await site.secret(), await cluster.get(VALIDATING, site.namespace)];
    await succeeds(site.ensure(`--renew ${QUICKLY}`));
    await site.reload();
    const loop = await sleepingLoop(site);
    for (const backup of backups) {
      const passes = await loop.metric('passes_total');
      await restore(backup);
      await until('a pass', async () => (await loop.metric('passes_total')) > passes);
    }
    await until('both CAs', async () => (await site.bundles()).every((bundle) => bundle.split('BEGIN').length === 3));
    await site.works();
  });

  test('status names the target of a second Service that the certificate covers', async () => {
    const site = await app();
    const { namespace, service } = site;
    await cluster.create(localService('second', namespace, cluster.testHost));
    await cluster.merge(MUTATING, namespace, webhooks('Mutating', namespace, { ...service, name: 'second' }));
    await site.install();
    const { stdout } = await succeeds(site.run(`status --validating-name ${namespace}`));
    expect(stdout).toContain(`--mutating-name=${namespace}`);
  });
});
