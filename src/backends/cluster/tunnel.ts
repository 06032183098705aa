import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { Failure, messageOf } from '../../common/failure.ts';
import { formatHostPort, hostOf } from '../../pki/hosts.ts';
import { basic, type Environment } from './access.ts';
import { portOf } from './proxy.ts';
import { proxyRoots } from './roots.ts';
import { type Route, tlsOptions } from './tls.ts';
import { explain } from './transport-errors.ts';

export function proxyHeaders({ username, password }: URL): Record<string, string> {
  return username ? { 'Proxy-Authorization': basic(percentDecode(username), percentDecode(password)) } : {};
}

/** A connection to the server through the proxy, which resolves the server's name. */
export async function tunnel(
  proxy: URL,
  server: URL,
  route: Route,
  env: Environment,
  signal: AbortSignal,
): Promise<Socket> {
  const destination = { host: hostOf(server), port: portOf(server) };
  const gate = { host: hostOf(proxy), port: portOf(proxy) };
  const refused = (lasting: boolean, why: string): Failure =>
    new Failure(
      lasting ? 'connection' : 'unavailable',
      `The proxy at ${formatHostPort(gate)} gives no connection to ${server.host}: ${why}.`,
      'Check HTTPS_PROXY and NO_PROXY, or proxy-url in the kubeconfig.',
    );

  if (proxy.protocol.startsWith('socks')) {
    const { SocksClient } = (await import('socks')).default;
    const login = { userId: percentDecode(proxy.username), password: percentDecode(proxy.password) };
    try {
      return (
        await SocksClient.createConnection({ command: 'connect', destination, proxy: { ...gate, ...login, type: 5 } })
      ).socket;
    } catch (error) {
      throw refused(/auth/i.test(messageOf(error)), messageOf(error));
    }
  }

  const path = formatHostPort(destination);
  const options = {
    ...gate,
    method: 'CONNECT',
    path,
    headers: { Host: path, ...proxyHeaders(proxy) },
    agent: false,
    signal,
  };
  // As with kubectl, a proxy gets the cluster's TLS settings. But it is verified under its own name.
  const tls =
    proxy.protocol === 'https:' && tlsOptions(proxy, { ...route, serverName: undefined }, proxyRoots(route.ca, env));
  const request = tls ? httpsRequest({ ...options, ...tls }) : httpRequest(options);
  const connected = once(request.end(), 'connect').catch((error: unknown) => {
    throw explain(`the proxy ${proxy.origin}`, error);
  });
  const [{ statusCode = 0 }, socket] = (await connected) as [IncomingMessage, Socket];
  if (statusCode === 200) return socket;
  socket.destroy();
  throw refused(statusCode < 500 && statusCode !== 429, `it answered ${statusCode}`);
}
