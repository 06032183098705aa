// Where the API server's calls to a Service go.
import { Failure, orFailure } from '../common/failure.ts';
import { at, listAt, textAt } from '../common/json.ts';
import type { Kind } from '../kube/kinds.ts';
import { type KubeObject, nameOf, type Ref } from '../kube/objects.ts';
import type { ListOptions, Store } from '../kube/store.ts';
import { type Address, canonicalHost } from '../pki/hosts.ts';
import type { Entry } from '../targets/entries.ts';
import { error, type Finding, UNREADABLE, warning } from './findings.ts';
import type { Destination } from './probe.ts';

/** A namespace's objects of one kind, or why they cannot be known. Undefined if the manifests have none anywhere. */
export type Listed<T> = T[] | Failure | undefined;

export interface Network {
  services: Listed<KubeObject>;
  slices: Listed<KubeObject>;
}

export interface StoreAccess {
  store: Store;
  offline: boolean;
}

/** `keep` takes what is needed from each object, so that the rest can go. */
export async function listIn<T>(
  { store, offline }: StoreAccess,
  kind: Kind,
  options: ListOptions,
  keep: (object: KubeObject) => T[],
): Promise<Listed<T>> {
  const collect = async (): Promise<T[]> => {
    const kept: T[] = [];
    for await (const object of store.list(kind, options)) kept.push(...keep(object));
    return kept;
  };
  // A dump that leaves a kind out says nothing of it.
  if (offline && (await store.list(kind)[Symbol.asyncIterator]().next()).done) return undefined;
  return orFailure(collect(), ...UNREADABLE);
}

export function isKnown<T>(listed: Listed<T>): listed is T[] {
  return listed !== undefined && !(listed instanceof Failure);
}

export async function readNetwork(source: StoreAccess, namespace: string): Promise<Network> {
  const [services, slices] = await Promise.all([
    listIn(source, 'Service', { namespace }, (service) => [service]),
    listIn(source, 'EndpointSlice', { namespace }, (slice) => [slice]),
  ]);
  return { services, slices };
}

export function findService({ services }: Network, name: string): KubeObject | undefined {
  return isKnown(services) ? services.find(({ metadata }) => metadata.name === name) : undefined;
}

export type Route = Address[] | 'unknown' | 'no-service' | 'no-port';

/** The addresses that the entry's calls reach: its URL, its Service's external name, or the ready endpoints. */
export function routeOf({ service: ref, host, port }: Entry, network: Network | undefined): Route {
  if (!ref) return host ? [{ host, port }] : 'unknown';
  if (!network || !isKnown(network.services)) return 'unknown';
  const service = findService(network, ref.name);
  if (!service) return 'no-service';
  if (at(service, 'spec', 'type') === 'ExternalName') return addressAt(textAt(service, 'spec', 'externalName'), port);

  const servicePort = listAt(service, 'spec', 'ports').find((candidate) => at(candidate, 'port') === port);
  if (!servicePort) return 'no-port';
  if (!isKnown(network.slices)) return 'unknown';
  return network.slices
    .filter((slice) => textAt(slice, 'metadata', 'labels', 'kubernetes.io/service-name') === ref.name)
    .flatMap((slice) => readyAddresses(slice, textAt(servicePort, 'name')));
}

function readyAddresses(slice: KubeObject, portName: string | undefined): Address[] {
  const port = at(
    listAt(slice, 'ports').find((candidate) => textAt(candidate, 'name') === portName),
    'port',
  );
  return listAt(slice, 'endpoints')
    .filter((endpoint) => at(endpoint, 'conditions', 'ready') !== false)
    .flatMap((endpoint) => addressAt(textAt(endpoint, 'addresses', 0), port));
}

function addressAt(name: string | undefined, port: unknown): Address[] {
  const host = canonicalHost(name ?? '');
  return host && typeof port === 'number' ? [{ host, port }] : [];
}

export function destinationsOf(entry: Entry, route: Route): Destination[] {
  return Array.isArray(route) ? route.map((address) => ({ address, serverName: entry.host })) : [];
}

export function whyNoRoute({ service, port }: Entry, route: Route): Finding[] {
  if (!service) return [];
  const ref: Ref = { kind: 'Service', ...service };
  if (route === 'no-service') return [error('service-missing', `${nameOf(ref)} does not exist.`, 'find-service', ref)];
  if (route === 'no-port') return [error('port-missing', `${nameOf(ref)} has no port ${port}.`, 'find-service', ref)];
  return route.length === 0 ? [warning('no-endpoints', `${nameOf(ref)} has no ready endpoint.`, 'find-pods', ref)] : [];
}
