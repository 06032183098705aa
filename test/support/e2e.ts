import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { cli, startCli, succeeds, words } from './cli.ts';
import { type Cluster, clusterOf } from './cluster.ts';
import { ADMIN_TOKEN, startControlPlane } from './control-plane.ts';
import { bundlesOf, webhooks } from './objects.ts';
import { until } from './process.ts';
import { type Hooks, startRelay } from './relay.ts';
import { lacking } from './tools.ts';
import { admit, localService, startWebhook } from './webhook.ts';

export const VALIDATING = 'ValidatingWebhookConfiguration';
export const MUTATING = 'MutatingWebhookConfiguration';

/** The control plane of the test file that is running. */
export let cluster: Cluster;

export function withCluster(title: string, body: () => void): void {
  describe.skipIf(lacking('etcd', 'kube-apiserver', 'kubectl'))(title, () => {
    beforeAll(async () => {
      cluster = clusterOf(await startControlPlane());
    });
    afterAll(() => cluster?.stop());
    body();
  });
}

export async function relay(hooks?: Hooks) {
  const started = await startRelay(cluster, hooks);
  onTestFinished(() => started.stop());
  return started;
}

export async function webhookServer(port?: number, host?: string) {
  const started = await startWebhook(port, host);
  onTestFinished(() => started.stop());
  return started;
}

export interface As {
  token?: string;
  via?: { url: string };
}

export type App = Awaited<ReturnType<typeof app>>;

/**
 * A namespace with a webhook server, its Service `hook`, and both configurations, named as the namespace. Its Secret
 * is `tls`.
 */
export async function app(name?: string) {
  const namespace = await cluster.namespace(name);
  const server = await webhookServer();
  const service = { name: 'hook', namespace, port: server.port };
  await cluster.create(localService('hook', namespace));
  for (const flavour of ['Validating', 'Mutating'] as const)
    await cluster.create(webhooks(flavour, namespace, service));

  const host = `hook.${namespace}.svc`;
  const invocation = (
    line: string | string[],
    { token = ADMIN_TOKEN, via = cluster }: As = {},
  ): Parameters<typeof cli> => [
    [...(typeof line === 'string' ? words(line) : line), '-n', namespace, '--secret-name', 'tls'],
    { env: { KUBECONFIG: cluster.kubeconfig({ server: via.url }, { token }) } },
  ];
  const run = (line: string | string[], as?: As) => cli(...invocation(line, as));
  const values = () => cluster.values(namespace);
  const reload = async (cert = 'cert', key = 'key') => {
    const now = await values();
    server.load({ cert: now[cert], key: now[key] });
  };
  const admitted = async () => {
    const { reviews } = server.counts;
    return (await admit(cluster, namespace)) === '' && server.counts.reviews >= reviews + 2;
  };
  const works = () => until('an admission through both webhooks', admitted);

  return {
    namespace,
    host,
    service,
    server,
    run,
    values,
    reload,
    works,
    start: (line: string, as?: As) => startCli(...invocation(line, as)),
    create: (flags = '', as?: As) => run(`create --host ${host} ${flags}`, as),
    patch: (flags = '', as?: As) => run(`patch --webhook-name ${namespace} ${flags}`, as),
    ensure: (flags = '', as?: As) => run(`ensure --webhook-name ${namespace} ${flags}`, as),
    secret: () => cluster.get('Secret', 'tls', namespace),
    admit: () => admit(cluster, namespace),
    bundles: async () =>
      (await Promise.all([VALIDATING, MUTATING].map((kind) => cluster.get(kind, namespace)))).flatMap(bundlesOf),
    async install(flags = '') {
      await succeeds(run(`ensure --webhook-name ${namespace} ${flags}`));
      await reload();
      await works();
    },
  };
}
