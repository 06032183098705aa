// Plays the one part of a kubelet that a port-forward needs. The framing is that of its WebSocket handler.

import { once } from 'node:events';
import { createServer } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { WebSocketServer } from 'ws';
import type { Cluster } from './cluster.ts';

const DATA = 0;
const ERROR = 1;

/** Registers a Node of that name. `find` gives the address at which a pod listens. */
export async function startKubelet(cluster: Cluster, node: string, find: (pod: string) => string | undefined) {
  const server = createServer(cluster.serving);
  new WebSocketServer({ server }).on('connection', (socket, { url = '' }) => {
    const { pathname, searchParams } = new URL(url, 'https://kubelet');
    const port = Number(searchParams.get('port'));
    const send = (channel: number, data: Buffer) => socket.send(Buffer.concat([Buffer.of(channel), data]));
    for (const channel of [DATA, ERROR]) send(channel, Buffer.of(port % 256, port >> 8));

    const pod = connect(port, find(pathname.split('/')[3]) ?? '127.0.0.9');
    pod.on('data', (data) => send(DATA, data));
    pod.on('error', ({ message }) => send(ERROR, Buffer.from(`error forwarding port ${port}: ${message}`)));
    pod.on('close', () => socket.close());
    socket.on('message', (frame: Buffer) => pod.write(frame.subarray(1)));
    socket.on('close', () => pod.destroy()).on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
  };
  await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: node }, status });
  return {
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
