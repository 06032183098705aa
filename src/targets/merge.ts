// Decides which CAs an entry will trust. A server that this run cannot see may depend on a CA that the entry already
// has, so that CA is kept unless the Secret that injected it has removed it. The rules are in docs/design.md.

import { isDeepStrictEqual } from 'node:util';
import { type FieldChange, withValues } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { toBase64 } from '../kube/secret-data.ts';
import {
  commonCertificates,
  excludeCertificates,
  formatCertificates,
  shortFingerprint,
  unexpired,
} from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { type Entry, entriesOf, type FailurePolicy } from './entries.ts';
import { type CaOwners, formatSharedAnnotation, SHARED_ANNOTATION } from './shared-annotation.ts';

/** An entry keeps at most this many CAs in addition to those of the Secret. */
export const MAX_OTHER_CAS = 16;

export interface CaBundle {
  pem: string;
  cas: Certificate[];
}

/** This is the bundle that an entry holds now. The entry is shared if `owners` is set. */
export interface CurrentBundle extends CaBundle {
  owners: CaOwners | undefined;
}

/** This is the bundle of the Secret that is being injected. */
export interface SourceBundle extends CaBundle {
  /** The Secret's UID is undefined until the API server has stored the Secret. */
  uid: string | undefined;
  /** These are the short fingerprints of the CAs that the Secret has dropped. */
  dropped: readonly string[];
  /** These are the short fingerprints of the user's present and former CAs. Any Secret may hold them, so they say nothing about its history. */
  userCas: readonly string[];
  /** This is true if the Secret's bundles are ordered newest first. For another tool's Secret, compare notBefore. */
  ordered: boolean;
}

export interface MergedBundle {
  pem: string;
  owners: CaOwners | undefined;
  /** These unexpired CAs are not in the Secret, but stay in the entry. */
  kept: Certificate[];
  /** These unexpired CAs are removed from the entry. */
  removed: Certificate[];
  /** These are the CAs in `removed` that are removed only because the entry would exceed MAX_OTHER_CAS. */
  evicted: Certificate[];
}

/** Returns the Secret's bundle byte for byte, without any of the entry's other CAs. */
export function replaceBundle(current: CurrentBundle, source: SourceBundle, now: number): MergedBundle {
  const removed = excludeCertificates(unexpired(current.cas, now), source.cas);
  return { pem: source.pem, owners: undefined, kept: [], removed, evicted: [] };
}

/** Returns the entry's unexpired CAs that the Secret does not hold, except those that the Secret has removed. */
export function otherCasToKeep(current: CurrentBundle, source: SourceBundle, now: number): Certificate[] {
  const valid = unexpired(current.cas, now);
  const others = excludeCertificates(valid, source.cas);
  const secretCas = commonCertificates(valid, source.cas).filter(
    (ca) => !source.userCas.includes(shortFingerprint(ca)),
  );
  const isNewer = (ca: Certificate, reference: Certificate): boolean =>
    source.ordered ? valid.indexOf(ca) < valid.indexOf(reference) : ca.notBefore > reference.notBefore;
  return others.filter((ca) => {
    if (source.dropped.includes(shortFingerprint(ca))) return false;
    // If the CA is newer than all of the Secret's CAs in the entry, the Secret was restored from a backup. If the entry
    // has none of the Secret's CAs, the Secret was replaced in one step. A server may need the CA in both cases.
    if (secretCas.every((secretCa) => isNewer(ca, secretCa))) return true;
    return current.owners !== undefined && !isOnlyOwner(source, ca, current.owners);
  });
}

/** Returns the Secret's bundle followed by `otherCas`. A shared entry with nothing to add or remove is unchanged. */
export function mergeBundle(
  current: CurrentBundle,
  source: SourceBundle,
  otherCas: Certificate[],
  now: number,
): MergedBundle {
  const noLongerKept = excludeCertificates(unexpired(current.cas, now), [...source.cas, ...otherCas]);
  const missing = excludeCertificates([...unexpired(source.cas, now), ...otherCas], current.cas);
  const hasSameCas = missing.length === 0 && noLongerKept.length === 0;
  if (current.owners && hasSameCas)
    return { pem: current.pem, owners: current.owners, kept: otherCas, removed: [], evicted: [] };
  if (otherCas.length === 0) return replaceBundle(current, source, now);

  const evicted = otherCas.toSorted((a, b) => b.notBefore - a.notBefore).slice(MAX_OTHER_CAS);
  const kept = excludeCertificates(otherCas, evicted);
  const separator = source.pem.endsWith('\n') ? '' : '\n';
  return {
    pem: source.pem + separator + formatCertificates(kept),
    owners: withOwner(current.owners ?? {}, source, kept),
    kept,
    removed: [...noLongerKept, ...evicted],
    evicted,
  };
}

function isOnlyOwner({ uid }: SourceBundle, ca: Certificate, owners: CaOwners): boolean {
  const ownerUids = Object.keys(owners).filter((owner) => owners[owner]?.includes(shortFingerprint(ca)));
  return ownerUids.length > 0 && ownerUids.every((owner) => owner === uid);
}

/** Returns the owners of an entry that holds the Secret's CAs and `kept`. */
function withOwner(owners: CaOwners, { uid, cas }: SourceBundle, kept: Certificate[]): CaOwners {
  const presentIds = new Set([...cas, ...kept].map(shortFingerprint));
  const remaining = Object.entries(owners)
    .map(([owner, ids]) => [owner, ids.filter((id) => presentIds.has(id))] as const)
    .filter(([, ids]) => ids.length > 0);
  const remainingOwners = Object.fromEntries(remaining);
  return uid ? { ...remainingOwners, [uid]: cas.map(shortFingerprint) } : remainingOwners;
}

/** An update pairs an entry with the bundle that it will hold. */
export interface EntryUpdate extends MergedBundle {
  entry: Entry;
}

/** Returns a copy of the target with the updates applied, or the target itself if nothing changes. */
export function withCaBundles(
  target: KubeObject,
  updates: EntryUpdate[],
  failurePolicy: FailurePolicy | undefined,
  revokedCaIds: readonly string[],
): KubeObject {
  const changes: FieldChange[] = [];
  for (const { entry, pem } of updates) {
    if (entry.bundle !== pem) changes.push([[...entry.path, 'caBundle'], toBase64(pem)]);
    // The API server rejects an APIService that has both caBundle and insecureSkipTLSVerify.
    if (entry.skipsVerification) changes.push([[...entry.path, 'insecureSkipTLSVerify'], undefined]);
    if (failurePolicy && entry.failurePolicy)
      changes.push([[...entry.path.slice(0, -1), 'failurePolicy'], failurePolicy]);
  }
  const changesRecord = ({ entry, owners }: EntryUpdate): boolean =>
    !isDeepStrictEqual(entry.owners, owners) || !isDeepStrictEqual(entry.revokedCaIds, revokedCaIds);
  if (updates.some(changesRecord)) {
    const updated = new Map(updates.map(({ entry: { name }, owners }) => [name, { name, owners }]));
    changes.push([
      SHARED_ANNOTATION,
      formatSharedAnnotation(
        entriesOf(target).map((old) => updated.get(old.name) ?? old),
        revokedCaIds,
      ),
    ]);
  }
  return withValues(target, changes);
}
