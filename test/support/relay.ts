import { once } from 'node:events';
import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { type ControlPlane, KEEP_ALIVE } from './control-plane.ts';

export interface Seen {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  /** True if the request would store something. */
  writes: boolean;
}

export type Fault =
  | 'reset'
  | 'stall'
  /** The real server gets the request, but its reply is dropped. */
  | 'lose-reply'
  | 'cut-reply'
  | { status: number; headers?: Record<string, string>; body?: string };

export interface Hooks {
  before?(seen: Seen): Fault | undefined | Promise<Fault | undefined>;
  /** Runs after the real server has responded, and before the client gets the response. */
  after?(seen: Seen, status: number): unknown;
  host?: string;
  port?: number;
  prefix?: string;
}

export const isWatch = ({ path }: Seen) => path.includes('watch=true');

/** Passes requests on to the real API server, records them, and injects faults. */
export async function startRelay(
  plane: ControlPlane,
  { before, after, host = '127.0.0.1', port = 0, prefix = '' }: Hooks = {},
) {
  const requests: Seen[] = [];
  const watches = new Set<ServerResponse>();
  const agent = new Agent({ ...KEEP_ALIVE, ca: plane.root.cert, servername: 'localhost' });
  // kube-apiserver keeps an idle connection for 90 seconds, and Node's default is 5.
  const server = createServer({ ...plane.serving, keepAliveTimeout: 90_000 }, async (incoming, outgoing) => {
    try {
      const { method = '', url = '', headers } = incoming;
      const body = await buffer(incoming);
      const seen = {
        method,
        path: url,
        headers,
        body: body.toString(),
        writes: method !== 'GET' && !url.includes('dryRun=All'),
      };
      requests.push(seen);
      const fault = url.startsWith(prefix) ? await before?.(seen) : { status: 404, body: 'no such route' };
      if (fault === 'stall') return;
      if (fault === 'reset') throw new Error(fault);
      if (typeof fault === 'object') return void outgoing.writeHead(fault.status, fault.headers).end(fault.body);

      const forwarded = request(plane.url + url.slice(prefix.length), {
        method,
        agent,
        headers: incoming.rawHeaders as never,
      });
      const [reply] = await once(forwarded.end(body), 'response');
      if (isWatch(seen)) {
        outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
        watches.add(outgoing);
        return void pipeline(reply, outgoing, () => watches.delete(outgoing));
      }
      const answer = await buffer(reply);
      await after?.(seen, reply.statusCode);
      if (fault === 'lose-reply') throw new Error(fault);
      outgoing.writeHead(reply.statusCode, reply.headers);
      if (fault === 'cut-reply') outgoing.write(answer.subarray(0, answer.length / 2), () => incoming.socket.destroy());
      else outgoing.end(answer);
    } catch {
      incoming.socket.destroy();
    }
  });
  server.on('upgrade', async ({ method = '', url = '', headers: parsed, rawHeaders }, client) => {
    const fault = await before?.({ method, path: url, headers: parsed, body: '', writes: false });
    if (typeof fault === 'object') return void client.end(`HTTP/1.1 ${fault.status} Fault\r\n\r\n`);
    const upstream = connect({ host: '127.0.0.1', port: plane.port, ca: plane.root.cert });
    const headers = rawHeaders.map((part, index) => (index % 2 ? `${part}\r\n` : `${part}: `)).join('');
    upstream.write(`${method} ${url.slice(prefix.length)} HTTP/1.1\r\n${headers}\r\n`);
    pipeline(client, upstream, client, () => {});
  });
  await once(server.listen(port, host), 'listening');
  const address = server.address() as AddressInfo;
  return {
    port: address.port,
    url: `https://${host.includes(':') ? `[${host}]` : host}:${address.port}${prefix}`,
    requests,
    /** Returns a summary of each write, such as "PUT secrets/tls". */
    writes: () => requests.filter(({ writes }) => writes).map(summary),
    /** The responses of the watches that are open. A test can destroy one, or cork it so that it falls silent. */
    watches,
    calls: () => requests.map(summary),
    stop() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };
}

function summary({ method, path }: Seen): string {
  return `${method} ${path.replace(/\?.*/, '').replace(/^.*?\/v1\/(namespaces\/[^/]+\/)?/, '')}`;
}
