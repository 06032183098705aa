import type { TargetKind } from '../kube/kinds.ts';
import type { Store } from '../kube/store.ts';
import { type Claim, type Entry, entriesOf, injectorClaim, makesCalls } from '../targets/entries.ts';
import type { TargetRef } from '../targets/selection.ts';

/** An entry without its object, which may be a CRD of a megabyte. */
export interface Caller {
  ref: TargetRef;
  entry: Entry;
  claim: Claim | undefined;
}

/** Every entry of one kind. A denial is not waited out. */
export async function listCallers(store: Store, kind: TargetKind): Promise<Caller[]> {
  const callers: Caller[] = [];
  for await (const object of store.list(kind, { where: makesCalls, optional: true })) {
    const ref = { kind, name: object.metadata.name };
    for (const entry of entriesOf(object)) callers.push({ ref, entry, claim: injectorClaim(object) });
  }
  return callers;
}
