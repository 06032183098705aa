// Each case starts from fail-closed webhooks that work, and makes a mistake. Admissions must still pass.
import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { cli, fails, type Result, succeeds, words } from '../support/cli.ts';
import { pathOf, WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { type App, app, cluster, MUTATING, relay, VALIDATING, webhookServer, withCluster } from '../support/e2e.ts';
import { crd, encoded, secret, webhooks } from '../support/objects.ts';
import { foreignValues, makeCa, makeServer, pemBlocks, verifies } from '../support/openssl.ts';
import { scratchFile, until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { localService } from '../support/webhook.ts';

const SETTLE = '--settle 300ms';
const CRD = 'CustomResourceDefinition';
const SHARED = 'webhook-certgen/shared';

const asAdmin = (line: string, env = {}) => cli(words(line), { env: { KUBECONFIG: cluster.admin, ...env } });
const asChart = async (site: App) => ({
  token: await cluster.account(site.namespace, ['get', 'create'], [WEBHOOK_PERMISSIONS('get', 'update')]),
});
/** Runs the command that ends a message. */
const follow = (message: string) => succeeds(asAdmin(/: webhook-certgen (.*)$/.exec(message)?.[1] as string));

async function installed(): Promise<App> {
  const site = await app();
  await site.install();
  return site;
}

withCluster('a webhook that works', () => {
  describe('goes on working, though its server never reloads', () => {
    test.each<[string, (site: App) => Promise<Result>]>([
      [
        'ensure with a mistyped --secret-name',
        (site) => asAdmin(`ensure -n ${site.namespace} --secret-name tsl --webhook-name ${site.namespace}`),
      ],
      ['ensure without --namespace', (site) => asAdmin(`ensure --secret-name tls --webhook-name ${site.namespace}`)],
      [
        "patch from another app's Secret",
        async (site) => {
          await succeeds(asAdmin(`create -n ${site.namespace} --secret-name other --host other.app.svc`));
          return asAdmin(`patch -n ${site.namespace} --secret-name other --webhook-name ${site.namespace}`);
        },
      ],
    ])('after %s, which the right Secret can undo', async (_name, mistake) => {
      const site = await installed();
      const { warnings } = await survives(site, () => succeeds(mistake(site)));
      expect(warnings.filter((warning) => warning.startsWith('Kept 1 other CA'))).toHaveLength(1);

      const via = await relay();
      const right = await succeeds(site.patch('', { via }));
      expect(via.writes()).toEqual([]);
      await survives(site, () => follow(right.warnings[0]));
      expect(await site.bundles()).toEqual(Array(2).fill((await site.values()).ca));
      const { annotations } = (await cluster.get(VALIDATING, site.namespace)).metadata;
      expect(JSON.parse(annotations['webhook-certgen/shared'])).toEqual([{ revoked: [expect.any(String)] }]);
    });

    test("after its Secret is deleted and made again under a chart's RBAC, until the old CA is dropped", async () => {
      const site = await installed();
      const old = await site.values();
      const as = { ...(await asChart(site)), via: await relay() };
      await survives(site, async () => {
        await cluster.remove('Secret', 'tls', site.namespace);
        await succeeds(site.create('', as));
        await succeeds(site.patch('', as));
      });
      expect(as.via.requests).toHaveLength(2 + 5);
      expect(await site.bundles()).toEqual(Array(2).fill((await site.values()).ca + old.ca));
      await succeeds(site.patch('', as));
      expect(as.via.writes()).toHaveLength(3);

      await survives(site, site.reload);
      // This account cannot find the server, so the drop needs --force.
      await survives(site, () => succeeds(site.patch('--drop-previous --force', as), 'removes 1 CA'));
      site.server.load({ cert: old.cert, key: old.key });
      await until('the old key to be refused', async () => (await site.admit()).includes('unknown authority'));
    });

    test.each(['update', 'patch'])(
      'after a foreign Secret gets a new CA, twice, with --patch-mode %s',
      async (mode) => {
        const site = await app();
        await cluster.create(secret(site.namespace, foreignValues([site.host])));
        await succeeds(site.patch());
        await site.reload('tls.crt', 'tls.key').then(site.works);
        await survives(site, async () => {
          for (const _rotation of [1, 2]) {
            await cluster.merge('Secret', 'tls', { data: encoded(foreignValues([site.host])) }, site.namespace);
            for (const _run of [1, 2]) await succeeds(site.patch(`--patch-mode ${mode}`));
          }
        });
        await site.reload('tls.crt', 'tls.key');
        const via = await relay();
        await survives(site, () => succeeds(site.patch(`--drop-previous --patch-mode ${mode}`, { via })));
        expect(via.writes().filter((write) => write.includes('secrets'))).toEqual([]);
        expect(await site.bundles()).toEqual(Array(2).fill((await site.values())['ca.crt']));
      },
    );

    test('after its CA is overwritten by hand, and ensure replaces the pair', async () => {
      const site = await installed();
      await cluster.merge('Secret', 'tls', { data: encoded({ ca: 'garbage' }) }, site.namespace);
      await survives(site, () => succeeds(site.ensure()));
      await survives(site, site.reload);
    });

    test('when two Secrets serve the entries of one configuration, take turns, and renew', async () => {
      const site = await installed();
      const server = await webhookServer();
      await cluster.create(localService('second', site.namespace));
      const [first] = (await cluster.get(VALIDATING, site.namespace)).webhooks;
      const clientConfig = { service: { name: 'second', namespace: site.namespace, port: server.port } };
      await cluster.merge(VALIDATING, site.namespace, {
        webhooks: [first, { ...first, name: 'second.example.com', clientConfig }],
      });
      const second = (line: string) => succeeds(asAdmin(`${line} -n ${site.namespace} --secret-name second`));
      const patchSecond = `patch --validating-name ${site.namespace}`;
      await second(`create --host second.${site.namespace}.svc`);
      await second(patchSecond);
      server.load((await cluster.values(site.namespace, 'second')) as never);
      await until('both servers to be called', async () => (await site.admit()) === '' && server.counts.reviews > 0);

      await survives(site, async () => {
        await succeeds(site.patch());
        await second('create --renew');
        await second(`${patchSecond} --promote ${SETTLE}`);
        await succeeds(site.ensure(`--renew ${SETTLE}`));
        const { metadata } = await cluster.get(VALIDATING, site.namespace);
        await second(patchSecond);
        await succeeds(site.patch());
        expect((await cluster.get(VALIDATING, site.namespace)).metadata).toEqual(metadata);
        expect(metadata.annotations[SHARED]).toContain((await site.secret()).metadata.uid);
      });
    });

    test.each([
      ['RELEASE-NAME-hook', 2, []],
      ['{{ .Release.Name }}', 1, [expect.stringContaining('which is not a valid host name')]],
    ])('when a second target calls the Service %s', async (name, cas, warnings) => {
      const site = await installed();
      const stray = `${site.namespace}-stray`;
      await cluster.create(webhooks('Validating', stray, { name, namespace: 'elsewhere' }));
      for (const _run of [1, 2]) {
        const result = await survives(site, () => succeeds(site.ensure(`--validating-name ${stray} ${SETTLE}`)));
        expect([pemBlocks((await site.values()).ca).length, result.warnings]).toEqual([cas, warnings]);
      }
    });
  });

  describe('goes on working when its server reloads', () => {
    test('though the earlier caBundle is put back during --settle', async () => {
      const site = await installed();
      const { webhooks: earlier } = await cluster.get(MUTATING, site.namespace);
      let reset = false;
      let trustedAtPromotion: string[] = [];
      const via = await relay({
        async before({ method, path, body }) {
          if (method === 'PUT' && path.includes('secrets') && !JSON.parse(body).data['next.crt'])
            trustedAtPromotion = await site.bundles();
          return undefined;
        },
        async after({ method, path }) {
          if (method !== 'PUT' || !path.includes('mutating') || reset) return;
          reset = true;
          await cluster.merge(MUTATING, site.namespace, { webhooks: earlier });
        },
      });
      await survives(site, () => succeeds(site.ensure(`--renew ${SETTLE}`, { via })).then(() => site.reload()));
      const { cert } = await site.values();
      expect(trustedAtPromotion.map((bundle) => verifies(bundle, cert))).toEqual([true, true]);
    });

    test.each([
      [MUTATING, 'is reset and repaired', 2],
      [CRD, 'is reset and repaired', 2],
      [CRD, 'gets a label', 1],
    ])('though a %s %s during --settle, which then passes %i times', async (kind, event, settles) => {
      const site = await app();
      const plural = `things.${site.namespace}.example.com`;
      await cluster.create(crd(plural, site.service));
      await site.install(`--crds ${plural}`);
      const name = kind === CRD ? plural : site.namespace;
      const contents = () => cluster.get(kind, name).then(({ webhooks, spec }) => ({ webhooks, spec }));
      const earlier = await contents();
      let disturbed = false;
      const via = await relay({
        async after({ method, path }) {
          if (method !== 'PUT' || !path.startsWith(pathOf(kind, name)) || disturbed) return;
          disturbed = true;
          const changes =
            event === 'gets a label' ? [{ metadata: { labels: { a: 'b' } } }] : [earlier, await contents()];
          for (const change of changes) await cluster.merge(kind, name, change);
        },
      });
      await succeeds(site.ensure(`--renew --crds ${plural} ${SETTLE}`, { via }), 'Promoted');
      // The run reads the target at its start, and after each pause.
      const reads = via.requests.filter(({ method, path }) => method === 'GET' && path === pathOf(kind, name));
      expect(reads).toHaveLength(1 + settles);
      await site.reload().then(site.works);
    });

    test('though a renewal selects no entry, under RBAC that can list only CRDs', async () => {
      const site = await installed();
      const crds = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['list'] };
      const token = await cluster.account(site.namespace, ['get', 'update'], [crds]);
      await fails(
        site.run('ensure --renew --crd-api-groups=typo', { token }),
        1,
        'none of the selected targets calls a server',
      );
      await survives(site, site.reload);
    });

    test.each([
      ['no target', () => '--crd-api-groups=typo'],
      ['one of two targets', (site: App) => `--validating-name ${site.namespace}`],
    ])('though a renewal names %s, and the flags that it prints finish it', async (_name, selection) => {
      const site = await installed();
      const { cert } = await site.values();
      const { said } = await fails(site.run(`ensure --renew ${selection(site)}`), 1, 'was not promoted');
      expect(said).toMatch(/kubectl delete \w+webhookconfiguration/);
      await survives(site, site.reload);
      const flags = /again with (.*) added/.exec(said)?.[1];
      await survives(site, () =>
        succeeds(site.run(`ensure ${selection(site)} ${flags} ${SETTLE}`)).then(() => site.reload()),
      );
      expect((await site.values()).cert).not.toBe(cert);
    });

    const ahead = (days: number) => ({
      NODE_OPTIONS: `--require ${scratchFile('clock.cjs', `const { now } = Date; Date.now = () => now() + ${days * 864e5};`)}`,
    });

    test.each([1 / 24, 100, -100])("though the run's clock is %d days ahead", async (days) => {
      const site = await app();
      await site.install('--validity 90d');
      const start = Date.now();
      const line = `ensure -n ${site.namespace} --secret-name tls --webhook-name ${site.namespace} ${SETTLE}`;
      expect((await succeeds(asAdmin(line, ahead(days)))).logs.map(({ action }) => action)).toEqual(
        Array(3).fill('none'),
      );
      await survives(site, () => succeeds(asAdmin(`${line} --renew`, ahead(days))).then(() => site.reload()));
      const { validFrom } = new X509Certificate((await site.values()).cert);
      expect(Date.parse(validFrom)).toBeGreaterThan(start - 5 * 60_000 - 2000);
    });

    test('and a certificate that has not started is found and replaced', async () => {
      const site = await app();
      const early = await cli(words(`create -n ${site.namespace} --secret-name tls --host ${site.host} -f -`), {
        env: ahead(1),
        input: '#',
      });
      await cluster.kubectl(['apply', '-f', '-'], { input: early.stdout });
      const status = await site.run('status -o json');
      expect([status.code, JSON.parse(status.stdout).findings[0].code]).toEqual([3, 'not-yet-valid']);
      expect((await succeeds(site.ensure())).logs[0]).toMatchObject({ action: 'replace', reason: 'not-yet-valid' });
      await site.reload().then(site.works);
    });
  });

  test('that has expired, and reviews its own Secret, is repaired by the two commands that are printed', async () => {
    const site = await app();
    const ca = makeCa('/O=nil1');
    const metadata = { labels: { call: site.namespace } };
    await cluster.create(
      secret(site.namespace, { ca: ca.cert, ...makeServer(ca, [site.host], '/O=nil2', 0) }, { metadata }),
    );
    await site.reload();
    await succeeds(site.patch());
    const [hook] = (await cluster.get(VALIDATING, site.namespace)).webhooks;
    const rules = [...hook.rules, { ...hook.rules[0], operations: ['UPDATE'], resources: ['secrets'] }];
    await cluster.merge(VALIDATING, site.namespace, { webhooks: [{ ...hook, rules }] });
    const touch = () => cluster.api('PATCH', `${pathOf('Secret', 'tls', site.namespace)}?dryRun=All`, {});
    await until('the webhook to refuse', async () => (await touch()).raw.includes('certificate has expired'));

    const { said } = await fails(site.ensure('--timeout 1h'), 1, 'blocks its own repair');
    const [open, repair] = [...said.matchAll(/"webhook-certgen (.*?)"/g)].map(([, line]) => line);
    await succeeds(asAdmin(open));
    await until('the webhook to fail open', async () => (await touch()).status === 200);
    await succeeds(asAdmin(repair));
    await site.reload().then(site.works);
    expect((await cluster.get(VALIDATING, site.namespace)).webhooks[0].failurePolicy).toBe('Fail');
  });
});
