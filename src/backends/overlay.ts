import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import type { Store, WriteOptions } from '../kube/store.ts';

export interface Overlay extends Store {
  /** By name, those that were deleted too. */
  written: ReadonlyMap<string, KubeObject>;
  deleted: ReadonlySet<string>;
}

/** Keeps writes in memory and shows them to later reads. Over the API server, that makes any run a dry run. */
export function overlay(source: Pick<Store, 'get' | 'list'>): Overlay {
  const written = new Map<string, KubeObject>();
  const deleted = new Set<string>();
  const keep = async (object: KubeObject, options?: WriteOptions): Promise<KubeObject> => {
    if (options?.trial) return object;
    written.set(nameOf(refOf(object)), object);
    deleted.delete(nameOf(refOf(object)));
    return object;
  };
  return {
    written,
    deleted,
    get: async (ref) => (deleted.has(nameOf(ref)) ? undefined : (written.get(nameOf(ref)) ?? source.get(ref))),
    async *list(kind, options) {
      for await (const object of source.list(kind, options)) {
        const name = nameOf(refOf(object));
        if (!deleted.has(name)) yield written.get(name) ?? object;
      }
    },
    create: keep,
    update: (_before, after, options) => keep(after, options),
    async delete(object) {
      written.set(nameOf(refOf(object)), object);
      deleted.add(nameOf(refOf(object)));
    },
  };
}
