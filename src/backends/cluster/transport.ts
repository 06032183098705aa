import * as http from 'node:http';
import * as https from 'node:https';
import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import { Failure } from '../../common/failure.ts';
import { hostOf } from '../../pki/hosts.ts';
import type { Environment } from './access.ts';
import { portOf, proxyFor } from './proxy.ts';
import { serverRoots } from './roots.ts';
import { type Route, tlsOptions } from './tls.ts';
import { explain } from './transport-errors.ts';

export interface Request {
  method: string;
  path: string;
  headers: http.OutgoingHttpHeaders;
  body?: Buffer[] | undefined;
}

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Not joined as in `headers`, so that a malformed one does not spoil the rest. */
  warningHeaders: string[];
  body: Buffer;
}

/** Warnings alone can pass Node's 16 KiB. */
const LARGEST_HEADERS = 1024 * 1024;

/** The server gave no sign of life for too long. */
export class Stall extends Failure {}

export function sizeOf(body: Buffer[]): number {
  return body.reduce((size, piece) => size + piece.length, 0);
}

/** HTTP to one server, over a kept-alive pool. One try per request. */
export class Transport {
  readonly #agent: http.Agent;
  readonly #proxy: URL | undefined;

  constructor(
    private readonly server: URL,
    route: Route,
    env: Environment,
    private readonly signal: AbortSignal,
  ) {
    const proxy = proxyFor(server, route.proxyUrl, env);
    const tls =
      server.protocol === 'https:' ? tlsOptions(server, route, serverRoots(server, route.ca, env)) : undefined;
    this.#agent = tls ? new https.Agent({ ...tls, keepAlive: true }) : new http.Agent({ keepAlive: true });
    // An HTTP proxy is handed a plain request whole; all else goes through a tunnel.
    this.#proxy = !tls && proxy?.protocol === 'http:' ? proxy : undefined;
    if (!proxy || this.#proxy) return;
    const createConnection = (_options: unknown, done: (error: unknown, socket?: Duplex) => void): void => {
      import('./tunnel.ts')
        .then(({ tunnel }) => tunnel(proxy, server, route, env, signal))
        .then((socket) => done(null, tls ? connect({ ...tls, socket }) : socket), done);
    };
    Object.assign(this.#agent, { createConnection });
  }

  async send({ method, path, headers, body }: Request, patience: number): Promise<Reply> {
    const { server, signal } = this;
    const via = this.#proxy ?? server;
    const options = {
      agent: this.#agent,
      host: hostOf(via),
      port: portOf(via),
      maxHeaderSize: LARGEST_HEADERS,
      method,
      path: this.#proxy ? server.origin + path : path,
      headers: {
        ...headers,
        ...(this.#proxy && (await import('./tunnel.ts')).proxyHeaders(this.#proxy)),
        ...(body !== undefined && { 'Content-Length': sizeOf(body) }),
        Host: server.host,
      },
    };
    let timer: NodeJS.Timeout | undefined;
    let stop = (): void => {};
    try {
      signal.throwIfAborted();
      return await new Promise<Reply>((resolve, reject) => {
        const request = (server.protocol === 'https:' ? https : http).request(options, (response) => {
          const chunks: Buffer[] = [];
          response.on('error', reject);
          response.on('data', (chunk: Buffer) => {
            chunks.push(chunk);
            timer?.refresh();
          });
          response.on('end', () => {
            const warningHeaders = response.headersDistinct.warning ?? [];
            resolve({
              status: response.statusCode ?? 0,
              headers: response.headers,
              warningHeaders,
              body: Buffer.concat(chunks.splice(0)),
            });
          });
        });
        const giveUp = (reason: unknown): void => {
          reject(reason);
          request.destroy();
        };
        const remedy = 'Check the network and the server, or raise --timeout.';
        timer = setTimeout(
          () => giveUp(new Stall('unavailable', `${server.origin} has not answered a request.`, remedy)),
          patience,
        );
        stop = () => giveUp(signal.reason);
        signal.addEventListener('abort', stop);
        request.on('error', reject);
        for (const piece of body ?? []) request.write(piece);
        request.end();
      });
    } catch (error) {
      throw error instanceof Failure ? error : explain(this.#proxy ? `the proxy ${via.origin}` : server.origin, error);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
    }
  }
}
