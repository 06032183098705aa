// Authenticates to the API server and sends requests to it.

import type { OutgoingHttpHeaders, RequestOptions } from 'node:http';
import { getDefaultAutoSelectFamilyAttemptTimeout, setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { Failure } from '../../common/failure.ts';
import { parseJson, stringAt } from '../../common/json.ts';
import { VERSION } from '../../common/text.ts';
import { SECOND } from '../../common/time.ts';
import { parseServerUrl } from '../../pki/hosts.ts';
import { type ClusterAccess, type Credentials, dataOrFile, type Environment } from './access.ts';
import { impersonationHeaders, loadCredentials } from './credentials.ts';
import { type HttpRequest, type HttpResponse, ResponseTimeout, Transport, totalBytes } from './transport.ts';

/** Sends authenticated requests to the API server. It does not retry them. */
export interface Connection {
  address: string;
  identity: string;
  send(request: HttpRequest): Promise<HttpResponse>;
  /** Returns the HTTP agent and the headers with the credentials, for a request that another library sends. */
  requestOptions(): Promise<RequestOptions>;
  /** True if the program runs in a pod of this cluster, and so can reach Services and pods directly. */
  inCluster: boolean;
  /** Returns the text with this connection's tokens redacted. */
  redact(text: string): string;
}

/**
 * A request gets one extra timeout period for every 250 kB of its body. The API server takes seconds to
 * validate a large CRD, and resending it would only add to the load.
 */
const BYTES_PER_EXTRA_TIMEOUT = 250_000;

interface Session {
  transport: Transport;
  headers: OutgoingHttpHeaders;
}

/**
 * Returns a connection that authenticates on first use. A request fails after `timeoutMs` without any response data.
 */
export function connect(access: ClusterAccess, env: Environment, signal: AbortSignal, timeoutMs: number): Connection {
  const { cluster, user } = access;
  const transportConfig = {
    ca: dataOrFile(cluster, 'certificate-authority'),
    insecure: cluster['insecure-skip-tls-verify'] === true,
    serverName: stringAt(cluster, 'tls-server-name'),
    proxyUrl: stringAt(cluster, 'proxy-url'),
  };
  if (transportConfig.ca && transportConfig.insecure) {
    throw new Failure(
      'input',
      'The kubeconfig sets both certificate-authority and insecure-skip-tls-verify.',
      'Remove one of them.',
    );
  }
  const hasTlsSettings = Boolean(
    transportConfig.ca || transportConfig.insecure || user['client-certificate'] || user['client-certificate-data'],
  );
  const server = parseServerUrl(stringAt(cluster, 'server') ?? '', hasTlsSettings);
  if (!server)
    throw new Failure(
      'input',
      'The address of the API server is not an http or https URL.',
      'Check "server" in the kubeconfig.',
    );
  setAddressAttemptTimeout(timeoutMs);
  const prefix = server.pathname.replace(/\/+$/, '');
  // Port-forwards use these headers too. The API server rejects one with 406 if it has "Accept: application/json".
  const headers = { 'User-Agent': `webhook-certgen/${VERSION}`, ...impersonationHeaders(user) };
  const tokens = new Set<string>();
  const extendedTimeouts = new Map<string, number>();
  let session: Promise<Session> | undefined;

  async function openSession(url: URL): Promise<Session> {
    // Like kubectl, this sends no credentials over plain HTTP.
    const { authorization, ...client }: Credentials =
      url.protocol === 'https:' ? await loadCredentials(access, env, signal) : {};
    if (authorization) tokens.add(authorization.replace(/^\w+ /, ''));
    return {
      transport: await Transport.open(url, { ...transportConfig, ...client }, env, signal),
      headers: { ...headers, ...(authorization && { Authorization: authorization }) },
    };
  }

  return {
    address: server.origin + prefix,
    identity: access.identity,
    inCluster: access.inCluster ?? false,
    redact: (text) => [...tokens].reduce((safe, token) => (token ? safe.replaceAll(token, '[redacted]') : safe), text),

    async requestOptions() {
      session ??= openSession(server);
      const { transport, headers } = await session;
      return { agent: transport.agent, headers };
    },

    async send(request) {
      const { method, path, body = [] } = request;
      session ??= openSession(server);
      const usedSession = session;
      const requestTimeoutMs =
        request.timeoutMs ??
        extendedTimeouts.get(method + path) ??
        timeoutMs * (1 + totalBytes(body) / BYTES_PER_EXTRA_TIMEOUT);
      // A session that fails to open is discarded, so that the next request tries again.
      let discardSession = true;
      try {
        const { transport, headers } = await usedSession;
        discardSession = false;
        const signedRequest = { ...request, path: prefix + path, headers: { ...headers, ...request.headers } };
        const response = await transport.send(signedRequest, requestTimeoutMs);
        // After a 401 the credentials are loaded again, since a token file may have been rotated or a plugin's token
        // may have expired.
        discardSession =
          response.status === 401 && !isAdmissionDenial(stringAt(parseJson(response.body.toString()), 'message'));
        return response;
      } catch (error) {
        // The next attempt waits longer, because the request may only be slow. An admission webhook can take 30 s.
        if (error instanceof ResponseTimeout) extendedTimeouts.set(method + path, requestTimeoutMs * 3);
        throw error;
      } finally {
        if (discardSession && session === usedSession) session = undefined;
      }
    },
  };
}

// A webhook or a policy chooses the status code of its denial, so only the API server's wording identifies one.
const WEBHOOK_DENIAL = /^admission webhook "[^"]*" denied the request/;
const POLICY_DENIAL =
  / is forbidden: (ValidatingAdmissionPolicy|policy) '[^']*'( with binding '[^']*')? denied request/;

export function isAdmissionDenial(message = ''): boolean {
  return WEBHOOK_DENIAL.test(message) || POLICY_DENIAL.test(message);
}

/** This is long enough to survive a lost SYN packet, which TCP retransmits after one second. */
const MAX_ADDRESS_ATTEMPT_TIMEOUT = 2 * SECOND;

/**
 * Sets how long Node tries each address of a host. Go tries addresses in parallel, but Node abandons each except the
 * last after as little as 250 ms, and so never reaches a distant host whose last address has no route. The setting is
 * process-wide, so it also applies to proxies and OIDC issuers.
 */
function setAddressAttemptTimeout(timeoutMs: number): void {
  // Each address gets a third of the timeout, so that an unreachable one leaves time for the next.
  const attemptTimeoutMs = Math.min(Math.round(timeoutMs / 3), MAX_ADDRESS_ATTEMPT_TIMEOUT);
  setDefaultAutoSelectFamilyAttemptTimeout(Math.max(attemptTimeoutMs, getDefaultAutoSelectFamilyAttemptTimeout()));
}
