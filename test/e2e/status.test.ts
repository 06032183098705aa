import { expect, test } from 'vitest';
import { cli, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { freePort } from '../support/control-plane.ts';
import { type App, app, cluster, MUTATING, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { apiService, base64, encoded, secret, webhooks } from '../support/objects.ts';
import { foreignValues, makeCa, makeServer, openssl } from '../support/openssl.ts';

async function report(site: App, flags = '', as?: Parameters<App['run']>[1]) {
  const { code, stdout } = await site.run(`status --webhook-name ${site.namespace} -o json ${flags}`, as);
  const json = JSON.parse(stdout);
  return { ...json, code, codes: [...new Set(json.findings.map((finding) => finding.code))] };
}

const repoint = (site: App, clientConfig: object) =>
  cluster.merge(VALIDATING, site.namespace, {
    webhooks: [{ ...webhooks('Validating', '', site.service).webhooks[0], clientConfig }],
  });
const damage = (site: App, values: Record<string, string>) =>
  cluster.merge('Secret', 'tls', { data: encoded(values) }, site.namespace);

withCluster('status', () => {
  test('reports a healthy installation as JSON and as a table, and only reads', async () => {
    const site = await app();
    await site.install('--validity 90d');
    const via = await relay();
    const result = await report(site, `--probe 127.0.0.1:${site.server.port} --host ${site.host}`, { via });
    const fingerprint = openssl(['x509', '-noout', '-fingerprint', '-sha256'], (await site.values()).cert)
      .trim()
      .split('=')[1];
    const entries = [{ name: 'hook0.example.com', host: site.host, verdict: 'trusted' }];
    expect(result).toMatchObject({
      code: 0,
      healthy: true,
      secret: {
        state: 'usable',
        origin: 'webhook-certgen',
        hosts: [site.host],
        keyType: 'ecdsa-p256',
        fingerprint,
        cas: [{ role: 'live' }],
      },
      targets: [VALIDATING, MUTATING].map((kind) => ({ kind, name: site.namespace, state: 'found', entries })),
      probe: { serves: 'live', fingerprint },
      findings: [],
    });
    expect((Date.parse(result.secret.expires) - Date.parse(result.secret.renewAt)) / 86_400_000).toBe(30);
    expect(via.writes()).toEqual([]);

    const { stdout } = await succeeds(site.run(`status --webhook-name ${site.namespace} --output text`));
    expect(stdout).toMatch(
      new RegExp(`^${VALIDATING} ${site.namespace} +hook0.example.com +${site.host} +trusted$`, 'm'),
    );
    for (const fact of [fingerprint, result.secret.expires, result.secret.renewAt, 'No problems found.'])
      expect(stdout).toContain(fact);
  });

  test.each<[string, (site: App) => Promise<unknown>, string?]>([
    ['secret-missing', (site) => cluster.remove('Secret', 'tls', site.namespace)],
    ['key-mismatch', (site) => damage(site, { key: makeCa().key })],
    ['ca-unreadable', (site) => damage(site, { ca: '' })],
    ['bundle-missing', (site) => repoint(site, { service: site.service })],
    ['bundle-untrusted', (site) => repoint(site, { service: site.service, caBundle: base64(makeCa().cert) })],
    [
      'host-not-covered',
      async (site) =>
        repoint(site, { url: `https://localhost:${site.server.port}`, caBundle: (await site.secret()).data.ca }),
    ],
    ['host-not-covered', async () => {}, '--host *.example.com'],
    ['key-missing', async () => {}, '--cert-name tls.crt'],
    ['renewal-staged', (site) => site.create('--renew')],
  ])('finds %s, and the command that it names fixes it', async (code, breakIt, flags = '') => {
    const site = await app();
    await site.install();
    await breakIt(site);
    const broken = await report(site, flags);
    expect(broken).toMatchObject({ code: 3, healthy: false, codes: [code] });
    const command = /: webhook-certgen (.*)$/.exec(broken.findings[0].message)?.[1] as string;
    await succeeds(cli([...words(command.replaceAll("'", '')), '--settle=0'], { env: { KUBECONFIG: cluster.admin } }));
    await site.reload();
    await site.works();
    const fixed = await report(site, flags);
    expect([fixed.code, fixed.codes.filter((left) => left !== 'extra-ca')]).toEqual([0, []]);
  });

  test('agrees with create on what is due', async () => {
    const site = await app();
    await site.install('--validity 1h');
    expect(await report(site, '--renew-before 30m')).toMatchObject({ code: 0 });
    expect(await report(site, '--renew-before 59m59.999s')).toMatchObject({ code: 3, codes: ['renewal-due'] });
    expect(await report(site, '--renew-before 1h')).toMatchObject({ code: 3, codes: ['renew-before-too-long'] });
  });

  test('--probe tells a server that has not reloaded from one that serves something else', async () => {
    const site = await app();
    await site.install();
    const probe = `--probe localhost:${site.server.port}`;
    await succeeds(site.ensure('--renew --settle 0'));
    expect(await report(site)).toMatchObject({ code: 0, secret: { cas: [{ role: 'live' }, { role: 'earlier' }] } });
    const earlier = await report(site, probe);
    expect(earlier).toMatchObject({ code: 3, codes: ['server-not-reloaded'], probe: { serves: 'earlier' } });
    expect(earlier.findings[0].message).toMatch(/Calls work for now.*Restart the server/);

    site.server.load(makeServer(makeCa(), [site.host]));
    expect(await report(site, probe)).toMatchObject({
      code: 3,
      codes: ['server-unknown-certificate'],
      probe: { serves: 'unknown' },
    });
    expect(await report(site, `--probe 127.0.0.1:${await freePort()}`)).toMatchObject({
      code: 1,
      secret: { state: 'usable' },
      probe: { serves: 'unreachable' },
    });
  });

  test('names a missing target and an APIService that verifies nothing, without waiting', async () => {
    const site = await app();
    await site.install();
    await cluster.create(apiService('v1.status.example.com', site.service));
    const result = await report(site, '--validating-name absent --apiservice-name v1.status.example.com --timeout 1h');
    expect(result).toMatchObject({ code: 3, codes: ['verification-skipped', 'target-missing'] });
  });

  test('prints the rest, with exit 1, when a part cannot be read', async () => {
    const site = await app();
    await site.install();
    const token = await cluster.account(site.namespace, [], [WEBHOOK_PERMISSIONS('get')]);
    expect(await report(site, '', { token })).toMatchObject({
      code: 1,
      secret: { state: 'unreadable' },
      targets: [{ state: 'found' }, { state: 'found' }],
    });
    for (const fault of [{ status: 503 }, 'stall'] as const) {
      const isGet = (path: string) => path.includes('mutatingwebhookconfigurations/');
      const via = await relay({ before: ({ path }) => (isGet(path) ? fault : undefined) });
      expect(await report(site, '--timeout 8s', { via })).toMatchObject({
        code: 1,
        codes: expect.not.arrayContaining(['target-not-selected']),
        secret: { state: 'usable' },
        targets: [{ state: 'found' }, { state: 'unreadable' }],
      });
      expect(via.calls().filter(isGet)).toHaveLength(1);
    }
  });

  test('sends the owner of a foreign Secret to its source', async () => {
    const site = await app();
    await cluster.create(secret(site.namespace, foreignValues(['other'])));
    await succeeds(site.patch());
    expect((await report(site)).findings[0].message).toMatch(
      /Fix the Secret with the tool that manages it\..* instead, run: .* --adopt$/,
    );
  });
});
