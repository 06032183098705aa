import { mapConcurrently } from '../common/concurrently.ts';
import { Failure, type FailureCode, orFailure } from '../common/failure.ts';
import { type JsonObject, textAt } from '../common/json.ts';
import { TARGET_KINDS, type TargetKind } from '../kube/kinds.ts';
import { absenceOf, type KubeObject, nameOf } from '../kube/objects.ts';
import type { Run } from '../rotation/run.ts';
import { entriesOf, hostsCalledBy } from '../targets/entries.ts';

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
  object: KubeObject;
}

export interface Reading {
  targets: Target[];
  /** `ref` is absent where the CRDs could not be listed. */
  failures: { ref?: TargetRef; failure: Failure }[];
}

const CRD = 'CustomResourceDefinition';

export function isEmpty({ named, crdGroups }: Selection): boolean {
  return named.length + crdGroups.length === 0;
}

/** Reads all that can be read. A failure with one of the `tolerated` codes is returned, not thrown. */
export async function readTargets(
  run: Run,
  { named, crdGroups }: Selection,
  tolerated: FailureCode[],
): Promise<Reading> {
  const targets = new Map<string, Target>();
  const failures: Reading['failures'] = [];
  const found = await mapConcurrently(run.log, 'Reading targets', named, async (ref) => ({
    ref,
    object: (await orFailure(run.store.get(ref), ...tolerated)) ?? missing(run, ref),
  }));
  for (const { ref, object } of found) {
    if (object instanceof Failure) failures.push({ ref, failure: object });
    else targets.set(nameOf(ref), { ref, object });
  }

  const crds = crdGroups.length > 0 ? await orFailure(listGroups(run, crdGroups), ...tolerated) : [];
  if (crds instanceof Failure) return { targets: [...targets.values()], failures: [...failures, { failure: crds }] };
  for (const object of crds) {
    const ref: TargetRef = { kind: CRD, name: object.metadata.name };
    if (!targets.has(nameOf(ref))) targets.set(nameOf(ref), { ref, object });
  }
  return { targets: [...targets.values()], failures };
}

async function listGroups({ store, log }: Run, groups: readonly string[]): Promise<KubeObject[]> {
  const groupOf = (crd: KubeObject): string => textAt(crd, 'spec', 'group') ?? '';
  const crds = await store.list(CRD, (crd) => groups.includes(groupOf(crd)));
  const present = new Set(crds.map(groupOf));
  for (const group of groups) {
    if (!present.has(group)) log.warn(`No ${CRD} belongs to the group ${group}. Check --crd-api-groups.`);
  }
  return crds;
}

function missing({ offline }: Run, ref: TargetRef): Failure {
  const kind = /^(Validating|Mutating)/.exec(ref.kind)?.[0].toLowerCase();
  const hint = kind ? ` If --webhook-name has no ${kind} configuration, add --patch-${kind}=false.` : '';
  return new Failure(
    'missing',
    absenceOf(ref, offline),
    `Check the name, or ${offline ? 'pass its file with -f' : 'apply it first'}.${hint}`,
  );
}

/** For manifests with no target flags: whatever calls the one Service in the namespace. */
export async function selectCallers({ store }: Run, namespace: string, orNone = false): Promise<Selection> {
  const named: TargetRef[] = [];
  const all: KubeObject[] = [];
  const callers: KubeObject[] = [];
  for (const kind of TARGET_KINDS) {
    for (const object of await store.list(kind, () => true)) {
      all.push(object);
      if (!entriesOf(object).some((entry) => entry.namespace === namespace)) continue;
      callers.push(object);
      named.push({ kind, name: object.metadata.name });
    }
  }
  const hosts = hostsCalledBy(callers);
  if (hosts.length === 1 || (orNone && all.length === 0)) return { named, crdGroups: [] };

  const remedy = 'Name the targets with --validating-name, --mutating-name, --apiservice-name or --crds';
  if (hosts.length > 1)
    throw new Failure('usage', `The manifests call more than one Service: ${hosts.join(', ')}.`, `${remedy}.`);
  const elsewhere = hostsCalledBy(all).join(', ');
  throw new Failure(
    'usage',
    `Nothing in the manifests calls a Service in the namespace ${namespace}; they call ${elsewhere || 'none at all'}.`,
    `${remedy}, or check --namespace.`,
  );
}
