// Where the API server's calls to a Service go.
import type { Backend } from '../backends/backend.ts';
import { Failure, orFailure, UNREADABLE } from '../common/failure.ts';
import { at, listAt, textAt } from '../common/json.ts';
import type { Kind } from '../kube/kinds.ts';
import type { KubeObject, Ref } from '../kube/objects.ts';
import type { ListOptions } from '../kube/store.ts';
import { type Address, canonicalHost } from '../pki/hosts.ts';
import type { Entry } from '../targets/entries.ts';
import type { Caller } from '../targets/selection.ts';

/** A namespace's objects of one kind, or why they cannot be known. Undefined if the manifests have none anywhere. */
export type Listed<T> = T[] | Failure | undefined;

export interface Network {
  services: Listed<KubeObject>;
  slices: Listed<KubeObject>;
}

/** `keep` takes what is needed from each object, so that the rest can go. */
export async function listIn<T>(
  { store, offline }: Backend,
  kind: Kind,
  options: ListOptions,
  keep: (object: KubeObject) => T[],
): Promise<Listed<T>> {
  const collect = async (): Promise<T[]> => {
    const kept: T[] = [];
    for await (const object of store.list(kind, { ...options, optional: true })) kept.push(...keep(object));
    return kept;
  };
  // A dump that leaves a kind out says nothing of it.
  if (offline && (await store.list(kind)[Symbol.asyncIterator]().next()).done) return undefined;
  return orFailure(collect(), ...UNREADABLE);
}

export function isKnown<T>(listed: Listed<T>): listed is T[] {
  return listed !== undefined && !(listed instanceof Failure);
}

export async function readNetwork(source: Backend, namespace: string): Promise<Network> {
  const [services, slices] = await Promise.all([
    listIn(source, 'Service', { namespace }, (service) => [service]),
    listIn(source, 'EndpointSlice', { namespace }, (slice) => [slice]),
  ]);
  return { services, slices };
}

export function findService({ services }: Network, name: string): KubeObject | undefined {
  return isKnown(services) ? services.find(({ metadata }) => metadata.name === name) : undefined;
}

export interface Endpoint {
  address: Address;
  pod?: Ref | undefined;
}

export type Route = Endpoint[] | 'unknown' | 'no-service' | 'no-port';

/** The addresses that the entry's calls reach: its URL, its Service's external name, or the ready endpoints. */
export function routeOf({ service: ref, host, port }: Entry, network: Network | undefined): Route {
  if (!ref) return host ? [{ address: { host, port } }] : 'unknown';
  if (!network || !isKnown(network.services)) return 'unknown';
  const service = findService(network, ref.name);
  if (!service) return 'no-service';
  if (at(service, 'spec', 'type') === 'ExternalName') return endpointAt(textAt(service, 'spec', 'externalName'), port);

  const servicePort = listAt(service, 'spec', 'ports').find((candidate) => at(candidate, 'port') === port);
  if (!servicePort) return 'no-port';
  if (!isKnown(network.slices)) return 'unknown';
  return network.slices
    .filter((slice) => textAt(slice, 'metadata', 'labels', 'kubernetes.io/service-name') === ref.name)
    .flatMap((slice) => readyEndpoints(slice, textAt(servicePort, 'name')));
}

function readyEndpoints(slice: KubeObject, portName: string | undefined): Endpoint[] {
  const port = at(
    listAt(slice, 'ports').find((candidate) => textAt(candidate, 'name') === portName),
    'port',
  );
  return listAt(slice, 'endpoints')
    .filter((endpoint) => at(endpoint, 'conditions', 'ready') !== false)
    .flatMap((endpoint) => {
      const name = at(endpoint, 'targetRef', 'kind') === 'Pod' && textAt(endpoint, 'targetRef', 'name');
      const pod: Ref | undefined = name ? { kind: 'Pod', name, namespace: slice.metadata.namespace } : undefined;
      return endpointAt(textAt(endpoint, 'addresses', 0), port, pod);
    });
}

function endpointAt(name: string | undefined, port: unknown, pod?: Ref): Endpoint[] {
  const host = canonicalHost(name ?? '');
  return host && typeof port === 'number' ? [{ address: { host, port }, pod }] : [];
}

/** A webhook there is called over the API server's own loopback connection, whatever its caBundle holds. */
export function callsApiServer({ target, entry }: Caller): boolean {
  return (
    entry.host === 'kubernetes.default.svc' &&
    entry.port === 443 &&
    entry.service !== undefined &&
    target.ref.kind !== 'APIService'
  );
}
