import type { JsonObject } from '../common/json.ts';
import { isNamespaced, type Kind } from './kinds.ts';

export interface KubeObject extends JsonObject {
  kind: Kind;
  metadata: JsonObject & { name: string; namespace?: string };
}

/** An object of any kind, to be printed. */
export interface Manifest {
  kind: string;
  metadata: { name?: string; namespace?: string };
  [field: string]: unknown;
}

export interface Ref {
  kind: Kind;
  name: string;
  namespace?: string;
}

export function refOf({ kind, metadata: { name, namespace } }: KubeObject): Ref {
  return { kind, name, namespace: isNamespaced(kind) ? namespace : undefined };
}

/** How messages name an object. No two objects share it. */
export function nameOf({ kind, name, namespace }: Ref): string {
  return namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

export function absenceOf(ref: Ref, offline: boolean): string {
  return `${nameOf(ref)} ${offline ? 'is not in the manifests' : 'does not exist'}.`;
}
