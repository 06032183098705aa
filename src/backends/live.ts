// For --live: the manifests, with the Secrets that the cluster has. Nothing is written to the cluster.
import type { Kind } from '../kube/kinds.ts';
import type { Store } from '../kube/store.ts';
import { overlay } from './overlay.ts';

/** What is written to a Secret stays in memory, for the cluster's object is not what a manifest should say. */
export function withLiveSecrets(files: Store, cluster: Pick<Store, 'get'>): Store {
  const secrets = overlay({ get: async (ref) => (await cluster.get(ref)) ?? files.get(ref), list: files.list });
  const storeOf = ({ kind }: { kind: Kind }): Store => (kind === 'Secret' ? secrets : files);
  return {
    get: (ref) => storeOf(ref).get(ref),
    list: files.list,
    create: (object, options) => storeOf(object).create(object, options),
    update: (before, after, options) => storeOf(after).update(before, after, options),
    delete: (object, options) => storeOf(object).delete(object, options),
  };
}
