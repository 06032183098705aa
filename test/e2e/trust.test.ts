// The API server's own TLS stack is the judge here.
import { expect, onTestFinished, test } from 'vitest';
import { KEY_TYPES } from '../../src/pki/keys.ts';
import { succeeds } from '../support/cli.ts';
import { app, cluster, VALIDATING, withCluster } from '../support/e2e.ts';
import { apiService, crd, secret, webhooks } from '../support/objects.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { until } from '../support/process.ts';

const UNKNOWN_AUTHORITY = 'certificate signed by unknown authority';

withCluster('the API server trusts the certificate', () => {
  test.each(KEY_TYPES)('in an admission call, with %s', async (type) => {
    const it = await app();
    await succeeds(it.create(`--key-type ${type}`));
    await it.reload();
    await until('a refusal', async () => (await it.admit()).includes(UNKNOWN_AUTHORITY));
    await succeeds(it.patch());
    await it.works();

    it.server.load(makeServer(makeCa(), [it.host]));
    expect(await it.admit()).toContain(UNKNOWN_AUTHORITY);
  });

  test('in a proxied APIService call', async () => {
    const it = await app();
    await cluster.create(apiService('v1.metrics.example.com', it.service));
    onTestFinished(() => cluster.remove('APIService', 'v1.metrics.example.com'));
    await succeeds(it.run('ensure --apiservice-name v1.metrics.example.com'));
    await it.reload();
    expect((await cluster.get('APIService', 'v1.metrics.example.com')).spec.insecureSkipTLSVerify).toBeUndefined();
    const call = () => cluster.api('GET', '/apis/metrics.example.com/v1/things');
    await until('a proxied answer', async () => (await call()).body.groupVersion === 'metrics.example.com/v1/things');

    it.server.load(makeServer(makeCa(), [it.host]));
    await until('a refusal', async () => (await call()).raw.includes(UNKNOWN_AUTHORITY));
  });

  test('in a CRD conversion', async () => {
    const it = await app();
    await cluster.create(crd('things.convert.example.com', it.service));
    await succeeds(it.run('ensure --crds things.convert.example.com'));
    await it.reload();
    const thing = { apiVersion: 'convert.example.com/v1', kind: 'Kthings', metadata: { name: 'one' } };
    await until(
      'the CRD',
      async () => (await cluster.api('POST', '/apis/convert.example.com/v1/things', thing)).status === 201,
    );
    const call = () => cluster.api('GET', '/apis/convert.example.com/v2/things/one');
    await until('a conversion', async () => (await call()).body.apiVersion === 'convert.example.com/v2');

    it.server.load(makeServer(makeCa(), [it.host]));
    expect((await call()).raw).toContain(UNKNOWN_AUTHORITY);
  });

  test('under a wildcard', async () => {
    const it = await app();
    await succeeds(it.run(`create --host *.${it.namespace}.svc`));
    expect((await succeeds(it.patch())).warnings).toEqual([]);
    await it.reload();
    await it.works();
  });

  test('at an address that ensure takes from a URL', async () => {
    const it = await app();
    const {
      webhooks: [hook],
    } = webhooks('Validating', it.namespace, it.service);
    const clientConfig = { url: `https://127.0.0.1:${it.server.port}/` };
    await cluster.merge(VALIDATING, it.namespace, { webhooks: [{ ...hook, clientConfig }] });
    await it.install();
    expect(await it.admit()).toBe('');
  });

  test("when it is the user's own and comes with an intermediate", async () => {
    const it = await app();
    const root = makeCa('/CN=Root');
    const intermediate = makeCa('/CN=Intermediate', root);
    const { cert, key } = makeServer(intermediate, [it.host]);
    await cluster.create(
      secret(it.namespace, { 'ca.crt': root.cert, 'tls.crt': cert + intermediate.cert, 'tls.key': key }),
    );
    expect((await succeeds(it.ensure())).warnings).toEqual([]);
    await it.reload('tls.crt', 'tls.key');
    await it.works();
  });
});
