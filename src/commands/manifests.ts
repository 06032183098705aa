// Puts a Job in the place of a Certificate, and takes out of the manifests all that the Job writes.
import type { Manifests } from '../backends/files/manifest-store.ts';
import type { Refusal } from '../certmanager/refusal.ts';
import type { StandIn } from '../certmanager/stand-ins.ts';
import { groupBy } from '../common/group.ts';
import { type Change, objectAt, withValues } from '../common/json.ts';
import { nameOf, refOf } from '../kube/objects.ts';
import { isFilled, valuesOf } from '../kube/secret-data.ts';
import { listAll, type Store } from '../kube/store.ts';
import { certgenObjects, type ManifestsOptions, podLabelsOf } from '../render/manifests.ts';
import type { Reporter } from '../rotation/run.ts';
import { TLS_NAMES } from '../secret/layout.ts';
import { gatekeepersOf } from '../targets/pod-admission.ts';

export async function addJob(
  { report }: Reporter,
  manifests: Manifests,
  { certificate, callers }: StandIn,
  options: ManifestsOptions,
): Promise<Refusal[]> {
  const { store } = manifests;
  const { namespace } = options;
  for (const same of groupBy(callers, ({ ref }) => nameOf(ref)).values()) {
    const target = await store.get(same[0].ref);
    const written = same.flatMap(({ entry }) =>
      ['caBundle', 'insecureSkipTLSVerify'].map((field): Change => [[...entry.path, field], undefined]),
    );
    if (target) await store.update(target, withValues(target, written));
  }
  // A finished Job does not run again, so an entry that is new needs a new Job.
  const revision = callers.map(({ ref, entry }) => [ref, entry.name, entry.host]);
  const objects = certgenObjects({ ...options, revision });
  manifests.add(objects);

  const declared = objectAt(await store.get({ kind: 'Namespace', name: namespace }), 'metadata', 'labels');
  const namespaceLabels = { ...declared, 'kubernetes.io/metadata.name': namespace };
  for (const target of await listAll(store, ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'])) {
    for (const entry of gatekeepersOf(target, podLabelsOf(objects), namespaceLabels))
      report({ type: 'judges-job', ref: refOf(target), entry, namespace });
  }
  return (await removePlaceholder(store, options)) ? [] : [{ object: certificate.name, ...SECRET_IN_THE_WAY }];
}

const SECRET_IN_THE_WAY = {
  reason: 'its Secret is in the manifests too, with values in it, and each deploy would put those back',
  remedy: 'Take that Secret out.',
};

/** False if the manifests have the Secret, and it is more than blanks. */
async function removePlaceholder(store: Store, { namespace, secretName }: ManifestsOptions): Promise<boolean> {
  const secret = await store.get({ kind: 'Secret', name: secretName, namespace });
  const values = secret ? valuesOf(secret) : new Map<string, string>();
  if (!secret || !Object.values(TLS_NAMES).some((name) => values.has(name))) return true;
  if ([...values.keys()].some((name) => isFilled(values, name))) return false;
  await store.delete(secret);
  return true;
}
