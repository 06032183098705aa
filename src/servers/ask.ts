// Asks the servers that entries call which certificate they present.

import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import type { Backend } from '../backends/backend.ts';
import { forwardPort } from '../backends/cluster/port-forward.ts';
import { groupBy, mapConcurrently } from '../common/collections.ts';
import { messageOf, systemCode } from '../common/failure.ts';
import { SECOND } from '../common/time.ts';
import { timeoutOf } from '../options/options.ts';
import { type Certificate, parseDer } from '../pki/certificate.ts';
import { formatHostPort, isAddress, isLoopback } from '../pki/hosts.ts';
import { type Caller, isCertifiable } from '../targets/selection.ts';
import { callsApiServer, type Endpoint, type Network, routeOf } from './routes.ts';

/** From outside a cluster every pod's address may have to time out. */
const AT_ONCE = 64;
/** A Service picks a pod for each connection, so this many are likely to meet both of two. */
const TRIES_BY_SERVICE = 6;

export interface Answer extends Endpoint {
  /** For messages: the pod, or else the address. */
  name: string;
  /** In the order that the server sent them. Empty if there was no handshake. */
  chain: Certificate[];
  /** Why there was none. */
  fault?: string;
}

interface Question extends Endpoint {
  /** The name that the API server asks for. */
  host: string | undefined;
  protocols: string[];
  tries: number;
}

/** Asks each server once, however many entries call it, and gives a way to look the answers up. */
export async function askServers(
  backend: Backend,
  callers: Caller[],
  networks: ReadonlyMap<string, Network>,
): Promise<(caller: Caller) => Answer[]> {
  const questionsOf = (caller: Caller): string[] =>
    questionsFor(backend, caller, networks).map((question) => JSON.stringify(question));
  const distinct = [...new Set(callers.flatMap(questionsOf))];
  const ask = async (question: string): Promise<[string, Answer[]]> => [
    question,
    await askServer(backend, JSON.parse(question)),
  ];
  const answers = new Map(await mapConcurrently(backend.log, 'Asking servers', distinct, ask, AT_ONCE));
  return (caller) => questionsOf(caller).flatMap((question) => answers.get(question) ?? []);
}

function questionsFor(
  { options: { probe }, cluster }: Backend,
  caller: Caller,
  networks: ReadonlyMap<string, Network>,
): Question[] {
  const { host, port, service } = caller.entry;
  if (callsApiServer(caller)) return [];
  // The API server speaks HTTP/2 only to an aggregated API, and to a webhook at a URL on its own machine.
  const http2 = caller.target.ref.kind === 'APIService' || (!service && isLoopback(host ?? ''));
  const question = { host, protocols: http2 ? ['h2', 'http/1.1'] : ['http/1.1'], tries: 1 };
  if (typeof probe === 'object') return [{ ...question, address: probe }];

  const route = routeOf(caller.entry, networks.get(service?.namespace ?? ''));
  if (Array.isArray(route)) return route.map((endpoint) => ({ ...question, ...endpoint }));
  const byName = route === 'unknown' && host && isCertifiable(host) && cluster?.connection.inCluster;
  return byName ? [{ ...question, address: { host, port }, tries: TRIES_BY_SERVICE }] : [];
}

/** One answer for each certificate that was presented. */
export async function askServer({ options, cluster, clock }: Backend, question: Question): Promise<Answer[]> {
  const { address, pod, tries } = question;
  const name = pod ? `pod ${pod.namespace}/${pod.name}` : formatHostPort(address);
  const attempt = async (open?: (signal: AbortSignal) => Promise<Duplex>): Promise<Answer> => {
    const silence = AbortSignal.timeout(Math.ceil(Math.min(5 * SECOND, timeoutOf(options) / 4)));
    const signal = AbortSignal.any([silence, clock.signal]);
    try {
      return { address, pod, name, chain: await handshake(question, await open?.(signal), signal) };
    } catch (error) {
      const fault = signal.aborted ? 'no answer' : systemCode(error) || messageOf(error);
      return {
        address,
        pod,
        name,
        chain: [],
        fault: /no.application.protocol/i.test(`${fault} ${error}`) ? HTTP2_ONLY : fault,
      };
    }
  };

  if (pod && cluster && !cluster.connection.inCluster) {
    const forwarded = await attempt((signal) => forwardPort(cluster.connection, pod, address.port, signal));
    if (!forwarded.fault || forwarded.fault === HTTP2_ONLY) return [forwarded];
    const direct = await attempt();
    if (!direct.fault || direct.fault === HTTP2_ONLY) return [direct];
    return [
      { ...direct, fault: `by port-forward: ${forwarded.fault}; at ${formatHostPort(address)}: ${direct.fault}` },
    ];
  }
  const answers = await Promise.all(Array.from({ length: tries }, () => attempt()));
  return [...groupBy(answers, ({ chain }) => chain[0]?.fingerprint).values()].map(([first]) => first);
}

export const HTTP2_ONLY = 'it speaks only HTTP/2';

/** The chain is not verified here: that it may not verify is the reason for asking. */
async function handshake(
  { address, host = '', protocols }: Question,
  stream: Duplex | undefined,
  signal: AbortSignal,
): Promise<Certificate[]> {
  const servername = isAddress(host) ? '' : host;
  const socket = connect({
    ...address,
    socket: stream,
    servername,
    ALPNProtocols: protocols,
    rejectUnauthorized: false,
  });
  try {
    // A fault that comes after the handshake is of no interest.
    await once(
      socket.on('error', () => {}),
      'secureConnect',
      { signal },
    );
    const chain: Certificate[] = [];
    for (let link = socket.getPeerX509Certificate(); link; link = link.issuerCertificate) {
      const certificate = parseDer(link.raw);
      if (certificate) chain.push(certificate);
    }
    if (chain.length === 0) throw new Error('no readable certificate');
    return chain;
  } finally {
    socket.destroy();
    stream?.destroy();
  }
}
