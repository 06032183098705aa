// Finds the servers that entries call, and probes each of them for its certificate.

import type { Duplex } from 'node:stream';
import { forwardPort } from '../backends/cluster/port-forward.ts';
import type { Workspace } from '../backends/workspace.ts';
import { groupBy, mapConcurrently } from '../common/collections.ts';
import type { Log } from '../common/log.ts';
import { requestTimeoutOf } from '../options/options.ts';
import { formatHostPort, isLoopback } from '../pki/hosts.ts';
import type { Entry } from '../targets/entries.ts';
import type { TargetEntry } from '../targets/selection.ts';
import { handshake } from './handshake.ts';
import { noCertificate, type Probe, type ProbeResult } from './result.ts';
import { callsApiServer, type Endpoint, endpointId, type Route, type ServiceSnapshot } from './routes.ts';

/** This is high because, from outside a cluster, the connection to every pod's address may have to time out. */
export const CONCURRENT_PROBES = 64;
/**
 * A Service picks a pod at random for each connection. A sample of this size misses one pod of ten about once in 40,000
 * times.
 */
const SAMPLE_SIZE = 100;
const CONCURRENT_SAMPLES = 5;

export interface ProbeContext extends Pick<Workspace, 'options' | 'cluster' | 'clock'> {
  log: Pick<Log, 'progress'>;
  /** Ends the probes early. A probe that has not seen a certificate by then has the outcome `unknown`. */
  interrupt?: AbortSignal;
  /** Replaces the TLS handshake, for servers that are only simulated. */
  handshake?: typeof handshake;
}

export interface ProbeRequest {
  endpoint: Endpoint;
  /** The name that the API server expects in the certificate. */
  host: string | undefined;
  protocols: string[];
}

/**
 * Probes each server once, however many entries call it. `findRoute` chooses the servers of an entry. Returns a function
 * that gives an entry's probes.
 */
export async function probeServers(
  context: ProbeContext,
  targetEntries: TargetEntry[],
  serviceSnapshots: ReadonlyMap<string, ServiceSnapshot>,
  findRoute: (entry: Entry, serviceSnapshot: ServiceSnapshot | undefined) => Route,
): Promise<(targetEntry: TargetEntry) => Probe[]> {
  const routeFor = (targetEntry: TargetEntry): Route => {
    const { entry } = targetEntry;
    return routeToProbe(context, targetEntry, findRoute(entry, serviceSnapshots.get(entry.service?.namespace ?? '')));
  };
  const requestsOf = (targetEntry: TargetEntry): ProbeRequest[] => requestsFor(targetEntry, routeFor(targetEntry));
  const requests = new Map(targetEntries.flatMap(requestsOf).map((request) => [requestKey(request), request]));
  const probeOne = async ([key, request]: [string, ProbeRequest]): Promise<[string, Probe[]]> => [
    key,
    await probeServer(context, request),
  ];
  const results = new Map(
    await mapConcurrently(context.log, 'Probing servers', [...requests], probeOne, CONCURRENT_PROBES),
  );
  return (targetEntry) => {
    const probes = requestsOf(targetEntry).flatMap((request) => results.get(requestKey(request)) ?? []);
    return probes.length > 0
      ? probes
      : [{ server: `${targetEntry.entry.host}`, ...whyNoServer(routeFor(targetEntry)) }];
  };
}

/** Two requests with the same key make the same handshake with the same server. */
function requestKey({ endpoint, host, protocols }: ProbeRequest): string {
  return [endpoint.type, endpointId(endpoint), formatHostPort(endpoint.address), host, ...protocols].join(' ');
}

function routeToProbe({ options }: ProbeContext, targetEntry: TargetEntry, route: Route): Route {
  if (callsApiServer(targetEntry)) return [];
  if (typeof options.probe === 'object') return [{ type: 'host', address: options.probe }];
  return route;
}

