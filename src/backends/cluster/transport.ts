// Sends HTTP requests to one server, directly or through a proxy.

import * as http from 'node:http';
import * as https from 'node:https';
import { Failure } from '../../common/failure.ts';
import { hostOfUrl } from '../../pki/hosts.ts';
import type { Environment } from './access.ts';
import { agentFor, closeIdleConnections } from './agents.ts';
import { portOf, proxyFor } from './proxy.ts';
import type { TransportConfig } from './tls.ts';
import { connectionFailure, EGRESS_HINT, proxyFailure } from './transport-errors.ts';

export interface HttpRequest {
  method: string;
  path: string;
  headers: http.OutgoingHttpHeaders;
  body?: Buffer[] | undefined;
  maxResponseBytes?: number | undefined;
  /** Replaces the connection's own timeout. */
  timeoutMs?: number;
  /** If this is set, the body of a response with status 200 is passed on as it arrives, and is not collected. */
  stream?: { onOpen(): void; onChunk(chunk: Buffer): void };
}

export interface HttpResponse {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Each Warning header is kept separate, so that a malformed one does not hide the rest. `headers` joins them. */
  warningHeaders: string[];
  body: Buffer;
}

/** Warning headers alone can exceed Node's default limit of 16 KiB. */
const MAX_HEADER_BYTES = 1024 * 1024;

/** The server sent no data within the request's timeout. */
export class ResponseTimeout extends Failure {}

/** The response body is larger than the request's `maxResponseBytes`. */
export class ResponseTooLarge extends Failure {}

export function totalBytes(body: Buffer[]): number {
  return body.reduce((size, chunk) => size + chunk.length, 0);
}

/** Sends requests to one server until its signal aborts. It does not retry them. */
export class Transport {
  static async open(server: URL, config: TransportConfig, env: Environment, signal: AbortSignal): Promise<Transport> {
    const proxy = proxyFor(server, config.proxyUrl, env);
    return new Transport(server, await agentFor(server, proxy, config, env), proxy, signal);
  }

  private constructor(
    private readonly server: URL,
    readonly agent: http.Agent,
    private readonly proxy: URL | undefined,
    private readonly signal: AbortSignal,
  ) {}

  /**
   * After a failure, the next request gets a new connection. The idle ones may have been lost too, or a load balancer may
   * have sent them all to the API server that is failing.
   */
  async send(request: HttpRequest, timeoutMs: number): Promise<HttpResponse> {
    let response: HttpResponse | undefined;
    try {
      response = await this.#exchange(request, timeoutMs);
      return response;
    } finally {
      if (!response || response.status >= 500) closeIdleConnections(this.agent);
    }
  }

  async #exchange(
    { method, path, headers, body, stream, maxResponseBytes = Number.POSITIVE_INFINITY }: HttpRequest,
    timeoutMs: number,
  ): Promise<HttpResponse> {
    const { server, agent, proxy, signal } = this;
    const options = {
      agent,
      host: hostOfUrl(server),
      port: portOf(server),
      maxHeaderSize: MAX_HEADER_BYTES,
      method,
      path,
      headers: { ...headers, ...(body && { 'Content-Length': totalBytes(body) }), Host: server.host },
    };
    let timer: NodeJS.Timeout | undefined;
    let onAbort = (): void => {};
    try {
      signal.throwIfAborted();
      return await new Promise<HttpResponse>((resolve, reject) => {
        const request = (server.protocol === 'https:' ? https : http).request(options, (response) => {
          const chunks: Buffer[] = [];
          let size = 0;
          const streamed = response.statusCode === 200 ? stream : undefined;
          streamed?.onOpen();
          response.on('error', reject);
          response.on('data', (chunk: Buffer) => {
            timer?.refresh();
            if (streamed) return streamed.onChunk(chunk);
            chunks.push(chunk);
            size += chunk.length;
            if (size > maxResponseBytes)
              abortRequest(new ResponseTooLarge('rejected', `The response from ${server.origin} is too large.`));
          });
          response.on('end', () => {
            const { statusCode: status = 0, headers, headersDistinct } = response;
            resolve({
              status,
              headers,
              warningHeaders: headersDistinct.warning ?? [],
              body: Buffer.concat(chunks.splice(0)),
            });
          });
        });
        const abortRequest = (reason: unknown): void => {
          reject(reason);
          request.destroy();
        };
        const remedy = `Check the network and the server, or increase --timeout. ${EGRESS_HINT}`;
        timer = setTimeout(
          () => abortRequest(new ResponseTimeout('unavailable', `${server.origin} did not respond in time.`, remedy)),
          timeoutMs,
        );
        onAbort = () => abortRequest(signal.reason);
        signal.addEventListener('abort', onAbort);
        // A request gets its socket only after the proxy has connected, so an earlier error comes from the proxy.
        request.on('error', (error) => reject(proxy && !request.socket ? proxyFailure(proxy, server, error) : error));
        request.on('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
          if (proxy && statusCode !== 200) reject(proxyFailure(proxy, server, statusCode));
        });
        for (const chunk of body ?? []) request.write(chunk);
        request.end();
      });
    } catch (error) {
      throw error instanceof Failure ? error : connectionFailure(server.origin, error);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', onAbort);
    }
  }
}
