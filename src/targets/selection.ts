import type { JsonObject } from '../common/json.ts';
import type { TargetKind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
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

export function hostsCalled(targets: readonly Target[]): string[] {
  return [...new Set(targets.flatMap(({ entries }) => entries.flatMap(({ host }) => host ?? [])))];
}
