import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { makeCa, makeServer, openssl } from './openssl.ts';
import { scratch, until } from './process.ts';
import { findTool, type Tool } from './tools.ts';

export const ADMIN_TOKEN = 'token-of-admin';
/** In no group, so with no rights. */
export const NOBODY_TOKEN = 'token-of-nobody';

/** By their short names, which every version takes. */
const CONTROLLERS = [
  'deployment',
  'replicaset',
  'statefulset',
  'daemonset',
  'job',
  'cronjob',
  'garbagecollector',
  'serviceaccount',
  'resourcequota',
];

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill('SIGKILL');
  await once(child, 'exit');
}

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

/** A real etcd and kube-apiserver on loopback. */
export async function startControlPlane() {
  const folder = scratch();
  const file = (name: string, content: string) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const root = makeCa('/CN=Cluster root');
  const intermediate = makeCa('/CN=Cluster intermediate', root);
  const leaf = makeServer(intermediate, ['127.0.0.1', '::1', 'localhost', 'kube.test']);
  const serving = { cert: leaf.cert + intermediate.cert, key: leaf.key };
  const accountKey = file('accounts.key', openssl(['ecparam', '-name', 'prime256v1', '-genkey', '-noout']));
  const [port, etcdPort, peerPort] = [await freePort(), await freePort(), await freePort()];
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const peerUrl = `http://127.0.0.1:${peerPort}`;

  const start = (tool: Tool, flags: Record<string, string | number>) => {
    const log = openSync(join(folder, `${tool}.log`), 'a');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = spawn(findTool(tool) as string, args, { env: {}, stdio: ['ignore', log, log] });
    process.once('exit', () => child.kill('SIGKILL'));
    return child;
  };
  const etcd = start('etcd', {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
  });

  const url = `https://127.0.0.1:${port}`;
  const agent = new Agent({ keepAlive: true, ca: root.cert });
  async function api(method: string, path: string, body?: unknown, token = ADMIN_TOKEN) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { Authorization: `Bearer ${token}`, 'Content-Type': type };
    const sent = request(url + path, { method, agent, headers }).end(
      typeof body === 'string' ? body : JSON.stringify(body),
    );
    const [response] = await once(sent, 'response');
    const raw = await text(response);
    return { status: response.statusCode as number, raw, body: raw.startsWith('{') ? JSON.parse(raw) : raw };
  }

  let apiserver: ChildProcess;
  async function startApiserver() {
    apiserver = start('kube-apiserver', {
      'etcd-servers': etcdUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      // The API server calls a Service at its cluster IP, so these are on loopback too.
      'service-cluster-ip-range': '127.77.0.0/16',
      'cert-dir': folder,
      'tls-cert-file': file('serving.crt', serving.cert),
      'tls-private-key-file': file('serving.key', serving.key),
      'client-ca-file': file('ca.crt', root.cert),
      'token-auth-file': file('tokens.csv', `${ADMIN_TOKEN},admin,1,system:masters\n${NOBODY_TOKEN},nobody,2\n`),
      'authorization-mode': 'RBAC',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': accountKey,
      'service-account-signing-key-file': accountKey,
    });
    await until('the API server', async () => {
      if (apiserver.exitCode !== null)
        throw new Error(readFileSync(join(folder, 'kube-apiserver.log'), 'utf8').slice(-2000));
      const answers = await Promise.all(
        ['/readyz', '/api/v1/namespaces/default'].map((path) => api('GET', path).catch(() => {})),
      );
      return answers.every((answer) => answer?.status === 200);
    });
  }
  await startApiserver();

  let controllerManager: ChildProcess | undefined;
  /** Workloads and Jobs then get their Pod objects. Nothing schedules or runs those. */
  async function startControllers(): Promise<void> {
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      clusters: [{ name: 'test', cluster: { server: url, 'certificate-authority': join(folder, 'ca.crt') } }],
      users: [{ name: 'test', user: { token: ADMIN_TOKEN } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    };
    const started = start('kube-controller-manager', {
      kubeconfig: file('controllers.kubeconfig', JSON.stringify(kubeconfig)),
      controllers: CONTROLLERS.join(','),
      'leader-elect': 'false',
      'bind-address': '127.0.0.1',
      'secure-port': 0,
      'kube-api-qps': 200,
      'kube-api-burst': 200,
      // The default is a folder under /usr, which it may create.
      'flex-volume-plugin-dir': join(folder, 'volume-plugins'),
    });
    controllerManager = started;
    await until('the controllers', async () => {
      if (started.exitCode !== null)
        throw new Error(readFileSync(join(folder, 'kube-controller-manager.log'), 'utf8').slice(-2000));
      return (await api('GET', '/api/v1/namespaces/default/serviceaccounts/default')).status === 200;
    });
  }

  return {
    url,
    port,
    root,
    intermediate,
    serving,
    api,
    etcdUrl,
    killApiserver: () => kill(apiserver),
    startApiserver,
    startControllers,
    async stop() {
      agent.destroy();
      await Promise.all([kill(apiserver), kill(etcd), controllerManager && kill(controllerManager)]);
    },
  };
}
