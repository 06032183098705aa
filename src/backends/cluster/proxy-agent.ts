import type { Agent } from 'node:http';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { hostOf } from '../../pki/hosts.ts';
import type { Environment } from './access.ts';
import { proxyRoots } from './roots.ts';
import type { Route } from './tls.ts';
import { tlsOptions } from './tls.ts';

export function proxyAgent(proxy: URL, server: URL, route: Route, env: Environment): Agent {
  const keepAlive = true;
  if (proxy.protocol.startsWith('socks')) {
    // As with Go, the proxy resolves the server's name.
    const agent = new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), { keepAlive });
    // It would leave the brackets around an IPv6 address.
    agent.proxy.host = hostOf(proxy);
    return agent;
  }
  if (proxy.protocol === 'http:')
    return new (server.protocol === 'http:' ? HttpProxyAgent : HttpsProxyAgent)(proxy, { keepAlive });
  // As with kubectl, a proxy gets the cluster's TLS settings. But it is verified under its own name.
  const tls = tlsOptions(proxy, { ...route, serverName: undefined }, proxyRoots(route.ca, env));
  return new HttpsProxyAgent(proxy, { ...tls, keepAlive });
}
