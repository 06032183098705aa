// Chooses the proxy for a request by the rules of Go's HTTP client, and creates its agent.

import type { Agent } from 'node:http';
import { BlockList } from 'node:net';
import { Failure } from '../../common/failure.ts';
import { canonicalHost, hostOfUrl, isIpAddress, isLoopback } from '../../pki/hosts.ts';
import type { Environment } from './access.ts';
import { proxyRoots } from './roots.ts';
import { type TransportConfig, tlsOptions } from './tls.ts';

const PROXY_SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:'];

const DEFAULT_PORTS: Record<string, number> = { 'https:': 443, 'http:': 80 };
const DEFAULT_SOCKS_PORT = 1080;

export function portOf(url: URL): number {
  return Number(url.port) || (DEFAULT_PORTS[url.protocol] ?? DEFAULT_SOCKS_PORT);
}

/**
 * Returns the proxy for the server, or undefined for a direct connection. `configured` is the kubeconfig's proxy-url,
 * which overrides the environment, including NO_PROXY, and also applies to loopback addresses.
 */
export function proxyFor(server: URL, configured: string | undefined, env: Environment): URL | undefined {
  const getEnv = (name: string): string | undefined => env[name] || env[name.toLowerCase()];
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const address = configured ?? getEnv(name);
  if (!address || (!configured && bypassesProxy(server, getEnv('NO_PROXY') ?? ''))) return undefined;

  // A percent sign that does not start an escape sequence is taken literally.
  const text = (address.includes('://') ? address : `http://${address}`).replace(/%(?![\da-f]{2})/gi, '%25');
  if (URL.canParse(text) && PROXY_SCHEMES.includes(new URL(text).protocol)) return new URL(text);
  // The message does not quote the URL, because it may contain a password.
  throw new Failure(
    'input',
    `${configured ? "The kubeconfig's proxy-url" : name} is not an http, https or socks5 URL.`,
    'Fix or remove that setting.',
  );
}

function bypassesProxy(server: URL, noProxy: string): boolean {
  const host = hostOfUrl(server);
  if (isLoopback(host)) return true;
  return noProxy.split(',').some((rule) => matchesNoProxyRule(rule.trim().toLowerCase(), host, portOf(server)));
}

function matchesNoProxyRule(rule: string, host: string, port: number): boolean {
  if (rule === '*') return true;
  if (rule.includes('/')) return isInCidr(rule, host);
  const [, name = rule, rulePort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(rule) ?? [];
  if (name === '' || (rulePort && Number(rulePort) !== port)) return false;
  if (isIpAddress(host)) return canonicalHost(name) === host;
  // "example.com" matches the domain and its subdomains. ".example.com" and "*.example.com" match only subdomains.
  const suffix = name.replace(/^\*\./, '.');
  return suffix.startsWith('.') ? host.endsWith(suffix) : host === suffix || host.endsWith(`.${suffix}`);
}

function isInCidr(rule: string, host: string): boolean {
  const [, network = '', bits] = /^(.*)\/(\d{1,3})$/.exec(rule) ?? [];
  const address = canonicalHost(network);
  const family = host.includes(':') ? 'ipv6' : 'ipv4';
  if (!address || !isIpAddress(address) || !isIpAddress(host)) return false;
  const isSameFamily = address.includes(':') === host.includes(':');
  if (!isSameFamily) return false;
  if (Number(bits) > (family === 'ipv6' ? 128 : 32)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(address, Number(bits), family);
  return subnet.check(host, family);
}

export async function createProxyAgent(
  proxy: URL,
  server: URL,
  config: TransportConfig,
  env: Environment,
): Promise<Agent> {
  const { HttpProxyAgent, HttpsProxyAgent, SocksProxyAgent } = await import('./proxy-agents.ts');
  const keepAlive = true;
  if (proxy.protocol.startsWith('socks')) {
    // As in Go, the proxy resolves the server's name. The agent needs the socks5h scheme for that.
    const agent = new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), { keepAlive });
    // SocksProxyAgent does not strip the brackets from an IPv6 address itself.
    agent.proxy.host = hostOfUrl(proxy);
    return agent;
  }
  if (proxy.protocol === 'http:') {
    const ProxyAgent = server.protocol === 'http:' ? HttpProxyAgent : HttpsProxyAgent;
    return new ProxyAgent(proxy, { keepAlive });
  }
  // As in kubectl, an HTTPS proxy gets the cluster's TLS settings. However, it is verified under its own name.
  const tls = tlsOptions(proxy, { ...config, serverName: undefined }, proxyRoots(config.ca, env));
  return new HttpsProxyAgent(proxy, { ...tls, keepAlive });
}
