// The types for Kubernetes objects and references to them, and how messages name them.

import type { JsonObject } from '../common/json.ts';
import { isNamespaced, type Kind } from './kinds.ts';

export interface KubeObject extends JsonObject {
  kind: Kind;
  metadata: JsonObject & { name: string; namespace?: string };
}

/** An object that is only printed, so its kind need not be in the table of kinds. */
export interface Manifest {
  kind: string;
  metadata: { name?: string; namespace?: string };
  [field: string]: unknown;
}

export interface ObjectRef {
  kind: Kind;
  name: string;
  namespace?: string;
}

export function refOf({ kind, metadata: { name, namespace } }: KubeObject): ObjectRef {
  return { kind, name, namespace: isNamespaced(kind) ? namespace : undefined };
}

/** Returns the name of an object as messages show it. The name is unique, so it can also be used as a key. */
export function displayName({ kind, name, namespace }: ObjectRef): string {
  return namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

export function notFoundMessage(ref: ObjectRef, usesManifests: boolean): string {
  return `${displayName(ref)} ${usesManifests ? 'is not in the manifests' : 'does not exist'}.`;
}
