import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { words } from '../test/support/cli.ts';
import { pathOf } from '../test/support/cluster.ts';
import { ADMIN_TOKEN } from '../test/support/control-plane.ts';
import { cluster, withCluster } from '../test/support/e2e.ts';
import { encoded, secret, webhooks } from '../test/support/objects.ts';
import { makeCa, openssl } from '../test/support/openssl.ts';
import { caSecret } from '../test/support/own-ca.ts';
import { accountFolder, inPod } from '../test/support/pod.ts';
import { launch, scratchFile, until } from '../test/support/process.ts';
import { BIN } from '../test/support/tools.ts';
import { measure, print, type Subject } from './measure.ts';

/** Node 26 itself needs about this much more memory than Node 20. */
const EXTRA_MIB = Number.parseInt(process.versions.node, 10) >= 26 ? 16 : 0;

const service = { name: 'hook', namespace: 'bench' };
const floor = () => [
  join(import.meta.dirname, 'floor.cjs'),
  cluster.url + pathOf('Namespace', 'default'),
  scratchFile('ca', cluster.root.cert),
  ADMIN_TOKEN,
];
const byKubeconfig = () => ({ env: { KUBECONFIG: scratchFile('config', stringify(cluster.kubeconfigOf())) } });

async function inCluster() {
  const folder = accountFolder({ token: ADMIN_TOKEN, 'ca.crt': cluster.root.cert, namespace: 'bench' });
  const { child, seen } = launch('unshare', inPod(folder, ['sh', '-c', 'echo up; exec sleep 3600']));
  onTestFinished(() => void child.kill());
  await until('the pod', () => seen.stdout);
  return {
    under: words(`nsenter --target ${child.pid} --user --mount --preserve-credentials`),
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(cluster.port) },
  };
}

/** Returns a "patch" that finds a new CA in the Secret on each run, and so writes every target. */
async function patching(name: string, targets: string): Promise<Subject> {
  await cluster.namespace('bench');
  await cluster.create(secret('bench', {}, { metadata: { name } }));
  return {
    args: [BIN, ...words(`patch -n bench --secret-name ${name} ${targets}`)],
    prepare: () => cluster.merge('Secret', name, { data: encoded({ ca: makeCa().cert }) }, 'bench'),
  };
}

withCluster('on a real API server', () => {
  test("issuing under the user's CA", async () => {
    await cluster.namespace('bench');
    const create = (flags: string): Subject => ({
      ...byKubeconfig(),
      args: [BIN, ...words(`create -n bench --secret-name signed --host hook.bench.svc ${flags}`)],
      prepare: () => cluster.api('DELETE', pathOf('Secret', 'signed', 'bench')),
    });
    const key = openssl(['genrsa', '4096']);
    const cert = openssl(['req', '-x509', '-subj', '/CN=RSA', '-days', '365', '-key', scratchFile('key', key)]);
    await cluster.create(caSecret('bench', { cert, key }, [], 'rsa'));
    await cluster.create(caSecret('bench', makeCa(), [], 'ecdsa'));
    const figures = await measure(21, {
      'self-signed': create(''),
      'ECDSA CA': create('--ca-secret ecdsa'),
      'RSA 4096 CA': create('--ca-secret rsa'),
    });
    print('create', figures);
    for (const { ms } of Object.values(figures)) expect.soft(ms / figures['self-signed'].ms).toBeLessThan(1.3);
  });

  test.each([
    ['kubeconfig', byKubeconfig],
    ['in-cluster', inCluster],
  ])('start-up, %s', async (name, access) => {
    const way = await access();
    await cluster.namespace('bench');
    const both = (target: string) =>
      (['Validating', 'Mutating'] as const).map((flavour) => webhooks(flavour, target, service));
    for (const target of [...both(name), ...both(`${name}-shared`)]) await cluster.create(target);
    const run = (line: string) => ({ ...way, args: [BIN, ...words(`${line} -n bench --secret-name made`)] });
    const create = run('create --host hook.bench.svc');
    const empty = () => Promise.all(both(name).map((target) => cluster.merge(target.kind, name, target)));
    // Each patch follows a new Secret, and so writes both targets. The shared targets keep the old CAs.
    const figures = await measure(41, {
      floor: { ...way, args: floor() },
      create: { ...create, prepare: () => cluster.api('DELETE', pathOf('Secret', 'made', 'bench')) },
      'patch of two': { ...run(`patch --webhook-name ${name}`), prepare: empty },
      'the same, beside 16 CAs': run(`patch --webhook-name ${name}-shared`),
      'create, second run': create,
    });
    print(`Start-up, ${name}`, figures);
    for (const { ms, mib } of Object.values(figures)) {
      expect.soft(ms / figures.floor.ms).toBeLessThan(2.1);
      expect.soft(mib).toBeLessThan(64 + EXTRA_MIB);
    }
  });

  test('many targets', async () => {
    const names = Array.from({ length: 200 }, (_, index) => `many-${index}`);
    for (const name of names) await cluster.create(webhooks('Validating', name, service));
    const figures = await measure(7, {
      'patch of 20': { ...byKubeconfig(), ...(await patching('few', `--validating-name ${names.slice(0, 20)}`)) },
      'patch of 200': { ...byKubeconfig(), ...(await patching('many', `--validating-name ${names}`)) },
    });
    print('Many targets', figures);
    expect.soft(figures['patch of 200'].ms / figures['patch of 20'].ms).toBeLessThan(10);
    expect.soft(figures['patch of 200'].mib).toBeLessThan(96 + EXTRA_MIB);
  });
});
