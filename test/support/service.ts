// A Service with a cluster IP, Pod objects and endpoints, all on loopback. This plays their servers and kube-proxy.

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { pathOf } from './cluster.ts';
import { freePort } from './control-plane.ts';
import { cluster, VALIDATING } from './e2e.ts';
import { startKubelet } from './kubelet.ts';
import { base64, secret, webhooks } from './objects.ts';
import type { Identity } from './openssl.ts';
import { clusterDns } from './pod.ts';
import { output, until } from './process.ts';
import { findTool } from './tools.ts';
import { admit, startWebhook, type Webhook } from './webhook.ts';

export interface PodPlan {
  serves?: Identity | undefined;
  /** Secrets, by name. */
  mounts?: string[];
  ready?: boolean;
  deployment?: string;
}

/** Outside a cluster, a pod's address leads nowhere. A pod on no Node cannot be reached by a port-forward. */
export type Reach = 'direct' | 'kubelet';

let addresses = 0;
const nextAddress = () => `127.78.${++addresses >> 7}.${(addresses % 128) + 1}`;

export type Site = Awaited<ReturnType<typeof startSite>>;

/** A namespace with the Service `hook`. Its validating configuration has the namespace's name. */
export async function startSite(reach: Reach = 'kubelet', name?: string, spec: object = {}) {
  const namespace = await cluster.namespace(name);
  const port = await freePort();
  const host = `hook.${namespace}.svc`;
  const pods = new Map<string, { server: Webhook; address: string; ready: boolean }>();
  const isReady = () => [...pods.values()].filter(({ ready }) => ready);

  await cluster.api('POST', pathOf('ServiceAccount', '', namespace), { metadata: { name: 'default' } });
  const service = await cluster.create({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'hook', namespace },
    spec: { selector: { app: 'hook' }, ports: [{ port }], ...spec },
  });
  const kubelet = await startKubelet(cluster, namespace, (pod) => pods.get(pod)?.address);
  let turn = 0;
  const proxy = createServer((client) => {
    const pod = isReady()[turn++ % isReady().length];
    if (pod) pipeline(client, connect(port, pod.address), client, () => {});
    else client.destroy();
  });
  if (service.spec.clusterIP !== 'None') {
    await once(proxy.listen(port, service.spec.clusterIP), 'listening');
    clusterDns.set(host, service.spec.clusterIP);
  }

  /** The API server refuses an endpoint on loopback, but serves one that it finds in etcd. */
  async function storeEndpoints(): Promise<void> {
    const slice = {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name: 'hook', namespace, labels: { 'kubernetes.io/service-name': 'hook' } },
      addressType: 'IPv4',
      ports: [{ name: '', port }],
      endpoints: [...pods].map(([pod, { address, ready }]) => ({
        addresses: [reach === 'direct' ? address : '127.0.0.9'],
        conditions: { ready },
        targetRef: { kind: 'Pod', name: pod, namespace },
      })),
    };
    const key = `/registry/endpointslices/${namespace}/hook`;
    await output(findTool('etcdctl') as string, ['--endpoints', cluster.etcdUrl, 'put', key, JSON.stringify(slice)]);
  }

  async function addPod({ serves, mounts = [], ready = true, deployment = 'server' }: PodPlan): Promise<Webhook> {
    const pod = `${deployment}-1a-${pods.size}`;
    const address = nextAddress();
    const server = await startWebhook(port, address);
    if (serves) server.load(serves);
    pods.set(pod, { server, address, ready });
    const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${deployment}-1a`, uid: 'a', controller: true };
    await cluster.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: pod, namespace, labels: { app: 'hook', 'pod-template-hash': '1a' }, ownerReferences: [owner] },
      spec: {
        nodeName: reach === 'kubelet' ? namespace : undefined,
        containers: [{ name: 'server', image: 'registry.example/server:1' }],
        volumes: mounts.map((secretName) => ({ name: secretName, secret: { secretName } })),
      },
    });
    await storeEndpoints();
    return server;
  }

  /** Returns once the API server goes by it. */
  async function configure(bundle: string, more: object = {}): Promise<void> {
    const target = webhooks('Validating', namespace, { name: 'hook', namespace, port });
    Object.assign(target.webhooks[0].clientConfig, { caBundle: base64(bundle) });
    Object.assign(target.webhooks[0], more);
    // It is asked only about another label, and nothing answers it.
    const [marker] = webhooks('Validating', '', { name: 'absent', namespace: `${namespace}-marker` }).webhooks;
    await cluster.create(target);
    await cluster.create({ ...target, metadata: { name: `${namespace}-marker` }, webhooks: [marker] });
    await until('the configuration', () => admit(cluster, `${namespace}-marker`));
    await cluster.remove(VALIDATING, `${namespace}-marker`);
  }

  return {
    namespace,
    host,
    port,
    pods,
    addPod,
    configure,
    addSecret: (secretName: string, values: Record<string, string>, metadata: object = {}) =>
      cluster.create(secret(namespace, values, { metadata: { name: secretName, ...metadata } })),
    /** The API server's first complaint, in one call for each ready pod. */
    async admit(): Promise<string> {
      for (let call = 0; call < Math.max(1, isReady().length); call++) {
        const complaint = await admit(cluster, namespace);
        if (complaint) return complaint;
      }
      return '';
    },
    stop() {
      for (const one of [kubelet, ...[...pods.values()].map(({ server }) => server)]) one.stop();
      proxy.close();
    },
  };
}

/** For one test. */
export async function podSite(...args: Parameters<typeof startSite>): Promise<Site> {
  const started = await startSite(...args);
  onTestFinished(() => started.stop());
  return started;
}

export const tlsValues = ({ cert, key }: Identity, ca?: Identity) => ({
  'tls.crt': cert,
  'tls.key': key,
  ...(ca && { 'ca.crt': ca.cert }),
});
