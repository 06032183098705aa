import * as http from 'node:http';
import * as https from 'node:https';
import type { Duplex } from 'node:stream';
import {
  type ConnectionOptions,
  checkServerIdentity,
  connect,
  createSecureContext,
  type PeerCertificate,
} from 'node:tls';
import { Failure, messageOf, systemCode } from '../failure.ts';
import { parseDer } from '../pki/certificate.ts';
import { hostOf, isAddress } from '../pki/hosts.ts';
import type { Environment } from './access.ts';
import { portOf, proxyFor } from './proxy.ts';

export interface Route {
  ca?: Buffer | undefined;
  cert?: Buffer | string | undefined;
  key?: Buffer | string | undefined;
  insecure?: boolean;
  serverName?: string | undefined;
  proxyUrl?: string | undefined;
}

export interface Request {
  method: string;
  path: string;
  headers: http.OutgoingHttpHeaders;
  body?: string | undefined;
}

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
}

/** The server gave no sign of life for too long. */
export class Stall extends Failure {}

const PASSING_FAULTS: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'the connection was reset',
  ECONNABORTED: 'the connection was reset',
  EPIPE: 'the connection was reset',
  ETIMEDOUT: 'the connection timed out',
  EHOSTUNREACH: 'there is no route to it',
  ENETUNREACH: 'there is no route to it',
  EADDRNOTAVAIL: 'there is no route to it',
  EPERM: 'a network policy or firewall blocks it',
  ENOTFOUND: 'its name does not resolve',
  EAI_AGAIN: 'its name does not resolve',
};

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
    const tls = server.protocol === 'https:' ? tlsOptions(server, route) : undefined;
    this.#agent = tls ? new https.Agent({ ...tls, keepAlive: true }) : new http.Agent({ keepAlive: true });
    // An HTTP proxy is handed a plain request whole; all else goes through a tunnel.
    this.#proxy = !tls && proxy?.protocol === 'http:' ? proxy : undefined;
    if (!proxy || this.#proxy) return;
    const createConnection = (_options: unknown, done: (error: unknown, socket?: Duplex) => void): void => {
      import('./tunnel.ts')
        .then(({ tunnel }) => tunnel(proxy, server, route.ca, signal))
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
      method,
      path: this.#proxy ? server.origin + path : path,
      headers: {
        ...headers,
        ...(this.#proxy && (await import('./tunnel.ts')).proxyHeaders(this.#proxy)),
        ...(body !== undefined && { 'Content-Length': Buffer.byteLength(body) }),
        Host: server.host,
      },
    };
    let timer: NodeJS.Timeout | undefined;
    let stop = (): void => {};
    try {
      signal.throwIfAborted();
      return await new Promise<Reply>((resolve, reject) => {
        const request = (server.protocol === 'https:' ? https : http).request(options, (response) => {
          let text = '';
          response.setEncoding('utf8').on('error', reject);
          response.on('data', (chunk: string) => {
            text += chunk;
            timer?.refresh();
          });
          response.on('end', () => resolve({ status: response.statusCode ?? 0, headers: response.headers, text }));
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
        // With a string, Node would send the headers in its encoding too.
        request.on('error', reject).end(body && Buffer.from(body));
      });
    } catch (error) {
      throw error instanceof Failure ? error : explain(server, error);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
    }
  }
}

function tlsOptions(server: URL, { ca, cert, key, insecure, serverName }: Route): ConnectionOptions {
  const name = serverName ?? hostOf(server);
  try {
    return {
      // Go takes an intermediate CA as a trust anchor; OpenSSL only when told to.
      secureContext: createSecureContext({ ca, cert, key, allowPartialTrustChain: true }),
      rejectUnauthorized: !insecure,
      servername: isAddress(name) ? '' : name,
      // Some Node releases do not match IPv6 addresses themselves.
      checkServerIdentity: (_host: string, peer: PeerCertificate) =>
        name.includes(':') && parseDer(peer.raw)?.hosts.has(name) ? undefined : checkServerIdentity(name, peer),
    };
  } catch (error) {
    throw new Failure(
      'input',
      `The client certificate or its key cannot be used (${systemCode(error)}).`,
      'Check them in the kubeconfig.',
    );
  }
}

function explain(server: URL, error: unknown): Failure {
  const code = systemCode(error);
  const fault = PASSING_FAULTS[code];
  if (fault)
    return new Failure(
      'unavailable',
      `Cannot reach ${server.origin}: ${fault}.`,
      'Check the address and any proxy, and that the server is up.',
    );
  if (code === 'ERR_INVALID_CHAR') {
    return new Failure(
      'input',
      'A token or an impersonated name holds a line break or a control character.',
      'Check the kubeconfig.',
    );
  }
  if (code.startsWith('HPE_') || code === 'EPROTO' || code.startsWith('ERR_SSL_')) {
    const remedy = 'Check the scheme and port of the server address, and the client certificate.';
    return new Failure('connection', `${server.origin} broke off the exchange (${code}).`, remedy);
  }
  return new Failure(
    'connection',
    `The TLS certificate of ${server.origin} cannot be verified: ${messageOf(error).trim().replace(/\.$/, '')}.`,
    'Check the certificate-authority of the kubeconfig, and that the certificate names this address.',
  );
}
