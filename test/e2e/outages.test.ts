// Each case starts from fail-closed webhooks that work, and makes a mistake. Admissions must still pass.
import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { cli, fails, type Result, succeeds, words } from '../support/cli.ts';
import { pathOf, WEBHOOK_RIGHTS } from '../support/cluster.ts';
import { type App, app, cluster, MUTATING, relay, VALIDATING, webhookServer, withCluster } from '../support/e2e.ts';
import { encoded, secret, webhooks } from '../support/objects.ts';
import { foreignValues, makeCa, makeServer, pemBlocks, verifies } from '../support/openssl.ts';
import { scratchFile, until } from '../support/process.ts';
import { survives } from '../support/survives.ts';
import { localService } from '../support/webhook.ts';

const SETTLE = '--settle 300ms';
const SHARED = 'webhook-certgen/shared';

const asAdmin = (line: string, env = {}) => cli(words(line), { env: { KUBECONFIG: cluster.admin, ...env } });
const asChart = async (it: App) => ({
  token: await cluster.account(it.namespace, ['get', 'create'], [WEBHOOK_RIGHTS('get', 'update')]),
});
/** Runs the command that ends a message. */
const follow = (message: string) => succeeds(asAdmin(/: webhook-certgen (.*)$/.exec(message)?.[1] as string));

async function installed(): Promise<App> {
  const it = await app();
  await it.install();
  return it;
}

