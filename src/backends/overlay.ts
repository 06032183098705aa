import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import type { Store, WriteOptions } from '../kube/store.ts';

export type Source = Pick<Store, 'get' | 'list'>;

export interface Overlay extends Store {
  /** By name. Undefined for an object that was deleted. */
  written: ReadonlyMap<string, KubeObject | undefined>;
}

/** Keeps writes in memory and shows them to later reads. Over the API server, that makes any run a dry run. */
export function overlay(source: Source): Overlay {
  const written = new Map<string, KubeObject | undefined>();
  const keep = async (object: KubeObject, options?: WriteOptions): Promise<KubeObject> => {
    if (!options?.trial) written.set(nameOf(refOf(object)), object);
    return object;
  };
  return {
    written,
    get: async (ref) => (written.has(nameOf(ref)) ? written.get(nameOf(ref)) : source.get(ref)),
    async *list(kind, options) {
      for await (const object of source.list(kind, options)) yield written.get(nameOf(refOf(object))) ?? object;
    },
    create: keep,
    update: (_before, after, options) => keep(after, options),
    delete: async (object) => {
      written.set(nameOf(refOf(object)), undefined);
    },
  };
}
