// For --live: the manifests, with the Secrets that the cluster has. Nothing is written to the cluster.

import { at, type Change, listAt, objectAt, withValues } from '../common/json.ts';
import type { Log } from '../common/log.ts';
import type { Kind } from '../kube/kinds.ts';
import { type KubeObject, nameOf, type Ref, refOf } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import type { Options } from '../options/flags.ts';
import { withMetadata } from '../secret/edit.ts';
import { keysOf, LAYOUT_ANNOTATION, STAGED } from '../secret/layout.ts';
import { LIVE_ANNOTATION } from '../secret/live-record.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import { type ApiStore, FIELD_MANAGER } from './cluster/api-store.ts';
import { overlay } from './overlay.ts';

/** What is written to a Secret stays in memory, for the cluster's object is not what a manifest should say. */
export function withClusterSecrets(files: Store, cluster: ApiStore, log: Log): Store {
  const get = async (ref: Ref): Promise<KubeObject | undefined> => {
    const secret = await cluster.get(ref);
    if (!secret)
      log.info(
        `The cluster at ${cluster.connection.address} has no ${nameOf(ref)}. Unless this is a first install, check --context.`,
      );
    return secret ?? files.get(ref);
  };
  const secrets = overlay({ get, list: files.list });
  const storeOf = ({ kind }: { kind: Kind }): Store => (kind === 'Secret' ? secrets : files);
  return {
    get: (ref) => storeOf(ref).get(ref),
    list: files.list,
    create: (object, options) => storeOf(object).create(object, options),
    update: (before, after, options) => storeOf(after).update(before, after, options),
    delete: (object, options) => storeOf(object).delete(object, options),
  };
}

/** Puts the Secret into the manifests, as a run with --live left it. */
export async function putInManifests(files: Store, state: SecretState, options: Options): Promise<void> {
  const { secret } = state;
  const declared = await files.get(refOf(secret));
  const onCluster = secret.metadata.uid !== undefined;
  if (onCluster && !isOurs(state)) {
    // The manifests' values would overwrite those in use, and a Secret that is left out would be pruned.
    const data = { ...objectAt(declared, 'data'), ...objectAt(secret, 'data') };
    if (declared) await files.update(declared, { ...asApplied(state, declared), data });
    return;
  }
  const wanted = onCluster ? withMetadata(asApplied(state, declared), options) : secret;
  await (declared ? files.update(declared, wanted) : files.create(wanted));
}

/** Only what is ours, so that an apply takes over no field of another's and says the same each time. */
function asApplied({ secret, layout, staged, type }: SecretState, declared: KubeObject | undefined): KubeObject {
  const { name, namespace } = secret.metadata;
  const base = declared ?? { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type };
  const paths = [
    ...[...keysOf(layout), ...(staged ? Object.values(STAGED) : [])].map((key) => ['data', key]),
    ...[LAYOUT_ANNOTATION, LIVE_ANNOTATION].map((key) => ['metadata', 'annotations', key]),
  ];
  const changes = paths.map((path): Change => [path, at(secret, ...path)]);
  // An apply removes only what it applied itself.
  if (!staged && wasStagedOnCluster(secret))
    changes.push(...Object.values(STAGED).map((key): Change => [['data', key], '']));
  return withValues(base, changes);
}

function wasStagedOnCluster(secret: KubeObject): boolean {
  return listAt(secret, 'metadata', 'managedFields').some(
    (owner) => at(owner, 'manager') === FIELD_MANAGER && at(owner, 'fieldsV1', 'f:data', `f:${STAGED.cert}`),
  );
}
