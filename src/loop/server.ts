// Serves /healthz, /readyz and /metrics for --listen. A request only reads what the last pass has left in memory.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { describeSystemError, Failure } from '../common/failure.ts';
import { SECOND } from '../common/time.ts';
import { formatHostPort, type HostPort } from '../pki/hosts.ts';

export interface Endpoints {
  /** These return the reason why the check fails, or undefined if it passes. */
  whyUnhealthy(): string | undefined;
  whyNotReady(): string | undefined;
  metrics(): Buffer;
}

/** Any number of responses can share one buffer, whereas each would get its own copy of a string. */
export function toMetricsPage(lines: string[]): Buffer {
  return Buffer.from(`${lines.join('\n')}\n`);
}

/** A client that takes longer than this to send its request, or to read the response, is disconnected. */
const CLIENT_TIMEOUT = 5 * SECOND;
const TEXT = 'text/plain; charset=utf-8';
const PROMETHEUS_TEXT = 'text/plain; version=0.0.4; charset=utf-8';

/** Listens until the signal aborts. An empty host means every address of the machine. */
export async function serve(address: HostPort, endpoints: Endpoints, signal: AbortSignal): Promise<void> {
  const timeouts = {
    headersTimeout: CLIENT_TIMEOUT,
    requestTimeout: CLIENT_TIMEOUT,
    connectionsCheckingInterval: SECOND,
  };
  const server = createServer(timeouts, ({ method, url = '' }, response) => {
    const isRead = method === 'GET' || method === 'HEAD';
    const {
      status,
      type = TEXT,
      body,
    } = isRead ? answer(url.replace(/\?.*/s, ''), endpoints) : { status: 405, body: 'Use GET.' };
    // Closing the connection discards any request body, however large it is.
    response
      .writeHead(status, { 'Content-Type': type, Connection: 'close' })
      .end(typeof body === 'string' ? `${body}\n` : body);
  });
  server.setTimeout(CLIENT_TIMEOUT);
  // A client can send many requests without reading a response, and only the first would ever be answered.
  server.maxRequestsPerSocket = 1;
  try {
    await once(server.listen({ port: address.port, host: address.host || undefined, signal }), 'listening');
  } catch (error) {
    throw new Failure(
      'input',
      `Cannot listen on ${formatHostPort(address)}: ${describeSystemError(error)}.`,
      'Set --listen to a free port, and to an address of this machine or no address at all.',
    );
  }
  // A connection that cannot be accepted, as when file descriptors run out, must not end the process.
  server.on('error', () => {});
}

function answer(path: string, endpoints: Endpoints): { status: number; type?: string; body: string | Buffer } {
  if (path === '/metrics') return { status: 200, type: PROMETHEUS_TEXT, body: endpoints.metrics() };
  if (path !== '/healthz' && path !== '/readyz')
    return { status: 404, body: 'The paths are /healthz, /readyz and /metrics.' };
  const reason = path === '/healthz' ? endpoints.whyUnhealthy() : endpoints.whyNotReady();
  return reason === undefined ? { status: 200, body: 'ok' } : { status: 503, body: reason };
}
