// Works out which endpoints the API server reaches when it calls an entry.

import type { Workspace } from '../backends/workspace.ts';
import { catchFailure, Failure, READ_FAILURE_CODES } from '../common/failure.ts';
import { fieldAt, listAt, stringAt } from '../common/json.ts';
import type { Kind } from '../kube/kinds.ts';
import type { KubeObject, ObjectRef } from '../kube/objects.ts';
import type { ListOptions } from '../kube/store.ts';
import { canonicalHost, formatHostPort, type HostPort } from '../pki/hosts.ts';
import type { Entry } from '../targets/entries.ts';
import type { TargetEntry } from '../targets/selection.ts';

/**
 * A namespace's objects of one kind, or the failure to list them. It is undefined if the manifests of -f have no
 * object of that kind at all.
 */
export type ListResult<T> = T[] | Failure | undefined;

export interface ServiceSnapshot {
  services: ListResult<KubeObject>;
  slices: ListResult<KubeObject>;
}

/** `keep` extracts what is needed from each object, so that large objects do not stay in memory. */
export async function listInNamespace<T>(
  { store, usesManifests }: Pick<Workspace, 'store' | 'usesManifests'>,
  kind: Kind,
  options: ListOptions,
  keep: (object: KubeObject) => T[],
): Promise<ListResult<T>> {
  const collect = async (): Promise<T[]> => {
    const kept: T[] = [];
    for await (const object of store.list(kind, { ...options, optional: true })) kept.push(...keep(object));
    return kept;
  };
  // If the manifests have no object of this kind, they were probably dumped without it.
  if (usesManifests && (await store.list(kind)[Symbol.asyncIterator]().next()).done) return undefined;
  return catchFailure(collect(), ...READ_FAILURE_CODES);
}

export function isListed<T>(listed: ListResult<T>): listed is T[] {
  return listed !== undefined && !(listed instanceof Failure);
}

export async function readServices(
  source: Pick<Workspace, 'store' | 'usesManifests'>,
  namespace: string,
): Promise<ServiceSnapshot> {
  const [services, slices] = await Promise.all([
    listInNamespace(source, 'Service', { namespace }, (service) => [service]),
    listInNamespace(source, 'EndpointSlice', { namespace }, (slice) => [slice]),
  ]);
  return { services, slices };
}

export function findService({ services }: ServiceSnapshot, name: string): KubeObject | undefined {
  return isListed(services) ? services.find(({ metadata }) => metadata.name === name) : undefined;
}

export interface Endpoint {
  /** `host` is a URL or an external name, `endpoint` is from an EndpointSlice, and `service` is a Service's DNS name. */
  type: 'host' | 'endpoint' | 'service';
  address: HostPort;
  pod?: (ObjectRef & { uid: string | undefined }) | undefined;
  /** The conditions in the EndpointSlice. The other types of endpoint count as ready. */
  conditions?: { ready: boolean; serving: boolean; terminating: boolean };
}

/**
 * An empty list means that the Service has no usable endpoint. `unknown` means that the endpoints could not be listed.
 */
export type Route = Endpoint[] | 'unknown' | 'no-service' | 'no-port';

/** Returns the endpoints that the entry's calls reach. */
export function routeOf(entry: Entry, serviceSnapshot: ServiceSnapshot | undefined): Route {
  const endpoints = allEndpoints(entry, serviceSnapshot);
  if (!Array.isArray(endpoints)) return endpoints;
  const ready = endpoints.filter(({ conditions }) => conditions?.ready ?? true);
  if (ready.length > 0) return ready;
  // When no endpoint is ready, kube-proxy falls back on the terminating ones that are still serving.
  return endpoints.filter(({ conditions }) => conditions?.terminating && conditions.serving);
}

/** Returns the endpoints that the entry's calls reach, and those that calls will reach once they are ready. */
export function routeWithNotReady(entry: Entry, serviceSnapshot: ServiceSnapshot | undefined): Route {
  const endpoints = allEndpoints(entry, serviceSnapshot);
  const called = routeOf(entry, serviceSnapshot);
  if (!Array.isArray(endpoints) || !Array.isArray(called)) return called;
  return [...called, ...endpoints.filter(({ conditions }) => conditions?.ready === false && !conditions.terminating)];
}