function requestsFor({ target, entry: { host, service } }: TargetEntry, route: Route): ProbeRequest[] {
  // The API server speaks HTTP/2 only to an aggregated API, and to a webhook at a URL on its own machine.
  const http2 = target.ref.kind === 'APIService' || (!service && isLoopback(host ?? ''));
  const protocols = http2 ? ['h2', 'http/1.1'] : ['http/1.1'];
  return Array.isArray(route) ? route.map((endpoint) => ({ endpoint, host, protocols })) : [];
}

function whyNoServer(route: Route): ProbeResult {
  if (route === 'unknown')
    return noCertificate('unknown', 'the pods cannot be found without permission to list Services and EndpointSlices');
  if (route === 'no-service') return noCertificate('absent', 'the Service does not exist', 'no-service');
  if (route === 'no-port') return noCertificate('absent', 'the Service does not have the port that is called');
  return noCertificate('absent', 'the Service has no ready endpoint');
}

/** Returns one probe, or for a Service one for each distinct result in the sample. */
export async function probeServer(context: ProbeContext, request: ProbeRequest): Promise<Probe[]> {
  const { endpoint } = request;
  const { pod, address } = endpoint;
  const server = pod ? `pod ${pod.namespace}/${pod.name}` : formatHostPort(address);
  const results =
    endpoint.type === 'service' ? await sampleService(context, request) : [await probeEndpoint(context, request)];
  return results.map((result) => ({ server, endpoint, ...result }));
}

async function sampleService(context: ProbeContext, request: ProbeRequest): Promise<ProbeResult[]> {
  const results: ProbeResult[] = [];
  // Each series stops at its first failure, so that a Service that cannot be reached costs only one timeout.
  const takeSeries = async (): Promise<void> => {
    for (let count = 0; count < SAMPLE_SIZE / CONCURRENT_SAMPLES; count++) {
      const result = await probeDirectly(context, request);
      results.push(result);
      if (result.outcome !== 'certificate') return;
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_SAMPLES }, takeSeries));
  const distinct = groupBy(results, ({ chain, outcome }) => chain[0]?.fingerprint ?? outcome);
  return [...distinct.values()].map(([first]) => first);
}

/** From outside the cluster, a pod is probed through a port-forward first, and at its own address if that fails. */
async function probeEndpoint(context: ProbeContext, request: ProbeRequest): Promise<ProbeResult> {
  const { pod, address } = request.endpoint;
  const connection = context.cluster?.connection;
  if (!pod || !connection || connection.inCluster) return probeDirectly(context, request);

  const signal = timeLimit(context);
  const openTunnel = (): Promise<Duplex> => forwardPort(connection, pod, address.port, signal);
  const forwarded = await handshake({ ...request, address, openTunnel }, signal);
  if (forwarded.outcome !== 'unknown') return forwarded;
  const direct = await probeDirectly(context, request);
  if (direct.outcome !== 'unknown') return direct;
  if (forwarded.cause === 'port-closed') return forwarded;
  const reason = `the port-forward failed: ${forwarded.reason}. The direct connection to ${formatHostPort(address)} also failed: ${direct.reason}`;
  return noCertificate('unknown', reason);
}

async function probeDirectly(context: ProbeContext, request: ProbeRequest): Promise<ProbeResult> {
  const { type, address } = request.endpoint;
  const result = await (context.handshake ?? handshake)({ ...request, address }, timeLimit(context));
  // A refused connection to a Service comes from just one of its pods. Outside the cluster, a pod's address may be another machine.
  const isProofOfAbsence = type === 'host' || (type === 'endpoint' && context.cluster?.connection.inCluster);
  return result.outcome === 'absent' && !isProofOfAbsence ? noCertificate('unknown', `${result.reason}`) : result;
}

function timeLimit({ options, clock, interrupt }: ProbeContext): AbortSignal {
  const controller = new AbortController();
  // AbortSignal.any() holds its sources weakly, so a signal from AbortSignal.timeout() could be collected too early.
  setTimeout(() => controller.abort(), requestTimeoutOf(options)).unref();
  return AbortSignal.any([controller.signal, clock.signal, ...(interrupt ? [interrupt] : [])]);
}
