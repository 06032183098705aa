import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DAY } from '../../src/common/time.ts';
import { ca, certificateOf, keyOf, type Order, server, valid } from '../support/chains.ts';
import { cli, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { cluster, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { apiService, base64, crd, secret, webhooks } from '../support/objects.ts';
import { goValues, type Identity } from '../support/openssl.ts';
import { launch, output, scratchFile, until } from '../support/process.ts';
import { BIN, findTool, lacking } from '../support/tools.ts';
import { admit, localService, startWebhook, type Webhook } from '../support/webhook.ts';

const run = (line: string, KUBECONFIG = cluster.admin) => cli(words(line), { env: { KUBECONFIG } });

const pairOf = (order: Order): Identity => ({ cert: certificateOf(order), key: keyOf(order) });
const tls = ({ cert, key }: Identity) => ({ 'tls.crt': cert, 'tls.key': key });
const leaf = (namespace: string, issuer: Order | undefined, more: Partial<Order> = {}) =>
  pairOf(server(issuer, { name: namespace, extensions: { subjectAltName: `DNS:hook.${namespace}.svc` }, ...more }));
const ROOT_CA = ca('root');

interface Setup {
  served: Identity;
  bundle?: string;
  /** By name. The default is the served pair, as `tls`. */
  secrets?: Record<string, Record<string, string>>;
  /** The Secret that the Service's pod mounts. */
  mounts?: string;
  annotations?: object;
  noService?: boolean;
  failurePolicy?: string;
}

/** By namespace: the finding with and without --probe, and how it was set up. */
const SITES: Record<string, [probed: string, unprobed: string, (namespace: string) => Setup | Promise<Setup>]> = {
  'cert-manager': [
    '',
    '',
    (namespace) => {
      const served = leaf(namespace, undefined, { key: 'rsa2048' });
      return { served, bundle: served.cert, secrets: { tls: { ...tls(served), 'ca.crt': served.cert } } };
    },
  ],
  'helm-genca': [
    '',
    '',
    (namespace) => {
      const issuer = ca('genca', { key: 'rsa2048' });
      return { served: leaf(namespace, issuer, { key: 'rsa2048' }), bundle: certificateOf(issuer) };
    },
  ],
  'go-certgen': [
    '',
    '',
    (namespace) => {
      const values = goValues([`hook.${namespace}.svc`]);
      return { served: values, bundle: values.ca, secrets: { tls: values } };
    },
  ],
  ours: [
    '',
    '',
    async (namespace) => {
      await succeeds(run(`create -n ${namespace} --secret-name tls --host hook.${namespace}.svc --validity 90d`));
      const values = await cluster.values(namespace);
      return { served: values as never, bundle: values.ca, secrets: {} };
    },
  ],
  'in-memory': [
    '',
    '',
    (namespace) => ({
      served: leaf(namespace, ROOT_CA),
      bundle: certificateOf(ROOT_CA),
      secrets: { signer: tls(pairOf(ROOT_CA)) },
    }),
  ],
  'with-leftover': [
    '',
    '',
    (namespace) => {
      const served = leaf(namespace, ROOT_CA);
      return {
        served,
        bundle: certificateOf(ROOT_CA),
        secrets: { aged: tls(leaf(namespace, ca('other'))), tls: tls(served) },
      };
    },
  ],
  'never-injected': [
    'bundle-missing',
    'bundle-missing',
    (namespace) => ({
      served: leaf(namespace, ROOT_CA),
      annotations: { 'cert-manager.io/inject-ca-from': `${namespace}/serving` },
    }),
  ],
  placeholder: [
    'bundle-untrusted',
    'bundle-untrusted',
    (namespace) => {
      const values = goValues([`hook.${namespace}.svc`]);
      return { served: values, bundle: '\n', secrets: { tls: values } };
    },
  ],
  expired: [
    'expired',
    'expired',
    (namespace) => ({
      served: leaf(namespace, ROOT_CA, { edit: valid(Date.now() - 90 * DAY, Date.now() - DAY) }),
      bundle: certificateOf(ROOT_CA),
    }),
  ],
  renamed: [
    'host-not-covered',
    'host-not-covered',
    () => {
      const values = goValues(['old-name.renamed.svc']);
      return { served: values, bundle: values.ca, secrets: { tls: values }, mounts: 'tls' };
    },
  ],
  'hidden-mismatch': [
    'bundle-untrusted',
    'bundle-untrusted',
    (namespace) => {
      const served = leaf(namespace, ca('other'));
      const secrets = { aged: tls(leaf(namespace, ROOT_CA)), tls: tls(served) };
      return { served, bundle: certificateOf(ROOT_CA), secrets, mounts: 'tls' };
    },
  ],
  uninstalled: [
    'service-missing',
    'service-missing',
    (namespace) => ({
      served: leaf(namespace, ROOT_CA),
      bundle: certificateOf(ROOT_CA),
      noService: true,
    }),
  ],
  sha1: [
    'bundle-untrusted',
    'bundle-untrusted',
    (namespace) => ({
      served: leaf(namespace, ROOT_CA, { flags: '-sha1' }),
      bundle: certificateOf(ROOT_CA),
    }),
  ],
  'not-reloaded': [
    'bundle-untrusted',
    '',
    (namespace) => ({
      served: leaf(namespace, ca('other')),
      bundle: certificateOf(ROOT_CA),
      secrets: { tls: tls(leaf(namespace, ROOT_CA)) },
    }),
  ],
  'nearly-expired': [
    'expires-soon',
    'expires-soon',
    (namespace) => ({
      served: leaf(namespace, ROOT_CA, { edit: valid(Date.now() - 85 * DAY, Date.now() + 5 * DAY) }),
      bundle: certificateOf(ROOT_CA),
      failurePolicy: 'Ignore',
    }),
  ],
};
const servers: Record<string, Webhook> = {};

async function install(namespace: string, setup: Setup) {
  const { served, bundle = '', secrets = { tls: tls(served) }, mounts, annotations, failurePolicy = 'Fail' } = setup;
  servers[namespace] = await startWebhook();
  servers[namespace].load(served);
  for (const [name, values] of Object.entries(secrets))
    await cluster.create(secret(namespace, values, { metadata: { name } }));
  const service = localService('hook', namespace);
  if (!setup.noService) await cluster.create({ ...service, spec: { ...service.spec, selector: { app: 'hook' } } });
  if (mounts) {
    await cluster.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace } });
    const spec = {
      containers: [{ name: 'a', image: 'a' }],
      volumes: [{ name: 'tls', secret: { secretName: mounts } }],
    };
    await cluster.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'hook', namespace, labels: { app: 'hook' } },
      spec,
    });
  }
  const target = webhooks('Validating', namespace, { name: 'hook', namespace, port: servers[namespace].port }, 2);
  for (const hook of target.webhooks)
    Object.assign(hook, { failurePolicy, clientConfig: { ...hook.clientConfig, caBundle: base64(bundle) } });
  await cluster.create({ ...target, metadata: { name: namespace, annotations } });
}

