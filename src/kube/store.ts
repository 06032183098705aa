// The interface through which commands read and write objects, whether those are in a cluster or in manifests.

import type { Kind } from './kinds.ts';
import type { KubeObject, ObjectRef } from './objects.ts';

export interface RequestOptions {
  /** True if the run can continue without this request. A denial is then not retried while RBAC propagates. */
  optional?: boolean;
}

export interface ReadOptions {
  /** An optimisation hint that only the metadata of the objects is needed. The store may ignore it. */
  metadataOnly?: boolean;
}

export interface ListOptions extends RequestOptions, ReadOptions {
  namespace?: string;
  /** Only objects that pass this filter are listed. A store of manifests may use it to avoid parsing the others. */
  filter?: (object: KubeObject) => boolean;
  /** An optimisation hint: no object passes `filter` unless its name passes this test. */
  nameFilter?: ((name: string) => boolean) | undefined;
  /** An optimisation hint: the store may skip manifests whose text does not match, without parsing them. */
  textPattern?: RegExp;
  /** An optimisation hint that reduces the data transferred. The store may ignore it. */
  fieldSelector?: string | undefined;
}

export interface WriteOptions extends RequestOptions {
  /** If true, the write is only validated and is not persisted. */
  serverDryRun?: boolean;
  /** If true, the write uses the verb `patch` instead of `update`. */
  jsonPatch?: boolean;
}

/** A collection of Kubernetes objects. A write fails with a conflict if the object has changed since it was read. */
export interface Store {
  get(ref: ObjectRef, options?: ReadOptions & RequestOptions): Promise<KubeObject | undefined>;
  list(kind: Kind, options?: ListOptions): AsyncIterable<KubeObject>;
  create(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  update(before: KubeObject, after: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  delete(object: KubeObject, options?: WriteOptions): Promise<void>;
}

export async function listAll(store: Store, kinds: readonly Kind[], options?: ListOptions): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  for (const kind of kinds) for await (const object of store.list(kind, options)) objects.push(object);
  return objects;
}
