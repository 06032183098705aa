import type { TargetKind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import { type Claim, type Entry, entriesOf, injectorClaim, makesCalls } from '../targets/entries.ts';
import type { TargetRef } from '../targets/selection.ts';

/** An entry without its object, which may be a CRD of a megabyte. */
export interface Caller {
  ref: TargetRef;
  entry: Entry;
  claim: Claim | undefined;
}

export function callersOf(ref: TargetRef, object: KubeObject, entries = entriesOf(object)): Caller[] {
  const claim = injectorClaim(object);
  return entries.map((entry) => ({ ref, entry, claim }));
}

/** Every entry of one kind. A denial is not waited out. */
export async function listCallers(store: Store, kind: TargetKind): Promise<Caller[]> {
  const callers: Caller[] = [];
  for await (const object of store.list(kind, { where: makesCalls, optional: true })) {
    for (const caller of callersOf({ kind, name: object.metadata.name }, object)) callers.push(caller);
  }
  return callers;
}
