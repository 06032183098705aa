// The real controllers make a workload's Pod objects. This plays the kubelet and kube-proxy for them.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import type { WorkloadKind } from '../../src/kube/kinds.ts';
import { pathOf } from './cluster.ts';
import { type App, cluster } from './e2e.ts';
import { startWebhook, type Webhook } from './webhook.ts';

export const REPLICAS = 2;

/** Named `server`. A DaemonSet runs on the nodes that have the label `site` with its namespace. */
export function workload(kind: WorkloadKind, namespace: string, spec: object = {}) {
  const labels = { app: 'server' };
  const pod = {
    nodeSelector: { site: namespace },
    containers: [{ name: 'server', image: 'registry.example/server:1' }],
    volumes: [{ name: 'tls', secret: { secretName: 'tls' } }],
  };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name: 'server', namespace },
    spec: {
      ...(kind !== 'DaemonSet' && { replicas: REPLICAS }),
      ...(kind === 'StatefulSet' && { serviceName: 'hook' }),
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
      ...spec,
    },
  };
}

/** Gives their names. */
export async function addNodes(namespace: string): Promise<string[]> {
  const names = Array.from({ length: REPLICAS }, (_, index) => `${namespace}-${index}`);
  for (const name of names) {
    await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels: { site: namespace } } });
    // A new node is tainted as not ready.
    await cluster.merge('Node', name, { spec: { taints: null } });
  }
  return names;
}

export async function podsOf(namespace: string, selector = 'app=server') {
  const list = await cluster.must('GET', `${pathOf('Pod', '', namespace)}?labelSelector=${selector}`);
  return list.items;
}

/**
 * Takes the place of the site's one server. Each pod serves the certificate that the Secret held when it started, and
 * never reloads. Connections to the Service go to the ready pods in turn.
 */
export async function playServers(site: App) {
  const ready = new Map<string, { server: Webhook; cert: string }>();
  const started: Webhook[] = [];
  let allowance = Number.POSITIVE_INFINITY;
  let turn = 0;
  let stopped = false;

  async function startPod({ uid, name }: { uid: string; name: string }): Promise<void> {
    const { cert, key } = await site.values();
    const server = await startWebhook();
    server.load({ cert, key });
    started.push(server);
    ready.set(uid, { server, cert });
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() }];
    // The pod may be gone again, which the next look finds out.
    await cluster.api('PATCH', `${pathOf('Pod', name, site.namespace)}/status`, {
      metadata: { uid },
      status: { phase: 'Running', conditions },
    });
  }

  async function follow(): Promise<void> {
    while (!stopped) {
      const pods = (await podsOf(site.namespace)).map(({ metadata }) => metadata);
      // Its server stays up, to finish the calls that it has begun.
      for (const uid of ready.keys()) if (!pods.some((pod) => pod.uid === uid)) ready.delete(uid);
      for (const pod of pods) {
        if (ready.has(pod.uid) || allowance === 0) continue;
        allowance--;
        await startPod(pod);
      }
      await sleep(50);
    }
  }

  const forwarder = createServer((client) => {
    const pod = [...ready.values()][turn++ % ready.size];
    if (pod) pipeline(client, connect(pod.server.port, '127.0.0.1'), client, () => {});
    else client.destroy();
  });
  site.server.stop();
  await once(forwarder.listen(site.service.port, '127.0.0.1'), 'listening');
  const following = follow();
  onTestFinished(async () => {
    stopped = true;
    await following;
    forwarder.close();
    for (const server of started) server.stop();
  });

  return {
    /** One for each ready pod. */
    certificates: (): string[] => [...ready.values()].map(({ cert }) => cert),
    reviews: (): number => started.reduce((sum, { counts }) => sum + counts.reviews, 0),
    /** From now on only so many pods start, and the others stay pending. */
    allow(count: number): void {
      allowance = count;
    },
  };
}
