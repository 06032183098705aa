// `ensure --interval` as a controller: its watches, its memory, and what it shows when it has failed. With an interval of
// an hour, only a watch or a timer can explain a reaction.

import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cli, fails, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, app, cluster, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { bundleReturns, printedAccount, sleepingLoop, wipeBundle } from '../support/loop.ts';
import { applyObjects } from '../support/node/printed-jobs.ts';
import { bundlesOf, crd, webhooks } from '../support/objects.ts';
import { output, scratchFile, until } from '../support/process.ts';
import { listen } from '../support/proxies.ts';
import { isWatch } from '../support/relay.ts';
import { survives } from '../support/survives.ts';
import { findTool, lacking } from '../support/tools.ts';
import { workload } from '../support/workloads.ts';

async function installed(flags = ''): Promise<App> {
  const site = await app();
  await site.install(flags);
  return site;
}

async function eventsOf({ namespace }: App): Promise<string[]> {
  const { items } = await cluster.must('GET', `/api/v1/namespaces/${namespace}/events`);
  return items.map(({ type, reason }) => `${type} ${reason}`).sort();
}

async function expectRepair(site: App, limit?: number): Promise<void> {
  await wipeBundle(site);
  await bundleReturns(site, limit);
}

withCluster('the loop as a controller', () => {
  describe('wakes', () => {
    test('under its printed RBAC for a wiped bundle, a deleted Secret and a target that appears', async () => {
      const site = await installed('--secret-type kubernetes.io/tls --cert-name cert,tls.crt --key-name key,tls.key');
      const { token } = await printedAccount(site);
      const running = await sleepingLoop(site, '', { token });
      await expectRepair(site);
      await site.works();

      const before = await site.secret();
      await survives(site, async () => {
        await cluster.remove('Secret', 'tls', site.namespace);
        await running.logged('Kept 1 other CA');
      });
      const { type, data } = await site.secret();
      expect([type, Object.keys(data)]).toEqual([before.type, Object.keys(before.data)]);

      await cluster.remove(VALIDATING, site.namespace);
      await until('the problem', () => running.metric('problem.*target-missing'));
      await cluster.create(webhooks('Validating', site.namespace, site.service));
      await site.works();
      await running.logged('Recovered: the problem target-missing');
      expect([await running.status('/readyz'), await running.metric('repairs_total')]).toEqual([200, 2]);
      expect(await eventsOf(site)).toEqual(['Normal Issued', 'Warning TargetMissing']);
      // A watch that keeps failing would wake the loop too.
      expect(running.seen.stderr).not.toContain('has ended');
    });

    test('for a renewal and its drop, long before the interval is over', async () => {
      const site = await installed('--validity 20s');
      const running = await sleepingLoop(site, '--validity 50m --renew-before 15s --drop-previous-after 1s --force');
      await running.logged('Dropped 1 previous CA', 18_000);
      // The server never reloads, so the forced drop makes its calls fail.
      await until('the Events', async () => (await eventsOf(site)).length === 4);
      expect(await eventsOf(site)).toEqual([
        'Normal Dropped',
        'Normal Issued',
        'Normal Promoted',
        'Warning ServerNotReloaded',
      ]);
      expect(await running.metric('renewals_total')).toBe(1);
    });

    test('for a CRD of its group, but neither for other CRDs nor for its own writes', async () => {
      const site = await installed();
      const running = await sleepingLoop(site, `--crd-api-groups ${site.namespace}.example.com`);
      const own = await cluster.create(crd(`things.${site.namespace}.example.com`, site.service));
      await until('the bundle', async () => bundlesOf(await cluster.get(own.kind, own.metadata.name))[0]);
      await sleep(3000);
      const passes = running.started();
      await cluster.create(crd(`others.${site.namespace}.example.org`));
      await expectRepair(site);
      await sleep(2000);
      expect([running.started(), running.seen.stderr.includes('has ended')]).toEqual([passes + 1, false]);
    });

    test('again after the API server has restarted', async () => {
      const site = await installed();
      await sleepingLoop(site);
      await cluster.killApiserver();
      await cluster.startApiserver();
      await expectRepair(site);
    });

    test('again after a watch has expired, and notices a deletion that happened meanwhile', async () => {
      const site = await installed();
      let isExpired = false;
      const expired = JSON.stringify({ type: 'ERROR', object: { kind: 'Status', reason: 'Expired', code: 410 } });
      const via = await relay({
        before: (seen) => (isExpired && isWatch(seen) ? { status: 200, body: `${expired}\n` } : undefined),
      });
      const running = await sleepingLoop(site, '', { via });
      await until('the watches', () => via.watches.size === 3);
      isExpired = true;
      for (const watch of via.watches) watch.destroy();
      await running.logged('ended the watch (Expired)');
      await cluster.remove('Secret', 'tls', site.namespace);
      isExpired = false;
      await running.logged('Created Secret');
    });

    test('again after its connections have silently stopped', async () => {
      const site = await installed();
      const via = await relay();
      await sleepingLoop(site, '', { via });
      await until('the watches', () => via.watches.size === 3);
      await sleep(2500);
      for (const watch of via.watches) Object.assign(watch, { write: () => true, end: () => {} });
      await expectRepair(site, 100_000);
    });

    test.each([
      ['denied', { status: 403, body: JSON.stringify({ kind: 'Status', message: 'cannot watch resource' }) }],
      ['never answered', 'stall' as const],
    ])('at its interval if its watches are %s, and Events too', async (_name, fault) => {
      const site = await app();
      const via = await relay({
        before: (seen) => (isWatch(seen) || seen.path.includes('events') ? fault : undefined),
      });
      const running = await sleepingLoop(site, '--interval 1s', { via });
      await expectRepair(site);
      expect((await running.stop()).filter(({ level }) => level !== 'info')).toEqual([]);
    });
  });

  test('names the field manager that keeps putting back a placeholder', async () => {
    const site = await installed();
    const running = await sleepingLoop(site);
    const manifest = webhooks('Validating', site.namespace, site.service);
    Object.assign(manifest.webhooks[0].clientConfig, { caBundle: 'Cg==' });
    const apply = words('apply --server-side --force-conflicts --field-manager=argocd-controller -f -');
    for (const _sync of [1, 2, 3]) {
      await cluster.kubectl(apply, { input: JSON.stringify(manifest) });
      await bundleReturns(site);
    }
    await running.logged('keeps overwriting');
    expect((await running.stop()).at(-2)?.msg).toMatch(/"argocd-controller" keeps overwriting.*ignoreDifferences/);
  });

  test('stops fighting a loop with another --key-type, and no call fails', async () => {
    const site = await installed();
    await survives(site, async () => {
      const loops = [
        await sleepingLoop(site, '--key-type ecdsa-p256'),
        await sleepingLoop(site, '--key-type ecdsa-p384'),
      ];
      for (const running of loops) await running.logged('does not match the flags of this process');
      await sleep(3000);
      const { resourceVersion } = (await site.secret()).metadata;
      await sleep(4000);
      expect((await site.secret()).metadata.resourceVersion).toBe(resourceVersion);
    });
  });

  test('keeps the served CA while something deletes the Secret after every pass', async () => {
    const site = await installed();
    const running = await sleepingLoop(site);
    await survives(site, async () => {
      for (let deletion = 0; deletion < 18; deletion++) {
        await cluster.remove('Secret', 'tls', site.namespace);
        await until('the Secret', () => cluster.exists('Secret', 'tls', site.namespace));
      }
    });
    await running.logged('keeps deleting or emptying');
  });

  test('restarts a workload once, although its annotation is removed', async () => {
    const site = await installed();
    const { spec } = await cluster.create(workload('Deployment', site.namespace));
    const running = await sleepingLoop(site, '--restart deployment/server --interval 1s');
    await cluster.merge(
      'Deployment',
      'server',
      { spec: { template: { metadata: { annotations: null } } } },
      site.namespace,
    );
    await running.passes(2);
    expect((await cluster.get('Deployment', 'server', site.namespace)).spec.template).toEqual(spec.template);
  });

  test('sends no more requests in a pass because a target is missing', async () => {
    const site = await installed();
    const via = await relay();
    const running = await sleepingLoop(site, '--validating-name absent --interval 1s', { via });
    await running.passes(3);
    await running.stop();
    expect(via.calls().filter((call) => call.endsWith('/absent')).length).toBeLessThanOrEqual(running.started());
  });

  describe('is not ready', () => {
    test('while its RBAC is deleted, says when the certificate expires, and logs its recovery', async () => {
      const site = await installed();
      const { rbac, token } = await printedAccount(site);
      const running = await sleepingLoop(site, '--interval 1s', { token });
      await cluster.remove('ClusterRoleBinding', `tls-certgen.${site.namespace}`);
      await until('the pod to be not ready', async () => (await running.status('/readyz')) === 503);
      expect([await running.status('/healthz'), await running.metric('problem.*pass-failed')]).toEqual([200, 1]);
      expect(running.seen.stderr).toMatch(/"error","msg":"RBAC does not let[^\n]*expires at 21\d\d-/);
      expect(await eventsOf(site)).toContain('Warning PassFailed');

      await applyObjects(rbac);
      await until('the pod to be ready', async () => (await running.status('/readyz')) === 200);
      await running.logged('Recovered: the problem pass-failed');
    });

    test('but stays healthy while the API server cannot be reached', async () => {
      const site = await installed();
      const via = await relay({ before: () => 'reset' });
      const running = await sleepingLoop(site, '--interval 1s --timeout 1s', { via });
      await until('the pod to be not ready', async () => (await running.status('/readyz')) === 503);
      expect([await running.status('/healthz'), await running.metric('last_success')]).toEqual([200, 0]);
    });

    test('while a renewal is due and may not be written', async () => {
      const site = await installed();
      const token = await cluster.account(site.namespace, ['get'], [WEBHOOK_PERMISSIONS('get', 'update')]);
      const running = await sleepingLoop(site, '--validity 90d', { token });
      await until('the pod to be not ready', async () => (await running.status('/readyz')) === 503);
      expect(await (await running.get('/readyz')).text()).toBe('renewal-overdue\n');
    });
  });

  describe('--listen', () => {
    test.skipIf(lacking('promtool'))('serves metrics that promtool accepts', async () => {
      const running = await sleepingLoop(await installed('--validity 90d'));
      await output(findTool('promtool') as string, ['check', 'metrics'], { input: await running.metrics() });
      const [expiry, renewal] = await Promise.all(['certificate_expiry', 'certificate_renewal'].map(running.metric));
      expect(expiry - renewal).toBe(30 * 86_400);
    });

    test('goes on repairing and answering beside slow, oversized and wrong requests', async () => {
      const site = await installed();
      const running = await sleepingLoop(site);
      const slow = Array.from({ length: 50 }, () =>
        connect(running.port, '127.0.0.1')
          .on('error', () => {})
          .resume(),
      );
      onTestFinished(() => slow.map((socket) => socket.destroy()) && undefined);
      const closed = Promise.all(slow.map((socket) => new Promise((resolve) => socket.on('close', resolve))));
      for (const socket of slow) socket.write('GET /metrics HTTP/1.1\r\n');
      await expectRepair(site);
      const oversized = await running.get('/metrics', { headers: { padding: 'x'.repeat(20_000) } });
      const posted = await running.get('/metrics', { method: 'POST', body: 'x' });
      expect([
        oversized.status,
        posted.status,
        await running.status('/'),
        await running.status('/readyz?verbose'),
      ]).toEqual([431, 405, 404, 200]);
      await closed;
    });

    test('fails at the start, before any request, if the port is in use', async () => {
      const site = await app();
      const via = await relay();
      const port = await listen(createServer());
      await fails(site.ensure(`--interval 1s --listen 127.0.0.1:${port}`, { via }), 1, /Cannot listen on .*EADDRINUSE/);
      expect(via.requests).toEqual([]);
    });
  });

  test.each([
    ['a kubeconfig that does not exist', () => '--kubeconfig typo', 'typo'],
    ['a context that does not exist', () => `--kubeconfig ${cluster.admin} --context typo`, 'typo'],
    ['a token file that does not exist', () => `--kubeconfig ${cluster.kubeconfig({}, { tokenFile: 'typo' })}`, 'typo'],
    [
      'a --cert-dir that is a file',
      () => `--kubeconfig ${cluster.admin} --cert-dir ${scratchFile('a', '')}`,
      '--cert-dir',
    ],
  ])('exits at the start with %s', async (_name, flags, message) => {
    const { code, said } = await cli(words(`ensure --secret-name tls --validating-name a --interval 1s ${flags()}`));
    expect([code === 0, said]).toEqual([false, expect.stringContaining(message)]);
  });
});
