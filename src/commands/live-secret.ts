// Puts the Secret of a run with --live into the manifests.

import { FIELD_MANAGER } from '../backends/cluster/api-store.ts';
import { at, type Change, listAt, withValues } from '../common/json.ts';
import { type KubeObject, refOf } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import { type Metadata, withMetadata } from '../secret/edit.ts';
import { keysOf, LAYOUT_ANNOTATION, STAGED } from '../secret/layout.ts';
import { LIVE_ANNOTATION } from '../secret/live-record.ts';
import { isOurs, type SecretState } from '../secret/state.ts';

export async function putInManifests(files: Store, state: SecretState, metadata: Metadata): Promise<void> {
  const { secret } = state;
  const declared = await files.get(refOf(secret));
  const onCluster = secret.metadata.uid !== undefined;
  if (onCluster && !isOurs(state)) {
    // Even a blank one would overwrite what its owner wrote.
    if (declared) await files.delete(declared);
    return;
  }
  const wanted = onCluster ? withMetadata(asApplied(state, declared), metadata) : secret;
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
