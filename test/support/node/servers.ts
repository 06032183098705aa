// Webhook servers that run in real pods, behind a real Service.

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { pathOf } from '../cluster.ts';
import { cluster } from '../e2e.ts';
import type { Identity } from '../openssl.ts';
import { until } from '../process.ts';
import { IMAGE } from './images.ts';

export const SERVER_PORT = 8443;
const CONTROL_PORT = 8080;

const [{ text: PROGRAM }] = buildSync({
  entryPoints: [join(import.meta.dirname, 'pod-server.ts')],
  bundle: true,
  platform: 'node',
  write: false,
}).outputFiles;

export interface ServerOptions {
  name?: string;
  kind?: 'Deployment' | 'StatefulSet' | 'DaemonSet';
  replicas?: number;
  /** The label `app` of the pods, by which a Service selects them. */
  app?: string;
  /** The Secrets that the pods mount. A pod loads its certificate from the first one when it starts. */
  mounts?: string[];
  /** A certificate to serve instead of the mounted one. */
  serves?: Identity;
  /** Whether a pod loads the mounted certificate again when the kubelet has updated it. */
  reloads?: boolean;
  /** Options for Node's TLS server. */
  tls?: object;
  /** With "pod", the server binds only the pod's address, so a port-forward cannot reach it. */
  address?: 'pod';
  /** Fields that replace those of the container, of the pod's spec and of the workload's spec. */
  container?: object;
  pod?: object;
  spec?: object;
}

/**
 * Returns the manifest of a workload whose pods run the webhook server. The server ignores SIGTERM, so a terminating pod
 * keeps serving for its grace period, while kube-proxy removes it from the Service.
 */
export function serverWorkload(namespace: string, options: ServerOptions = {}) {
  const { name = 'server', kind = 'Deployment', replicas = 1, app = 'hook', mounts = ['tls'] } = options;
  const { serves, reloads, tls, address } = options;
  const labels = { app, workload: name };
  const container = {
    name: 'server',
    image: IMAGE,
    command: ['node', '--eval', PROGRAM],
    env: [
      { name: 'SETTINGS', value: JSON.stringify({ serves, reloads, tls, address }) },
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    ],
    readinessProbe: { httpGet: { path: '/ready', port: CONTROL_PORT }, periodSeconds: 1, timeoutSeconds: 30 },
    volumeMounts: mounts.map((_, index) => ({ name: `secret${index}`, mountPath: `/secrets/${index}` })),
    ...options.container,
  };
  const pod = {
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 4,
    containers: [container],
    volumes: mounts.map((secretName, index) => ({ name: `secret${index}`, secret: { secretName } })),
    ...options.pod,
  };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, namespace },
    spec: {
      ...(kind !== 'DaemonSet' && { replicas }),
      ...(kind === 'StatefulSet' && { serviceName: app }),
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
      ...options.spec,
    },
  };
}

export async function podsOf(namespace: string, selector = 'workload') {
  const list = await cluster.must('GET', `${pathOf('Pod', '', namespace)}?labelSelector=${selector}`);
  return list.items;
}

/** Returns the names of the server pods that are ready and not terminating. */
export async function readyPods(namespace: string, selector?: string): Promise<string[]> {
  const isReady = ({ metadata, status }) =>
    !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  return (await podsOf(namespace, selector)).filter(isReady).map(({ metadata }) => metadata.name);
}

/** Creates the workload, and returns the names of its pods once they are all ready. */
export async function startServers(namespace: string, options: ServerOptions = {}): Promise<string[]> {
  // Kubernetes records whole seconds, so `status` probes a pod that started in the same second as its Secret was written.
  await sleep(1001 - (Date.now() % 1000));
  const { metadata, spec } = await cluster.create(serverWorkload(namespace, options));
  const ready = () => readyPods(namespace, `workload=${metadata.name}`);
  await until(`the pods of ${metadata.name}`, async () => (await ready()).length === (spec.replicas ?? 1));
  return ready();
}

export interface ServerChange {
  serves?: Identity;
  ready?: boolean;
  /** The server answers nothing for this long. */
  stallMs?: number;
}

/** Changes a running server. Returns the certificate that it serves, and how often it has been called. */
export function control(
  namespace: string,
  pod: string,
  change: ServerChange = {},
): Promise<{ cert: string; reviews: number; connections: number }> {
  return cluster.must('POST', `${pathOf('Pod', `${pod}:${CONTROL_PORT}`, namespace)}/proxy/`, change);
}

/** Returns the state of each ready server in the namespace. */
export async function serverStates(namespace: string) {
  return Promise.all((await readyPods(namespace)).map((pod) => control(namespace, pod)));
}

/**
 * Blocks the connections from other pods to a server pod, as a NetworkPolicy would. Only traffic between pods is forwarded,
 * so the API server still reaches the server. `action` is the end of an nftables rule.
 */
export async function acceptOnlyApiServer(namespace: string, pod: string, action: string): Promise<void> {
  const { status } = await cluster.get('Pod', pod, namespace);
  const rule = `ip saddr != 10.88.0.1 ip daddr ${status.podIP} tcp dport ${SERVER_PORT} ${action}`;
  await cluster.sandbox.run(
    'nft',
    `table ip ${namespace} { chain c { type filter hook forward priority raw; ${rule}; }; }`,
  );
}
