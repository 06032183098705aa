// Finds the entries that the flags leave out. `status` and the steps of a renewal both use this search.

import type { FailureCode } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import type { TimeSource } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import { createBundleParser } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { coversHost } from '../pki/hosts.ts';
import { whyRejected } from './acceptance.ts';
import type { Entry } from './entries.ts';
import { readTargets } from './read.ts';
import { type Target, type TargetEntry, type TargetRef, targetEntriesOf, withoutObject } from './selection.ts';

/** Says whether the search should return an entry. `cas` are the certificates of the entry's caBundle. */
export type EntryFilter = (entry: Entry, cas: Certificate[]) => boolean;

export interface UnselectedSearch {
  targetEntries: TargetEntry[];
  /** False if some kind of target could not be listed, so that there may be more such entries. */
  isComplete: boolean;
}

/** Lists every target in the cluster, and returns the entries that pass the filter and are not among `selected`. */
export async function searchUnselectedEntries(
  source: { store: Store; log: Pick<Log, 'progress'> },
  selected: Target[],
  filter: EntryFilter,
  toleratedCodes: FailureCode[],
): Promise<UnselectedSearch> {
  const keyOf = (ref: TargetRef, { name }: Entry): string => `${displayName(ref)} ${name}`;
  const selectedKeys = new Set(selected.flatMap(({ ref, entries }) => entries.map((entry) => keyOf(ref, entry))));
  const parse = createBundleParser();

  source.log.progress('Looking for other targets of the Secret');
  const everything = { named: [], crdGroups: [], services: [], all: true };
  const listed = await readTargets(source, everything, toleratedCodes, withoutObject);
  // Even without the permission to list, the entries that --service excludes from the named targets are known.
  const read = selected.map((target) => ({ ...target, entries: target.deployedEntries ?? target.allEntries }));
  const targetEntries = targetEntriesOf([...listed.targets, ...read]).filter(
    ({ target, entry }) => !selectedKeys.has(keyOf(target.ref, entry)) && filter(entry, parse(entry.bundle)),
  );
  return { targetEntries, isComplete: listed.unreadTargets.length === 0 };
}

/** Matches the entries that call one of the certificate's hosts. */
export function callingHostOf([leaf]: readonly Certificate[]): EntryFilter {
  return ({ host }) => leaf !== undefined && host !== undefined && coversHost(leaf.hosts, host);
}

/** Matches the entries that accept the certificate, and would therefore break if it were replaced without them. */
export function accepting(chain: readonly Certificate[], time: TimeSource): EntryFilter {
  const callsHost = callingHostOf(chain);
  return (entry, cas) => callsHost(entry, cas) && whyRejected(entry.host, cas, chain, time) === undefined;
}
