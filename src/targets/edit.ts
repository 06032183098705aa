import { isDeepStrictEqual } from 'node:util';
import { type Change, withValues } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { toBase64 } from '../kube/secret-data.ts';
import { type Entry, entriesOf, type FailurePolicy } from './entries.ts';
import type { Merged } from './merge.ts';
import { formatSharing, SHARING_ANNOTATION } from './sharing.ts';

/** An entry, and what it is to hold. */
export interface EntryUpdate extends Merged {
  entry: Entry;
}

/** The same object if that changes nothing. */
export function withBundles(target: KubeObject, updates: EntryUpdate[], policy: FailurePolicy | undefined): KubeObject {
  const changes: Change[] = [];
  for (const { entry, pem } of updates) {
    if (entry.bundle !== pem) changes.push([[...entry.path, 'caBundle'], toBase64(pem)]);
    // The API server refuses an APIService that has both.
    if (entry.skipsVerification) changes.push([[...entry.path, 'insecureSkipTLSVerify'], undefined]);
    if (policy && entry.failurePolicy) changes.push([[...entry.path.slice(0, -1), 'failurePolicy'], policy]);
  }
  if (updates.some(({ entry, owners }) => !isDeepStrictEqual(entry.owners, owners))) {
    const updated = new Map(updates.map(({ entry: { name }, owners }) => [name, { name, owners }]));
    changes.push([SHARING_ANNOTATION, formatSharing(entriesOf(target).map((old) => updated.get(old.name) ?? old))]);
  }
  return withValues(target, changes);
}
