// Saves the commands with --interval from downloading the same CRDs again and again. A CRD can be a megabyte in size, so the
// cache keeps only the fields that make up its entry, and a request for metadata shows whether those are still current.

import { Failure } from '../common/failure.ts';
import { type FieldChange, fieldAt, listAt, objectAt, withValues } from '../common/json.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import { type ListOptions, listAll, type Store, type WriteOptions } from '../kube/store.ts';

const CRD = 'CustomResourceDefinition';
const METADATA_ONLY = { metadataOnly: true };
const ANNOTATIONS = ['metadata', 'annotations'];
const CONVERSION = ['spec', 'conversion'];
/** This annotation holds a second copy of the CRD. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export class CrdCache {
  readonly #summaries = new Map<string, KubeObject>();
  /** The CRDs that have been read with `get`. RBAC may grant only `list` on the others. */
  readonly #readableByName = new Set<string>();

  /** Returns a store whose CRDs are summaries from this cache. It needs no permission that `store` would not need. */
  wrap<S extends Store>(store: S): S {
    const cached: Pick<Store, 'get' | 'list' | 'update'> = {
      get: (ref, options) => (ref.kind === CRD ? this.#get(store, ref) : store.get(ref, options)),
      list: (kind, options) => (kind === CRD ? this.#list(store, options) : store.list(kind, options)),
      update: (before, ...rest) =>
        before.kind === CRD ? this.#update(store, before, ...rest) : store.update(before, ...rest),
    };
    return { ...store, ...cached };
  }

  #remember(crd: KubeObject): KubeObject {
    const summary = summarize(crd);
    this.#summaries.set(crd.metadata.name, summary);
    return summary;
  }

  #isCurrent(crd: KubeObject | undefined): boolean {
    const summary = crd && this.#summaries.get(crd.metadata.name);
    return crd !== undefined && summary !== undefined && versionOf(summary) === versionOf(crd);
  }

  async #get(store: Store, ref: ObjectRef): Promise<KubeObject | undefined> {
    const summary = this.#summaries.get(ref.name);
    const isCurrent = summary !== undefined && this.#isCurrent(await store.get(ref, METADATA_ONLY));
    const crd = isCurrent ? summary : await store.get(ref);
    if (!crd) return undefined;
    this.#readableByName.add(ref.name);
    return isCurrent ? summary : this.#remember(crd);
  }

  async *#list(store: Store, options: ListOptions = {}): AsyncIterable<KubeObject> {
    const { optional, nameFilter = () => true, filter = () => true } = options;
    const existing = new Set<string>();
    const outdated = new Set<string>();
    for await (const crd of store.list(CRD, { ...METADATA_ONLY, optional })) {
      const { name } = crd.metadata;
      existing.add(name);
      if (nameFilter(name) && !this.#isCurrent(crd)) outdated.add(name);
    }
    for (const name of this.#summaries.keys()) if (!existing.has(name)) this.#summaries.delete(name);

    // One list of all CRDs takes fewer requests, but is wasteful unless most of them are needed.
    const selectors = outdated.size > existing.size / 2 ? [undefined] : [...outdated].map(selectorFor);
    for (const name of outdated) this.#summaries.delete(name);
    for (const fieldSelector of selectors)
      for await (const crd of store.list(CRD, { fieldSelector, optional })) this.#remember(crd);

    for (const name of existing) {
      const summary = nameFilter(name) && this.#summaries.get(name);
      if (summary && filter(summary)) yield summary;
    }
  }

  /** Applies the changes between two summaries to the whole CRD. */
  async #update(store: Store, before: KubeObject, after: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    const { name } = before.metadata;
    const whole = this.#readableByName.has(name)
      ? await store.get(refOf(before))
      : (await listAll(store, [CRD], { fieldSelector: selectorFor(name) }))[0];
    if (!whole || versionOf(whole) !== versionOf(before))
      throw new Failure('conflict', `Another client modified ${displayName(refOf(before))} at the same time.`);
    const annotationKeys = [before, after].flatMap((crd) => Object.keys(objectAt(crd, ...ANNOTATIONS)));
    const paths = [CONVERSION, ...annotationKeys.map((key) => [...ANNOTATIONS, key])];
    const changes = paths.map((path): FieldChange => [path, fieldAt(after, ...path)]);
    return this.#remember(await store.update(whole, withValues(whole, changes), options));
  }
}

function selectorFor(name: string): string {
  return `metadata.name=${name}`;
}

function versionOf({ metadata: { uid, resourceVersion } }: KubeObject): string {
  return `${uid}/${resourceVersion}`;
}

/** Returns the CRD without its schemas, and with only those field managers that have written its caBundle. */
function summarize(crd: KubeObject): KubeObject {
  const versions = listAt(crd, 'spec', 'versions').map((version) => ({ ...objectAt(version), schema: undefined }));
  const managers = listAt(crd, 'metadata', 'managedFields').filter((entry) =>
    fieldAt(entry, 'fieldsV1', 'f:spec', 'f:conversion', 'f:webhook'),
  );
  return withValues(crd, [
    [['spec', 'versions'], versions],
    [['metadata', 'managedFields'], managers],
    [[...ANNOTATIONS, LAST_APPLIED], undefined],
  ]);
}