withCluster('a webhook that works', () => {
  describe('goes on working, though its server never reloads', () => {
    test.each<[string, (it: App) => Promise<Result>]>([
      [
        'ensure with a mistyped --secret-name',
        (it) => asAdmin(`ensure -n ${it.namespace} --secret-name tsl --webhook-name ${it.namespace}`),
      ],
      ['ensure without --namespace', (it) => asAdmin(`ensure --secret-name tls --webhook-name ${it.namespace}`)],
      [
        "patch from another app's Secret",
        async (it) => {
          await succeeds(asAdmin(`create -n ${it.namespace} --secret-name other --host other.app.svc`));
          return asAdmin(`patch -n ${it.namespace} --secret-name other --webhook-name ${it.namespace}`);
        },
      ],
    ])('after %s, which the right Secret can undo', async (_name, mistake) => {
      const it = await installed();
      const { warnings } = await survives(it, () => succeeds(mistake(it)));
      expect(warnings.filter((warning) => warning.startsWith('Kept 1 CA'))).toHaveLength(1);

      const via = await relay();
      const right = await succeeds(it.patch('', { via }));
      expect(via.writes()).toEqual([]);
      await survives(it, () => follow(right.warnings[0]));
      expect(await it.bundles()).toEqual(Array(2).fill((await it.values()).ca));
      expect((await cluster.get(VALIDATING, it.namespace)).metadata.annotations).toBeUndefined();
    });

    test("after its Secret is deleted and made again under a chart's RBAC, until the old CA is dropped", async () => {
      const it = await installed();
      const old = await it.values();
      const as = { ...(await asChart(it)), via: await relay() };
      await survives(it, async () => {
        await cluster.remove('Secret', 'tls', it.namespace);
        await succeeds(it.create('', as));
        await succeeds(it.patch('', as));
      });
      expect(as.via.requests).toHaveLength(2 + 5);
      expect(await it.bundles()).toEqual(Array(2).fill((await it.values()).ca + old.ca));
      await succeeds(it.patch('', as));
      expect(as.via.writes()).toHaveLength(3);

      await survives(it, it.reload);
      expect((await survives(it, () => succeeds(it.patch('--drop-previous', as)))).said).toContain('removes 1 CA');
      it.server.load({ cert: old.cert, key: old.key });
      await until('the old key to be refused', async () => (await it.admit()).includes('unknown authority'));
    });

    test.each(['update', 'patch'])(
      'after a foreign Secret gets a new CA, twice, with --patch-mode %s',
      async (mode) => {
        const it = await app();
        await cluster.create(secret(it.namespace, foreignValues([it.host])));
        await succeeds(it.patch());
        await it.reload('tls.crt', 'tls.key').then(it.works);
        await survives(it, async () => {
          for (const _rotation of [1, 2]) {
            await cluster.merge('Secret', 'tls', { data: encoded(foreignValues([it.host])) }, it.namespace);
            for (const _run of [1, 2]) await succeeds(it.patch(`--patch-mode ${mode}`));
          }
        });
        await it.reload('tls.crt', 'tls.key');
        const via = await relay();
        await survives(it, () => succeeds(it.patch(`--drop-previous --patch-mode ${mode}`, { via })));
        expect(via.writes().filter((write) => write.includes('secrets'))).toEqual([]);
        expect(await it.bundles()).toEqual(Array(2).fill((await it.values())['ca.crt']));
      },
    );

    test('after its CA is overwritten by hand, and ensure replaces the pair', async () => {
      const it = await installed();
      await cluster.merge('Secret', 'tls', { data: encoded({ ca: 'garbage' }) }, it.namespace);
      await survives(it, () => succeeds(it.ensure()));
      await survives(it, it.reload);
    });

    test('when two Secrets serve the entries of one configuration, take turns, and renew', async () => {
      const it = await installed();
      const server = await webhookServer();
      await cluster.create(localService('second', it.namespace));
      const [first] = (await cluster.get(VALIDATING, it.namespace)).webhooks;
      const clientConfig = { service: { name: 'second', namespace: it.namespace, port: server.port } };
      await cluster.merge(VALIDATING, it.namespace, {
        webhooks: [first, { ...first, name: 'second.example.com', clientConfig }],
      });
      const second = (line: string) => succeeds(asAdmin(`${line} -n ${it.namespace} --secret-name second`));
      const patchSecond = `patch --validating-name ${it.namespace}`;
      await second(`create --host second.${it.namespace}.svc`);
      await second(patchSecond);
      server.load((await cluster.values(it.namespace, 'second')) as never);
      await until('both servers to be called', async () => (await it.admit()) === '' && server.counts.reviews > 0);

      await survives(it, async () => {
        await succeeds(it.patch());
        await second('create --renew');
        await second(`${patchSecond} --promote ${SETTLE}`);
        await succeeds(it.ensure(`--renew ${SETTLE}`));
        const { metadata } = await cluster.get(VALIDATING, it.namespace);
        await second(patchSecond);
        await succeeds(it.patch());
        expect((await cluster.get(VALIDATING, it.namespace)).metadata).toEqual(metadata);
        expect(metadata.annotations[SHARED]).toContain((await it.secret()).metadata.uid);
      });
    });

    test.each([
      ['RELEASE-NAME-hook', 2, []],
      ['{{ .Release.Name }}', 1, [expect.stringContaining('which is no host name')]],
    ])('when a second target calls the Service %s', async (name, cas, warnings) => {
      const it = await installed();
      const stray = `${it.namespace}-stray`;
      await cluster.create(webhooks('Validating', stray, { name, namespace: 'elsewhere' }));
      for (const _run of [1, 2]) {
        const result = await survives(it, () => succeeds(it.ensure(`--validating-name ${stray} ${SETTLE}`)));
        expect([pemBlocks((await it.values()).ca).length, result.warnings]).toEqual([cas, warnings]);
      }
    });
  });

  describe('goes on working when its server reloads', () => {
    test('though the earlier caBundle is put back during --settle', async () => {
      const it = await installed();
      const { webhooks: earlier } = await cluster.get(MUTATING, it.namespace);
      let reset = false;
      let trustedAtPromotion: string[] = [];
      const via = await relay({
        async before({ method, path, body }) {
          if (method === 'PUT' && path.includes('secrets') && !JSON.parse(body).data['next.crt'])
            trustedAtPromotion = await it.bundles();
          return undefined;
        },
        async after({ method, path }) {
          if (method !== 'PUT' || !path.includes('mutating') || reset) return;
          reset = true;
          await cluster.merge(MUTATING, it.namespace, { webhooks: earlier });
        },
      });
      await survives(it, () => succeeds(it.ensure(`--renew ${SETTLE}`, { via })).then(() => it.reload()));
      const { cert } = await it.values();
      expect(trustedAtPromotion.map((bundle) => verifies(bundle, cert))).toEqual([true, true]);
    });

    test('though a renewal selects no entry, under RBAC that can list only CRDs', async () => {
      const it = await installed();
      const crds = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['list'] };
      const token = await cluster.account(it.namespace, ['get', 'update'], [crds]);
      await fails(
        it.run('ensure --renew --crd-api-groups=typo', { token }),
        1,
        'none of the selected targets makes calls',
      );
      await survives(it, it.reload);
    });

    test.each([
      ['no target', () => '--crd-api-groups=typo'],
      ['one of two targets', (it: App) => `--validating-name ${it.namespace}`],
    ])('though a renewal names %s, and the flags that it prints finish it', async (_name, selection) => {
      const it = await installed();
      const { cert } = await it.values();
      const { said } = await fails(it.run(`ensure --renew ${selection(it)}`), 1, 'stays staged');
      expect(said).toMatch(/kubectl delete \w+webhookconfiguration/);
      await survives(it, it.reload);
      const flags = /again with (.*) added/.exec(said)?.[1];
      await survives(it, () => succeeds(it.run(`ensure ${selection(it)} ${flags} ${SETTLE}`)).then(() => it.reload()));
      expect((await it.values()).cert).not.toBe(cert);
    });

    const ahead = (days: number) => ({
      NODE_OPTIONS: `--require ${scratchFile('clock.cjs', `const { now } = Date; Date.now = () => now() + ${days * 864e5};`)}`,
    });

    test.each([1 / 24, 100, -100])("though the run's clock is %d days ahead", async (days) => {
      const it = await app();
      await it.install('--validity 90d');
      const start = Date.now();
      const line = `ensure -n ${it.namespace} --secret-name tls --webhook-name ${it.namespace} ${SETTLE}`;
      expect((await succeeds(asAdmin(line, ahead(days)))).logs.map(({ action }) => action)).toEqual(
        Array(3).fill('none'),
      );
      await survives(it, () => succeeds(asAdmin(`${line} --renew`, ahead(days))).then(() => it.reload()));
      const { validFrom } = new X509Certificate((await it.values()).cert);
      expect(Date.parse(validFrom)).toBeGreaterThan(start - 5 * 60_000 - 2000);
    });

    test('and a certificate that has not started is found and replaced', async () => {
      const it = await app();
      const early = await cli(words(`create -n ${it.namespace} --secret-name tls --host ${it.host} -f -`), {
        env: ahead(1),
        input: '#',
      });
      await cluster.kubectl(['apply', '-f', '-'], { input: early.stdout });
      const status = await it.run('status -o json');
      expect([status.code, JSON.parse(status.stdout).findings[0].code]).toEqual([3, 'not-yet-valid']);
      expect((await succeeds(it.ensure())).logs[0]).toMatchObject({ action: 'replace', reason: 'not-yet-valid' });
      await it.reload().then(it.works);
    });
  });

  test('that has expired, and judges its own Secret, is mended by the two commands that are printed', async () => {
    const it = await app();
    const ca = makeCa('/O=nil1');
    const metadata = { labels: { call: it.namespace } };
    await cluster.create(
      secret(it.namespace, { ca: ca.cert, ...makeServer(ca, [it.host], '/O=nil2', 0) }, { metadata }),
    );
    await it.reload();
    await succeeds(it.patch());
    const [hook] = (await cluster.get(VALIDATING, it.namespace)).webhooks;
    const rules = [...hook.rules, { ...hook.rules[0], operations: ['UPDATE'], resources: ['secrets'] }];
    await cluster.merge(VALIDATING, it.namespace, { webhooks: [{ ...hook, rules }] });
    const touch = () => cluster.api('PATCH', `${pathOf('Secret', 'tls', it.namespace)}?dryRun=All`, {});
    await until('the webhook to refuse', async () => (await touch()).raw.includes('certificate has expired'));

    const { said } = await fails(it.ensure('--timeout 1h'), 1, 'blocks its own repair');
    const [open, mend] = [...said.matchAll(/"webhook-certgen (.*?)"/g)].map(([, line]) => line);
    await succeeds(asAdmin(open));
    await until('the webhook to fail open', async () => (await touch()).status === 200);
    await succeeds(asAdmin(mend));
    await it.reload().then(it.works);
    expect((await cluster.get(VALIDATING, it.namespace)).webhooks[0].failurePolicy).toBe('Fail');
  });
});
