// Saves `ensure --interval` from downloading the same CRDs in every pass. A CRD can be a megabyte in size, but a request
// for only its metadata shows whether the cached copy is still current.

import { displayName, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import { type ListOptions, listAll, type Store } from '../kube/store.ts';

const CRD = 'CustomResourceDefinition';
const METADATA_ONLY = { metadataOnly: true };

export class CrdCache {
  readonly #byName = new Map<string, KubeObject>();
  /** Each cache must always be listed with the same filter. */
  #list: { version: string; crds: KubeObject[] } | undefined;

  /** `mayBeListed` says, from its name alone, whether a CRD could pass the filter of the list. */
  constructor(private readonly mayBeListed: (crd: ObjectRef) => boolean) {}

  /** Returns a store that reads CRDs through this cache. It needs no permission that `store` would not need. */
  wrap(store: Store): Store {
    return {
      ...store,
      get: (ref, options) => (ref.kind === CRD ? this.#get(store, ref) : store.get(ref, options)),
      list: (kind, options) => (kind === CRD ? this.#listCrds(store, options) : store.list(kind, options)),
    };
  }

  async #get(store: Store, ref: ObjectRef): Promise<KubeObject | undefined> {
    const cached = this.#byName.get(displayName(ref));
    if (cached) {
      const current = await store.get(ref, METADATA_ONLY);
      if (current && versionOf(current) === versionOf(cached)) return cached;
    }
    const crd = await store.get(ref);
    if (crd) this.#byName.set(displayName(ref), crd);
    else this.#byName.delete(displayName(ref));
    return crd;
  }

  /** RBAC may grant list without get, so a change to one CRD that may be listed makes this list all of them again. */
  async *#listCrds(store: Store, options: ListOptions | undefined): AsyncIterable<KubeObject> {
    let version = '';
    const metadataOptions = { ...METADATA_ONLY, optional: options?.optional };
    for await (const crd of store.list(CRD, metadataOptions))
      if (this.mayBeListed(refOf(crd))) version += `${versionOf(crd)},`;
    if (this.#list?.version !== version) {
      // The outdated copies are released first, so that they do not double the memory in use.
      this.#list = undefined;
      this.#list = { version, crds: await listAll(store, [CRD], options) };
    }
    yield* this.#list.crds;
  }
}

function versionOf({ metadata: { uid, resourceVersion } }: KubeObject): string {
  return `${uid}/${resourceVersion}`;
}