/** The codes of the errors, by namespace. */
function errorsIn({ findings }) {
  const errors = findings.filter(({ severity }) => severity === 'error');
  const codesOf = (namespace: string) =>
    errors.filter(({ object }) => object.split(/[ /]/)[1] === namespace).map(({ code }) => code);
  return Object.fromEntries(
    Object.keys(SITES).map((namespace) => [namespace, [...new Set(codesOf(namespace))].join()]),
  );
}
const expected = (column: 0 | 1) => Object.fromEntries(Object.entries(SITES).map(([name, row]) => [name, row[column]]));

withCluster('status --all', () => {
  test('on a new cluster finds nothing to check', async () => {
    expect((await succeeds(run('status -A'))).stdout).toBe('Found no webhooks to check.\n');
  });

  describe('with servers of every kind', () => {
    beforeAll(async () => {
      for (const [namespace, [, , make]] of Object.entries(SITES))
        await install(await cluster.namespace(namespace), await make(namespace));
      const ours = { name: 'hook', namespace: 'ours', port: servers.ours.port };
      await cluster.create(crd('things.example.com', ours));
      await succeeds(run('patch -n ours --secret-name tls --crds things.example.com'));
      await cluster.create(localService('metrics', 'ours'));
      await cluster.create(apiService('v1.metrics.example.com', { ...ours, name: 'metrics' }));
      await until(
        'the last webhook',
        async () => (await admit(cluster, 'nearly-expired')) === '' && servers['nearly-expired'].counts.reviews > 0,
      );
    });
    afterAll(() => Object.values(servers).map((one) => one.stop()));

    test('agrees with a real call to each', async () => {
      const { code, stdout } = await run('status --all --probe auto -o json');
      const report = JSON.parse(stdout);
      expect([code, report.healthy, errorsIn(report)]).toEqual([3, false, expected(0)]);
      for (const [namespace, found] of Object.entries(errorsIn(report))) {
        const { reviews } = servers[namespace].counts;
        const works = (await admit(cluster, namespace)) === '' && servers[namespace].counts.reviews > reviews;
        expect(works, namespace).toBe(found === '' || found === 'expires-soon');
      }
      expect(stdout).not.toContain('--adopt');
    });

    test('sees as much from the Secrets, but for a server that has not reloaded, and only lists', async () => {
      const via = await relay();
      const report = JSON.parse((await run('status -A -o json', cluster.kubeconfig({ server: via.url }))).stdout);
      expect(errorsIn(report)).toEqual(expected(1));
      expect(report.targets.find(({ name }) => name === 'things.example.com').entries).toEqual([
        {
          name: 'conversion',
          host: 'hook.ours.svc',
          verdict: 'trusted',
          healthy: true,
          failurePolicy: 'Fail',
          basis: 'secret',
          secret: 'ours/tls',
          expires: expect.any(String),
        },
      ]);
      expect(report.findings.filter(({ severity }) => severity === 'warning').map(({ code }) => code)).toEqual([
        'secret-unclear',
        'verification-skipped',
        'not-checked',
      ]);
      expect(via.requests.length).toBeLessThanOrEqual(4 + 4 * Object.keys(SITES).length);
      expect(via.writes()).toEqual([]);
      for (const { path } of via.requests.filter(({ path }) => path.includes('/secrets')))
        expect(decodeURIComponent(path)).toContain('type!=helm.sh/release.v1');
    });

    test('starts a list again if its next page has expired', async () => {
      for (let index = 0; index < 6; index++) await cluster.create(crd(`pages${index}.example.com`));
      let expired = 0;
      const body = JSON.stringify({
        apiVersion: 'v1',
        kind: 'Status',
        message: 'The provided continue parameter is too old',
        reason: 'Expired',
        code: 410,
      });
      const via = await relay({
        before: ({ path }) => (path.includes('continue=') && expired++ === 0 ? { status: 410, body } : undefined),
      });
      const again = await run('status -A -o json', cluster.kubeconfig({ server: via.url }));
      expect([again.stdout, expired]).toEqual([(await run('status -A -o json')).stdout, expect.toBeOneOf([1, 2])]);
    });

    test('says the same of a dump', async () => {
      const kinds = 'validatingwebhookconfigurations,apiservices,crds,secrets,services,pods';
      const dump = scratchFile('dump.yaml', await cluster.kubectl(words(`get ${kinds} -A -o yaml`)));
      expect(errorsIn(JSON.parse((await cli(words(`status -A -o json -f ${dump}`))).stdout))).toEqual(expected(1));
    });

    test('prints a table within 120 columns, the worst first, and a last line that counts', async () => {
      const { stdout } = await run('status --all --probe auto');
      const lines = stdout.trimEnd().split('\n');
      expect(lines.filter((line) => line.length > 120)).toEqual([]);
      expect(
        lines
          .slice(1, 17)
          .map((line) => /(error|warning|ok)(: .*)?$/.exec(line)?.[1])
          .join(' '),
      ).toMatch(/^(error ){9}warning( ok){6}$/);
      expect(stdout).toMatch(/^nearly-expired\/hook +2 +tls +Ignore +server +\d{4}-\d\d-\d\d +error: expires soon$/m);
      expect(lines.at(-1)).toBe('Checked 16 Services: 9 with errors, 1 with warnings, 6 ok.');
      expect(stdout).not.toContain('\x1b');
    });

    test.skipIf(lacking('script')).each([
      [{}, true],
      [{ NO_COLOR: '1' }, false],
    ])('on a terminal with %j, colour is %s', async (env, coloured) => {
      const args = ['-qec', `${process.execPath} ${BIN} status -A`, '/dev/null'];
      const { stdout } = await launch('script', args, { input: null, env: { KUBECONFIG: cluster.admin, ...env } }).exit;
      expect(stdout).toContain('error: expired');
      expect(stdout.includes('\x1b[31merror: expired')).toBe(coloured);
    });

    test.skipIf(lacking('promtool'))('promtool accepts its metrics', async () => {
      const promtool = findTool('promtool') as string;
      const { stdout: input } = await run('status -A -o prometheus');
      await output(promtool, ['check', 'metrics'], { input });
      expect(input).toMatch(/^webhook_certgen_entry_expiry_timestamp_seconds\{.*name="ours".*\} \d{10}$/m);
    });

    test('with permission for only one kind, prints what it can and ends with 1', async () => {
      const token = await cluster.account('ours', [], [WEBHOOK_PERMISSIONS('list')]);
      const { code, stdout } = await run('status -A', cluster.kubeconfig({}, { token }));
      expect(code).toBe(1);
      expect(stdout).toMatch(/^ours\/hook .* caBundle .* ok$/m);
      expect(stdout).toContain('APIServices cannot be listed');
      expect(stdout.match(/Only the caBundle was checked/g)).toHaveLength(1);
    });

    test('the commands that it prints fix the problems, and a healthy cluster ends with 0', async () => {
      const commands = (await run('status -A')).stdout.match(/(?<=^ +webhook-certgen ).*/gm) ?? [];
      expect(commands).toHaveLength(2);
      for (const command of commands) await succeeds(run(`${command} --settle 0`));
      servers.renamed.load((await cluster.values('renamed')) as never);
      for (const [namespace, [problem]] of Object.entries(SITES)) {
        if (['renamed', 'placeholder'].includes(namespace))
          await until(namespace, async () => (await admit(cluster, namespace)) === '');
        else if (problem) await cluster.remove(VALIDATING, namespace);
      }
      expect((await succeeds(run('status -A --probe auto'))).stdout).toMatch(
        / Services: \d+ with warnings, \d+ ok\.\n$/,
      );
      expect((await run('status -A --expires-within 91d')).stdout).toMatch(/^ours\/hook .* error: expires soon$/m);
    });
  });
});
