// Certificates from the user's own CA, with real admissions.

import { expect, test } from 'vitest';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { app, cluster, relay, withCluster } from '../support/e2e.ts';
import { blocksUnder, shell } from '../support/manual.ts';
import { secret, tlsValues } from '../support/objects.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { caSecret, verifyStrictly } from '../support/own-ca.ts';
import { scratch } from '../support/process.ts';
import { survives } from '../support/survives.ts';

const root = makeCa('/CN=Root', undefined, 3650);
const intermediate = makeCa('/CN=Intermediate', root, 1000);

withCluster('--ca-secret', () => {
  test.each([
    ['a root', root, []],
    ['an intermediate', intermediate, [root]],
  ])('admits under %s, and renews without a write to a target', async (_name, signer, trusted) => {
    const site = await app();
    const pki = await cluster.namespace();
    await cluster.create(caSecret(pki, signer, trusted));
    await site.install(`--ca-secret ${pki}/ca`);
    const { cert } = await site.values();
    expect([await site.bundles(), verifyStrictly(root.cert, cert)]).toEqual([
      [root.cert, root.cert],
      expect.stringContaining('OK'),
    ]);

    const via = await relay();
    await survives(site, async () => {
      await succeeds(site.ensure(`--ca-secret ${pki}/ca --renew --settle 200ms`, { via }), 'Promoted');
      await site.reload();
    });
    expect(via.writes()).toEqual(['PUT secrets/tls', 'PUT secrets/tls']);
    await succeeds(site.run('status --service hook --probe auto'));

    const token = await cluster.account(site.namespace, ['get', 'create'], [WEBHOOK_PERMISSIONS('get', 'update')]);
    const stock = await relay();
    await succeeds(site.create('', { token, via: stock }));
    await succeeds(site.patch('', { token, via: stock }));
    expect(stock.requests.map(({ method }) => method)).toEqual(['GET', 'GET', 'GET', 'GET']);
    await fails(site.patch('--drop-previous'), 1, 'the root must change');
  });

  test('is added to a running webhook, and the CA is then replaced, without a failed admission', async () => {
    const site = await app();
    await site.install();
    await cluster.create(caSecret(site.namespace, root));
    const otherRoot = makeCa('/CN=Other root', undefined, 3650);
    await survives(site, async () => {
      for (const signer of [root, otherRoot]) {
        await cluster.merge('Secret', 'ca', caSecret(site.namespace, signer), site.namespace);
        await succeeds(site.ensure('--ca-secret ca --settle 500ms'), 'is not from the CA in --ca-secret');
        await site.reload().then(site.works);
      }
      await succeeds(site.ensure('--ca-secret ca --drop-previous'));
    });
    expect(await site.bundles()).toEqual([otherRoot.cert, otherRoot.cert]);
  });

  test("works with the manual's CA, whose name constraints allow only one namespace", async () => {
    const [store, generate] = blocksUnder('docs/own-ca.md', 'Signing with your own CA');
    for (const name of ['pki', 'app']) await cluster.namespace(name);
    expect(await shell(generate + store, scratch()).exit).toMatchObject({ code: 0 });
    const create = (host: string) =>
      cli(words(`create -n app --secret-name ${host} --host ${host} --ca-secret pki/webhook-ca`), {
        env: { KUBECONFIG: cluster.admin },
      });
    await succeeds(create('webhook.app.svc'));
    const { ca, cert } = await cluster.values('app', 'webhook.app.svc');
    expect(verifyStrictly(ca, cert)).toContain('OK');
    await fails(create('webhook.other.svc'), 1, 'constraint');
  });

  test('is not needed for a self-signed certificate that the user brings', async () => {
    const site = await app();
    await cluster.create(
      secret(site.namespace, tlsValues(makeServer(undefined, [site.host])), { type: 'kubernetes.io/tls' }),
    );
    await succeeds(site.create());
    await succeeds(site.patch());
    await site.reload('tls.crt', 'tls.key').then(site.works);
  });
});