/** Identifies a server from one probe to the next. A StatefulSet reuses the names of its pods, but not their UIDs. */
export function endpointId({ pod, address }: Endpoint): string {
  return pod ? `${pod.namespace}/${pod.name}/${pod.uid}` : formatHostPort(address);
}

/**
 * Returns the IDs of the endpoints that are not terminating, ready or not. Returns undefined if they are not known. That
 * includes a Service that is missing, because a deploy may be about to create it again for the same pods.
 */
export function runningEndpointIds(
  entry: Entry,
  serviceSnapshot: ServiceSnapshot | undefined,
): Set<string> | undefined {
  const endpoints = allEndpoints(entry, serviceSnapshot);
  if (!Array.isArray(endpoints)) return undefined;
  return new Set(endpoints.filter(({ conditions }) => !conditions?.terminating).map(endpointId));
}

/** Returns the entry's URL, its Service's external name, or its Service's endpoints in any condition. */
function allEndpoints({ service: ref, host, port }: Entry, serviceSnapshot: ServiceSnapshot | undefined): Route {
  if (!ref) return host ? [{ type: 'host', address: { host, port } }] : 'unknown';
  if (!serviceSnapshot || !isListed(serviceSnapshot.services)) return 'unknown';
  const service = findService(serviceSnapshot, ref.name);
  if (!service) return 'no-service';
  if (fieldAt(service, 'spec', 'type') === 'ExternalName') {
    const externalName = canonicalHost(stringAt(service, 'spec', 'externalName') ?? '');
    return externalName ? [{ type: 'host', address: { host: externalName, port } }] : [];
  }

  const servicePort = findServicePort(service, port);
  if (!servicePort) return 'no-port';
  if (!isListed(serviceSnapshot.slices)) return 'unknown';
  // The API server calls the first cluster IP, which leads only to endpoints of the same IP family.
  const family = stringAt(service, 'spec', 'ipFamilies', 0);
  return serviceSnapshot.slices
    .filter((slice) => stringAt(slice, 'metadata', 'labels', 'kubernetes.io/service-name') === ref.name)
    .filter((slice) => !family || slice.addressType === family)
    .flatMap((slice) => endpointsIn(slice, stringAt(servicePort, 'name')));
}

/** A Service can list the same port number for UDP too, with another name and target port. */
export function findServicePort(service: KubeObject, port: number): unknown {
  const isTcp = (candidate: unknown): boolean => (stringAt(candidate, 'protocol') ?? 'TCP') === 'TCP';
  return listAt(service, 'spec', 'ports').find((candidate) => fieldAt(candidate, 'port') === port && isTcp(candidate));
}

function endpointsIn(slice: KubeObject, portName: string | undefined): Endpoint[] {
  const slicePort = listAt(slice, 'ports').find((candidate) => stringAt(candidate, 'name') === portName);
  const port = fieldAt(slicePort, 'port');
  return listAt(slice, 'endpoints').flatMap((endpoint): Endpoint[] => {
    const host = canonicalHost(stringAt(endpoint, 'addresses', 0) ?? '');
    if (!host || typeof port !== 'number') return [];
    const conditions = {
      ready: fieldAt(endpoint, 'conditions', 'ready') !== false,
      serving: fieldAt(endpoint, 'conditions', 'serving') !== false,
      terminating: fieldAt(endpoint, 'conditions', 'terminating') === true,
    };
    return [{ type: 'endpoint', address: { host, port }, pod: podOf(endpoint, slice), conditions }];
  });
}

function podOf(endpoint: unknown, slice: KubeObject): Endpoint['pod'] {
  const name = stringAt(endpoint, 'targetRef', 'name');
  if (!name || fieldAt(endpoint, 'targetRef', 'kind') !== 'Pod') return undefined;
  return { kind: 'Pod', name, namespace: slice.metadata.namespace, uid: stringAt(endpoint, 'targetRef', 'uid') };
}

/** The API server calls a webhook at default/kubernetes over its own loopback connection, and ignores the caBundle. */
export function callsApiServer({ target, entry }: TargetEntry): boolean {
  return (
    entry.host === 'kubernetes.default.svc' &&
    entry.port === 443 &&
    entry.service !== undefined &&
    target.ref.kind !== 'APIService'
  );
}
