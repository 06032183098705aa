import { mapConcurrently } from '../common/concurrently.ts';
import { Failure, type FailureCode, orFailure } from '../common/failure.ts';
import { textAt } from '../common/json.ts';
import type { Log } from '../common/log.ts';
import { type KubeObject, nameOf } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import { type Selection, type Target, type TargetRef, targetOf } from '../targets/selection.ts';

export interface Reading {
  targets: Target[];
  /** With no failure, the target does not exist. With no name, it is a whole kind that could not be listed. */
  unread: { ref: TargetRef; failure?: Failure }[];
  /** The selected API groups that have no CRD. */
  emptyGroups: string[];
}

const CRD = 'CustomResourceDefinition';

/** Reads all that can be read. A failure with one of the `tolerated` codes is returned, not thrown. */
export async function readTargets(
  { store, log }: { store: Store; log: Log },
  { named, crdGroups }: Selection,
  tolerated: FailureCode[],
): Promise<Reading> {
  const targets = new Map<string, Target>();
  const unread: Reading['unread'] = [];
  const found = await mapConcurrently(log, 'Reading targets', named, async (ref) => ({
    ref,
    object: await orFailure(store.get(ref), ...tolerated),
  }));
  for (const { ref, object } of found) {
    if (!object || object instanceof Failure) unread.push({ ref, failure: object });
    else targets.set(nameOf(ref), targetOf(ref, object));
  }

  const inGroups = (crd: KubeObject): boolean => crdGroups.includes(groupOf(crd));
  const crds = crdGroups.length > 0 ? await orFailure(store.list(CRD, inGroups), ...tolerated) : [];
  if (crds instanceof Failure) {
    unread.push({ ref: { kind: CRD, name: '' }, failure: crds });
    return { targets: [...targets.values()], unread, emptyGroups: [] };
  }
  for (const object of crds) {
    const ref: TargetRef = { kind: CRD, name: object.metadata.name };
    if (!targets.has(nameOf(ref))) targets.set(nameOf(ref), targetOf(ref, object));
  }
  const present = new Set(crds.map(groupOf));
  return { targets: [...targets.values()], unread, emptyGroups: crdGroups.filter((group) => !present.has(group)) };
}

function groupOf(crd: KubeObject): string {
  return textAt(crd, 'spec', 'group') ?? '';
}
