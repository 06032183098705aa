import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cluster, relay, webhookServer, withCluster } from '../support/e2e.ts';
import { bundlesOf, documentsOf, secret } from '../support/objects.ts';
import { foreignValues } from '../support/openssl.ts';
import { playPod, podOf, whyNoPods } from '../support/pod.ts';
import { until } from '../support/process.ts';
import { ROOT, skipBecause } from '../support/tools.ts';
import { admit } from '../support/webhook.ts';

const FOLDER = join(ROOT, 'manifests');
const DEAD_PORT = 1;

/** Serves the Secret where the example's Service is, and sees the API server call it. */
async function expectCalls(namespace: string, call: () => Promise<unknown>) {
  const values = await cluster.values(namespace, 'webhook-tls');
  const { spec } = await cluster.get('Service', 'webhook', namespace);
  const server = await webhookServer(spec.ports[0].port, spec.clusterIP);
  server.load({ cert: values['tls.crt'] ?? values.cert, key: values['tls.key'] ?? values.key });
  await until('a call', () => call().then(() => server.counts.reviews > 0));
  server.stop();
}

async function convert() {
  await cluster.api('POST', '/apis/example.com/v1/widgets', {
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name: 'a' },
  });
  await cluster.api('GET', '/apis/example.com/v2/widgets/a');
}

async function runExample(file: string, edit = (text: string) => text, defaultPort?: number) {
  const input = edit(readFileSync(join(FOLDER, file), 'utf8'));
  const objects = documentsOf(input);
  const namespace = await cluster.namespace(objects.find(({ kind }) => kind === 'Service').metadata.namespace);
  await cluster.kubectl(['delete', 'jobs', '--all', '-n', namespace]);
  await cluster.kubectl(['apply', '-f', '-'], { input });
  for (const { kind, metadata } of objects.filter(({ kind }) => kind === 'APIService')) {
    await cluster.merge(kind, metadata.name, { spec: { insecureSkipTLSVerify: true } });
    onTestFinished(() => cluster.remove(kind, metadata.name));
  }
  if (file.includes('own-certificate')) {
    await cluster.create(
      secret(namespace, foreignValues([`webhook.${namespace}.svc`]), { metadata: { name: 'webhook-tls' } }),
    );
  }

  for (const job of objects.filter(({ kind }) => kind.endsWith('Job'))) {
    for (const { warnings } of await playPod(cluster, namespace, podOf(job), defaultPort)) expect(warnings).toEqual([]);
  }
  const values = await cluster.values(namespace, 'webhook-tls');
  for (const { kind, metadata } of objects.filter(({ kind }) => /Configuration|APIService|Definition/.test(kind))) {
    const target = await cluster.get(kind, metadata.name);
    expect(bundlesOf(target)).toEqual([values['ca.crt'] ?? values.ca]);
    expect(target.spec?.insecureSkipTLSVerify).toBeUndefined();
  }
  await expectCalls(namespace, file.includes('conversion') ? convert : () => admit(cluster, namespace));
  return { namespace, objects, values };
}

withCluster('the examples', () => {
  describe.skipIf(skipBecause(whyNoPods()))('under their own RBAC', () => {
    const files = readdirSync(FOLDER).filter((name) => name.endsWith('.yaml'));
    test.each(files.filter((file) => !file.startsWith('control-plane')))('%s', (file) => runExample(file));

    test.each(files.filter((file) => file.startsWith('control-plane')))("%s, at the node's own address", (file) =>
      runExample(file, (text) => text.replace('"6443"', `"${cluster.port}"`), DEAD_PORT),
    );

    test('air-gapped.yaml with the endpoint set', async () => {
      const via = await relay();
      await runExample('air-gapped.yaml', (text) => text.replace('value: ""', `value: "${via.url}"`), DEAD_PORT);
      expect(via.calls()).toContain('GET secrets/webhook-tls');
    });

    test("crd-conversion.yaml's CronJob may renew", async () => {
      const { namespace, objects, values } = await runExample('crd-conversion.yaml');
      const pod = podOf(objects.find(({ kind }) => kind === 'CronJob'));
      pod.containers[0].args.push('--renew-before=89d23h59m59.999s');
      await playPod(cluster, namespace, pod);
      expect((await cluster.values(namespace, 'webhook-tls'))['tls.crt']).not.toBe(values['tls.crt']);
    });
  });
});
