// Defines a selection of targets, and what a run knows about each target that it has read.

import { isDeepStrictEqual } from 'node:util';
import { fieldAt, type JsonObject, withValue, withValues } from '../common/json.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { displayName, type KubeObject, type ObjectRef } from '../kube/objects.ts';
import { canonicalHost } from '../pki/hosts.ts';
import { callsService, type Entry, entriesOf, type ServiceRef } from './entries.ts';
import { findOtherInjector, type OtherInjector } from './other-injectors.ts';

export interface TargetRef {
  kind: TargetKind;
  name: string;
  /** If this is given for a CRD, `spec.conversion` is set to it before the CA is injected. */
  conversion?: JsonObject;
}

export interface TargetSelection {
  named: readonly TargetRef[];
  crdGroups: readonly string[];
  /**
   * If this list is not empty, only the entries that call these Services are selected. Without target flags, all
   * targets are searched for such entries.
   */
  services: readonly ServiceRef[];
  /** This selects every target that has an entry. */
  all?: boolean | undefined;
}

export interface Target {
  ref: TargetRef;
  /** This is the object as it was read. */
  object: KubeObject;
  /** This is the object with `ref.conversion` applied, if there is one. */
  desired: KubeObject;
  /** These are the selected entries of `desired`. */
  entries: Entry[];
  /** This list also has the entries that --service excludes. */
  allEntries: Entry[];
  otherInjector: OtherInjector | undefined;
  /** With --live, these are the entries that the target has in the cluster now. */
  deployedEntries?: Entry[];
  /** The revision changes when the target is written in a way that may affect trust. See `revisionOf`. */
  revision: string;
}

export interface TargetEntry {
  target: Target;
  entry: Entry;
}

export function targetEntriesOf(targets: readonly Target[]): TargetEntry[] {
  return targets.flatMap((target) => target.entries.map((entry) => ({ target, entry })));
}

export function uniqueRefs(refs: TargetRef[]): TargetRef[] {
  return [...new Map(refs.map((ref) => [displayName(ref), ref])).values()];
}

export function hasNoTargetFlags({ named, crdGroups }: TargetSelection): boolean {
  return named.length + crdGroups.length === 0;
}

/** A CRD's name is its plural followed by its API group. */
export function isInCrdGroups({ kind, name }: ObjectRef, groups: readonly string[]): boolean {
  return kind === 'CustomResourceDefinition' && groups.includes(name.slice(name.indexOf('.') + 1));
}

export function targetOf(ref: TargetRef, object: KubeObject, services: readonly ServiceRef[] = []): Target {
  const desired = ref.conversion ? withConversion(object, ref.conversion) : object;
  const isSelected = (entry: Entry): boolean =>
    services.length === 0 || services.some((service) => callsService(entry, service));
  const allEntries = entriesOf(desired);
  const entries = allEntries.filter(isSelected);
  return {
    ref,
    object,
    desired,
    entries,
    allEntries,
    otherInjector: findOtherInjector(object),
    revision: revisionOf(object),
  };
}

/**
 * Returns the version of the entry that the API server uses now. With --live, that is the cluster's entry of the same
 * name, or else one that calls the same host.
 */
export function deployedEntryFor({ deployedEntries }: Target, entry: Entry): Entry | undefined {
  if (!deployedEntries) return entry;
  return (
    deployedEntries.find(({ name }) => name === entry.name) ?? deployedEntries.find(({ host }) => host === entry.host)
  );
}

/** Returns the target as it is after `stored` was written. */
export function withStoredObject(target: Target, stored: KubeObject): Target {
  const allEntries = entriesOf(stored);
  const selectedNames = new Set(target.entries.map(({ name }) => name));
  const entries = allEntries.filter(({ name }) => selectedNames.has(name));
  return { ...target, object: stored, desired: stored, entries, allEntries, revision: revisionOf(stored) };
}

/** Returns the target with a stub in place of its object, which may be a CRD of a megabyte. */
export function withoutObject(target: Target): Target {
  const stub = { kind: target.ref.kind, metadata: { name: target.ref.name } };
  return { ...target, object: stub, desired: stub };
}

/**
 * Returns a value that changes when the target's hosts or bundles may have changed. The generation reveals a bundle
 * that was changed and then restored, although an APIService has no generation. The resourceVersion is not used,
 * because status updates change it too.
 */
export function revisionOf(target: KubeObject): string {
  const { uid, generation } = target.metadata;
  return JSON.stringify([uid, generation, entriesOf(target).map(({ host, bundle }) => [host, bundle])]);
}

export function hasEntries(targets: readonly Target[]): boolean {
  return targets.some(({ entries }) => entries.length > 0);
}

/** Returns true if the API server trusts a CA for any of the targets' entries. */
export function trustsAnyCa(targets: readonly Target[]): boolean {
  return deployedBundlesOf(targets).some((bundle) => bundle.includes('-----BEGIN CERTIFICATE-----'));
}

export function deployedBundlesOf(targets: readonly Target[]): string[] {
  return targetEntriesOf(targets).flatMap(({ target, entry }) => deployedEntryFor(target, entry)?.bundle ?? []);
}

/** Returns false for a name that no certificate can have, such as a placeholder from an unrendered template. */
export function isValidCertificateHost(host: string): boolean {
  return canonicalHost(host) === host && !host.includes('*');
}

/** Returns the hosts that the selected entries call, except those that no certificate can cover. */
export function calledHosts(targets: readonly Target[]): string[] {
  const hosts = targets.flatMap(({ entries }) => entries.flatMap(({ host }) => host ?? []));
  return [...new Set(hosts)].filter(isValidCertificateHost);
}

// These paths are relative to a CRD's `spec.conversion`, which --crds can give as JSON.
const CLIENT_CONFIG_PATH = ['webhook', 'clientConfig'];
const SERVICE_PATH = [...CLIENT_CONFIG_PATH, 'service'];

/** Returns the conversion with its Service in the namespace. A conversion without a Service is unchanged. */
export function withServiceNamespace(conversion: JsonObject, namespace: string): JsonObject {
  if (!fieldAt(conversion, ...SERVICE_PATH)) return conversion;
  return withValues(conversion, [
    [[...SERVICE_PATH, 'namespace'], namespace],
    // The API server would default the port, and the next run would see that as a difference.
    [[...SERVICE_PATH, 'port'], fieldAt(conversion, ...SERVICE_PATH, 'port') ?? 443],
  ]);
}

/**
 * Returns a copy of the CRD with the desired conversion and its existing `caBundle`, or the CRD itself if nothing
 * changes.
 */
function withConversion(crd: KubeObject, desired: JsonObject): KubeObject {
  const current = fieldAt(crd, 'spec', 'conversion');
  const conversion = withValue(
    desired,
    [...CLIENT_CONFIG_PATH, 'caBundle'],
    fieldAt(current, ...CLIENT_CONFIG_PATH, 'caBundle'),
  );
  return isDeepStrictEqual(current, conversion) ? crd : withValue(crd, ['spec', 'conversion'], conversion);
}
