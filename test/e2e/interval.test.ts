// `ensure --interval` against a real API server. The printed Deployment is tested in test/node.

import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startCli, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, type As, app, cluster, MUTATING, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { faultyServer } from '../support/endpoints.ts';
import { bundleReturns, follow, wipeBundle } from '../support/loop.ts';
import { bundlesOf, crd } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';
import { scratch, scratchFile, until } from '../support/process.ts';
import { survives } from '../support/survives.ts';

const EVERY_SECOND = '--interval 1s --settle 200ms --log-level debug';

const loop = (site: App, flags = '', as?: As) =>
  follow(site.start(`ensure --webhook-name ${site.namespace} ${EVERY_SECOND} ${flags}`, as));

async function installed(): Promise<App> {
  const site = await app();
  await site.install();
  return site;
}

withCluster('ensure --interval', () => {
  test('repairs a bundle each time it is wiped, and neither logs nor writes while it is idle', async () => {
    const site = await installed();
    const via = await relay();
    const folder = scratch();
    const running = loop(site, `--cert-dir ${folder}`, { via });
    await running.passes(1);
    const inodes = () => readdirSync(folder).map((name) => statSync(join(folder, name)).ino);
    const written = inodes();
    for (const _time of [1, 2]) {
      await wipeBundle(site);
      await bundleReturns(site);
    }
    await site.works();
    await running.passes(2);

    const logs = await running.stop('SIGINT');
    expect(logs.map(({ action }) => action)).toEqual([undefined, 'write', 'patch', 'patch', undefined]);
    expect(via.writes()).toHaveLength(2);
    expect([inodes(), written.length]).toEqual([written, 3]);
  });

  test('does not open more connections with each pass', async () => {
    const site = await installed();
    const running = loop(site);
    await running.passes(5);
    const descriptors = () => readdirSync(`/proc/${running.child.pid}/fd`).length;
    const early = descriptors();
    await running.passes(6);
    // A pass that is under way has up to two connections open.
    expect(descriptors()).toBeLessThanOrEqual(early + 2);
  });

  test('outlives an API server that is down for longer than --timeout', async () => {
    const site = await installed();
    const running = loop(site, '--timeout 2s');
    await running.passes(1);
    await cluster.killApiserver();
    await running.passes(2).finally(cluster.startApiserver);
    await wipeBundle(site);
    await bundleReturns(site);
    expect((await running.stop()).map(({ msg }) => msg).join()).toMatch(/Timed out after 2s.*refused.*Patched/);
  });

  test('uses a token file that has been rotated', async () => {
    const site = await installed();
    const account = () => cluster.account(site.namespace, ['get'], [WEBHOOK_PERMISSIONS('get', 'update')]);
    const [first, second] = [await account(), await account()];
    const tokenFile = scratchFile('token', first);
    let revoked = '';
    const via = await relay({
      before: ({ headers }) => (headers.authorization === `Bearer ${revoked}` ? { status: 401 } : undefined),
    });
    const args = words(
      `ensure -n ${site.namespace} --secret-name tls --webhook-name ${site.namespace} ${EVERY_SECOND}`,
    );
    const running = follow(
      startCli(args, { env: { KUBECONFIG: cluster.kubeconfig({ server: via.url }, { tokenFile }) } }),
    );
    await running.passes(1);
    writeFileSync(tokenFile, second);
    revoked = first;
    await wipeBundle(site);
    await bundleReturns(site);
    expect((await running.stop()).filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('two copies renew once between them, and then leave everything alone', async () => {
    const site = await installed();
    const via = await relay();
    const copies = [1, 2].map(() => loop(site, '--validity 90d', { via }));
    const { cert } = await site.values();
    await survives(site, () => until('the renewal', async () => (await site.values()).cert !== cert));
    await Promise.all(copies.map((copy) => copy.passes(1)));
    const writes = via.writes().length;
    await Promise.all(copies.map((copy) => copy.passes(3)));
    expect(via.writes()).toHaveLength(writes);
    const actions = (await Promise.all(copies.map((copy) => copy.stop()))).flat().map(({ action }) => action);
    expect(actions.filter((action) => action === 'stage' || action === 'promote').sort()).toEqual(['promote', 'stage']);
  });

  test('remembers from pass to pass that a server needs an earlier CA', async () => {
    const site = await installed();
    await succeeds(site.ensure('--renew --settle 0'));
    let answers = true;
    const { port } = await faultyServer(() => (answers ? site.server.port : 'close'));
    await cluster.remove(MUTATING, site.namespace);
    const { webhooks: hooks } = await cluster.get(VALIDATING, site.namespace);
    hooks[0].clientConfig.service.port = port;
    await cluster.merge(VALIDATING, site.namespace, { webhooks: hooks });

    const running = loop(site, '--patch-mutating=false --drop-previous-after 0 --timeout 4s');
    await running.logged('stays trusted');
    answers = false;
    await running.passes(3);
    expect(pemBlocks((await site.values()).ca)).toHaveLength(2);
    await site.reload();
    answers = true;
    await running.logged('Dropped 1 previous CA');
    expect((await running.stop()).filter(({ level }) => level === 'warning')).toHaveLength(1);
  });

  test('leaves the promotion of a client certificate to a later pass, without a warning', async () => {
    const site = await installed();
    const running = loop(site, '--client-auth');
    await running.passes(2);
    const logs = await running.stop();
    expect(logs.filter(({ level }) => level !== 'info')).toEqual([]);
    expect(logs.filter(({ msg }) => msg.includes('will be promoted automatically'))).toHaveLength(1);
    expect(await site.values()).toHaveProperty(['next.crt']);
  });

  test.each([
    ['--crds things.GROUP', 'get'],
    ['--crd-api-groups GROUP', 'list'],
  ])('with %s, an idle pass reads only the metadata of a CRD, and needs only %s', async (flag, verb) => {
    const site = await installed();
    const group = `${site.namespace}.example.com`;
    const target = await cluster.create(crd(`things.${group}`, site.service));
    const crds = { apiGroups: ['*'], resources: ['customresourcedefinitions'], verbs: [verb, 'update'] };
    const token = await cluster.account(site.namespace, ['get'], [WEBHOOK_PERMISSIONS('get'), crds]);
    const via = await relay();
    const running = loop(site, flag.replace('GROUP', group), { via, token });
    const bundle = async () => bundlesOf(await cluster.get(target.kind, target.metadata.name))[0];
    await running.passes(4);
    via.requests.length = 0;
    await running.passes(1);
    const reads = via.requests.filter(({ path }) => path.includes('customresourcedefinitions'));
    expect(new Set(reads.map(({ headers }) => headers.accept?.includes('PartialObjectMetadata')))).toEqual(
      new Set([true]),
    );

    const wipe = { spec: { conversion: { webhook: { clientConfig: { caBundle: null } } } } };
    await cluster.merge(target.kind, target.metadata.name, wipe);
    await until('the bundle', bundle);
    await cluster.remove(target.kind, target.metadata.name);
    await until('the deletion', async () => !(await cluster.exists(target.kind, target.metadata.name)));
    await cluster.create(crd(`things.${group}`, site.service));
    await until('the bundle', bundle);
    expect(await bundle()).toBe((await site.values()).ca);
  });

  test('a signal in the middle of a pass is exit 0 too', async () => {
    const site = await app();
    const running = loop(site, '', { via: await relay({ before: () => ({ status: 503 }) }) });
    await running.logged('Waiting');
    expect((await running.stop()).filter(({ level }) => level === 'error')).toEqual([]);
  });
});
