// Keeps one HTTP agent for each server, so that the passes and watches of --interval reuse their connections. TLS
// handshakes would otherwise take most of the processor time of an idle loop.

import * as http from 'node:http';
import * as https from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../common/time.ts';
import type { Environment } from './access.ts';
import { createProxyAgent } from './proxy.ts';
import { serverRoots } from './roots.ts';
import { type TransportConfig, tlsOptions } from './tls.ts';

/** Load balancers commonly close a connection that has been idle for a minute, and a request must not race with that. */
const IDLE_TIMEOUT = 45 * SECOND;

const agentsByOrigin = new Map<string, { settings: unknown; agent: http.Agent }>();

/** Returns the server's agent. A change of the settings, such as a rotated client certificate, replaces the agent. */
export async function agentFor(
  server: URL,
  proxy: URL | undefined,
  config: TransportConfig,
  env: Environment,
): Promise<http.Agent> {
  const settings = [proxy?.href, config];
  const cached = agentsByOrigin.get(server.origin);
  if (cached && isDeepStrictEqual(cached.settings, settings)) return cached.agent;

  const agent = await createAgent(server, proxy, config, env);
  agentsByOrigin.set(server.origin, { settings, agent });
  // The requests in flight on the old agent, such as watches, may finish. Their connections then time out.
  if (cached) closeIdleConnections(cached.agent);
  return agent;
}

export function closeIdleConnections(agent: http.Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

async function createAgent(
  server: URL,
  proxy: URL | undefined,
  config: TransportConfig,
  env: Environment,
): Promise<http.Agent> {
  const secure = server.protocol === 'https:';
  const agent = proxy
    ? await createProxyAgent(proxy, server, config, env)
    : new (secure ? https : http).Agent({ keepAlive: true });
  // Every kind of agent applies `agent.options` to the connection to the server. The TLS options that a proxy agent's
  // constructor takes apply only to the proxy.
  const { options } = agent as https.Agent;
  options.timeout = IDLE_TIMEOUT;
  if (secure) Object.assign(options, tlsOptions(server, config, serverRoots(server, config.ca, env)));
  return agent;
}
