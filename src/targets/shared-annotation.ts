// Reads and writes the annotation that records a target's shared entries, which Secret injected which CA, and which CAs
// --drop-previous has revoked. The admission policy lets a Job change no other annotation of a target.

import { groupBy } from '../common/collections.ts';
import { fieldAt, listAt, objectAt, parseJson, stringAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';

export const SHARED_ANNOTATION = ['metadata', 'annotations', 'webhook-certgen/shared'];

/** This leaves room for the dropped CAs of two Secrets. */
const MAX_REVOKED_CAS = 64;

/** Maps a Secret's UID to the short fingerprints of the CAs that it injected into an entry. */
export type CaOwners = Readonly<Record<string, readonly string[]>>;

/**
 * Returns a function that looks up an entry's owners by the entry's name. A recorded entry that no longer exists may
 * have been renamed, so its owners apply to the entries that are not recorded. A malformed annotation still shows that
 * something was shared, so every entry then counts as shared, and no Secret owns any of its CAs.
 */
export function parseSharedAnnotation(
  object: KubeObject,
  entryNames: string[],
): (entry: string) => CaOwners | undefined {
  const text = stringAt(object, ...SHARED_ANNOTATION);
  if (text === undefined) return () => undefined;
  const groups = parseJson(text);
  if (!Array.isArray(groups)) return () => ({});

  const ownersByEntry = new Map<unknown, CaOwners>();
  for (const group of groups) {
    const uids = Object.keys(objectAt(group, 'secrets'));
    const owners = Object.fromEntries(uids.map((uid) => [uid, listAt(fieldAt(group, 'secrets'), uid).map(String)]));
    for (const name of listAt(group, 'entries')) ownersByEntry.set(name, owners);
  }
  const currentNames = new Set<unknown>(entryNames);
  const ownersOfRenamed = mergeCaOwners(
    [...ownersByEntry].map(([name, owners]) => (currentNames.has(name) ? undefined : owners)),
  );
  return (entry) => ownersByEntry.get(entry) ?? ownersOfRenamed;
}

/** Returns the short fingerprints of the CAs that the target records as revoked. */
export function parseRevokedCaIds(object: KubeObject): string[] {
  const groups = listAt(parseJson(stringAt(object, ...SHARED_ANNOTATION) ?? '[]'));
  return groups.flatMap((group) => listAt(group, 'revoked').map(String));
}

/** Returns the record with `added` at its end, or the same record if it already has them all. */
export function withRevokedCaIds(recorded: readonly string[], added: readonly string[]): readonly string[] {
  const newest = [...new Set(added)].slice(-MAX_REVOKED_CAS);
  if (newest.every((id) => recorded.includes(id))) return recorded;
  return [...recorded.filter((id) => !newest.includes(id)), ...newest].slice(-MAX_REVOKED_CAS);
}

/** Returns the union of several entries' owners, or undefined if none of those entries is shared. */
export function mergeCaOwners(records: (CaOwners | undefined)[]): CaOwners | undefined {
  if (!records.some(Boolean)) return undefined;
  const claims = groupBy(
    records.flatMap((owners) => Object.entries(owners ?? {})),
    ([uid]) => uid,
  );
  const merged = [...claims].map(([uid, claimsOfSecret]) => {
    const caIds = new Set(claimsOfSecret.flatMap(([, ids]) => ids));
    return [uid, [...caIds]] as const;
  });
  return Object.fromEntries(merged);
}

/** Returns the annotation's value, or undefined if there is nothing to record. Entries with equal owners form one group. */
export function formatSharedAnnotation(
  entries: readonly { name: string; owners: CaOwners | undefined }[],
  revokedCaIds: readonly string[],
): string | undefined {
  const shared = entries.filter(({ owners }) => owners);
  const groups: object[] = [...groupBy(shared, ({ owners }) => JSON.stringify(owners)).values()].map((members) => ({
    entries: members.map(({ name }) => name),
    secrets: members[0].owners,
  }));
  // Earlier releases ignore a group that names no entry.
  if (revokedCaIds.length > 0) groups.push({ revoked: revokedCaIds });
  return groups.length > 0 ? JSON.stringify(groups) : undefined;
}
