import type { JsonObject } from '../common/json.ts';
import type { TargetKind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { canonicalHost } from '../pki/hosts.ts';
import { withConversion } from './conversion.ts';
import { type Entry, entriesOf } from './entries.ts';

export interface TargetRef {
  kind: TargetKind;
  name: string;
  /** For a CRD: the `spec.conversion` to set first. */
  conversion?: JsonObject;
}

export interface Selection {
  named: readonly TargetRef[];
  crdGroups: readonly string[];
}

export interface Target {
  ref: TargetRef;
  /** As it was read. */
  object: KubeObject;
  /** With the conversion that `ref` sets, if any. */
  wanted: KubeObject;
  /** The selected entries of `wanted`. */
  entries: Entry[];
}

export function isEmpty({ named, crdGroups }: Selection): boolean {
  return named.length + crdGroups.length === 0;
}

export function targetOf(ref: TargetRef, object: KubeObject): Target {
  const wanted = ref.conversion ? withConversion(object, ref.conversion) : object;
  return { ref, object, wanted, entries: entriesOf(wanted) };
}

/** False for a name that no certificate can have, such as a template's leftover. */
export function isCertifiable(host: string): boolean {
  return canonicalHost(host) === host && !host.includes('*');
}

/** Those that a certificate can cover. */
export function hostsCalled(targets: readonly Target[]): string[] {
  const hosts = targets.flatMap(({ entries }) => entries.flatMap(({ host }) => host ?? []));
  return [...new Set(hosts)].filter(isCertifiable);
}
