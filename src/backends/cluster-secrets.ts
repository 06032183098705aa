// Implements --live, which combines the manifests with the cluster's Secrets. Nothing is written to the cluster.

import { type FieldChange, fieldAt, listAt, objectAt, withValues } from '../common/json.ts';
import type { Log } from '../common/log.ts';
import type { Kind } from '../kube/kinds.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import type { Options } from '../options/flags.ts';
import { withMetadata } from '../secret/edit.ts';
import { LAYOUT_ANNOTATION, layoutKeys, STAGED_KEYS } from '../secret/layout.ts';
import { LIVE_ANNOTATION } from '../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import { type ApiStore, FIELD_MANAGER } from './cluster/api-store.ts';
import { createOverlay } from './overlay.ts';

/**
 * Returns a store that reads Secrets from the cluster first, and everything else from the manifests. Writes to a Secret
 * stay in memory, because the cluster's object is not suitable as a manifest.
 */
export function withClusterSecrets(files: Store, cluster: ApiStore, log: Log): Store {
  const get = async (ref: ObjectRef): Promise<KubeObject | undefined> => {
    const secret = await cluster.get(ref);
    if (!secret)
      log.info(
        `The cluster at ${cluster.connection.address} has no ${displayName(ref)}. This is expected on a first install. Otherwise, check that --context selects the right cluster.`,
      );
    return secret ?? files.get(ref);
  };
  const secrets = createOverlay({ get, list: files.list });
  const storeOf = ({ kind }: { kind: Kind }): Store => (kind === 'Secret' ? secrets : files);
  return {
    get: (ref) => storeOf(ref).get(ref),
    list: files.list,
    create: (object, options) => storeOf(object).create(object, options),
    update: (before, after, options) => storeOf(after).update(before, after, options),
    delete: (object, options) => storeOf(object).delete(object, options),
  };
}

/** Writes the Secret that results from a run with --live into the manifests. */
export async function writeSecretToManifests(files: Store, state: SecretState, options: Options): Promise<void> {
  const { secret } = state;
  const declared = await files.get(refOf(secret));
  const existsInCluster = secret.metadata.uid !== undefined;
  if (existsInCluster && !mayModify(state)) {
    // The cluster's data is copied into the declared Secret. Applying the manifest's own values would overwrite those
    // in use, and omitting the Secret would get it pruned.
    const data = { ...objectAt(declared, 'data'), ...objectAt(secret, 'data') };
    if (declared) await files.update(declared, { ...toApplyConfiguration(state, declared), data });
    return;
  }
  const desired = existsInCluster ? withMetadata(toApplyConfiguration(state, declared), options) : secret;
  await (declared ? files.update(declared, desired) : files.create(desired));
}

/**
 * Returns the declared Secret, or a minimal one, with only the keys and annotations that this tool manages copied from
 * `secret`. Applying it takes over no field of another field manager, and it is the same on every run.
 */
function toApplyConfiguration(
  { secret, layout, staged, type }: SecretState,
  declared: KubeObject | undefined,
): KubeObject {
  const { name, namespace } = secret.metadata;
  const base = declared ?? { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type };
  const dataKeys = [...layoutKeys(layout), ...(staged ? Object.values(STAGED_KEYS) : [])];
  const paths = [
    ...dataKeys.map((key) => ['data', key]),
    ...[LAYOUT_ANNOTATION, LIVE_ANNOTATION].map((key) => ['metadata', 'annotations', key]),
  ];
  const changes = paths.map((path): FieldChange => [path, fieldAt(secret, ...path)]);
  // An apply removes only the fields that it applied itself. Staged keys that this tool wrote directly to the cluster
  // are therefore blanked instead of omitted.
  if (!staged && wasStagedOnCluster(secret))
    changes.push(...Object.values(STAGED_KEYS).map((key): FieldChange => [['data', key], '']));
  return withValues(base, changes);
}

function wasStagedOnCluster(secret: KubeObject): boolean {
  return listAt(secret, 'metadata', 'managedFields').some(
    (owner) =>
      fieldAt(owner, 'manager') === FIELD_MANAGER && fieldAt(owner, 'fieldsV1', 'f:data', `f:${STAGED_KEYS.cert}`),
  );
}
