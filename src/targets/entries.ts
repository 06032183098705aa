// Reads the entries of a target: each caBundle, with the host that the API server verifies against it.

import { fieldAt, isObject, stringAt } from '../common/json.ts';
import { type EntryLocation, isTargetKind, TARGETS } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { fromBase64 } from '../kube/secret-data.ts';
import { hostOfUrl } from '../pki/hosts.ts';
import { type CaOwners, parseRevokedCaIds, parseSharedAnnotation } from './shared-annotation.ts';

export type FailurePolicy = NonNullable<EntryLocation['failurePolicy']>;

export interface ServiceRef {
  namespace: string;
  name: string;
}

/** An entry is one `caBundle` of a target, with the server that the API server calls over TLS. */
export interface Entry extends EntryLocation {
  /** This is the name that the API server expects in the serving certificate. */
  host: string | undefined;
  /** The port comes from the Service reference or the URL, and defaults to 443. */
  port: number;
  service: ServiceRef | undefined;
  /** The bundle is the `caBundle`, decoded from base64. */
  bundle: string;
  /** The owners say which Secret injected which CA. They are undefined unless the entry is shared. */
  owners: CaOwners | undefined;
  /** These are the short fingerprints of the CAs that --drop-previous has removed from the entry's target. */
  revokedCaIds: readonly string[];
  skipsVerification: boolean;
}

export function entriesOf(object: KubeObject): Entry[] {
  if (!isTargetKind(object.kind)) return [];
  const locations = TARGETS[object.kind].entryLocations(object);
  const ownersOf = parseSharedAnnotation(
    object,
    locations.map(({ name }) => name),
  );
  const revokedCaIds = parseRevokedCaIds(object);
  return locations.flatMap((location) => {
    const clientConfig = fieldAt(object, ...location.path);
    if (!isObject(clientConfig)) return [];
    const name = stringAt(clientConfig, 'service', 'name');
    const namespace = stringAt(clientConfig, 'service', 'namespace');
    const service = name && namespace ? { namespace, name } : undefined;
    const url = stringAt(clientConfig, 'url') ?? '';
    const parsedUrl = URL.canParse(url) ? new URL(url) : undefined;
    return {
      ...location,
      // Go compares host names case-insensitively, and Helm's placeholder RELEASE-NAME does reach real clusters.
      host: service ? `${name}.${namespace}.svc`.toLowerCase() : parsedUrl && hostOfUrl(parsedUrl),
      port: Number(service ? fieldAt(clientConfig, 'service', 'port') : parsedUrl?.port) || 443,
      service,
      bundle: fromBase64(stringAt(clientConfig, 'caBundle') ?? ''),
      owners: ownersOf(location.name),
      revokedCaIds,
      skipsVerification: clientConfig.insecureSkipTLSVerify === true,
    };
  });
}

export function hasTlsEntries(object: KubeObject): boolean {
  return entriesOf(object).length > 0;
}

export function callsService({ service }: Entry, { namespace, name }: ServiceRef): boolean {
  return service?.namespace === namespace && service.name === name;
}
