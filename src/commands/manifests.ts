import type { Backend, Context, Result } from '../backends/backend.ts';
import { openBackend } from '../backends/backend.ts';
import type { Manifests } from '../backends/files/manifest-store.ts';
import { toYaml } from '../backends/files/yaml/write.ts';
import type { Refusal } from '../certmanager/certificate.ts';
import type { SecretStandIn } from '../certmanager/replace.ts';
import { failIfRefused, replaceCertificates } from '../certmanager/replace.ts';
import type { StandIn } from '../certmanager/stand-ins.ts';
import { groupBy } from '../common/collections.ts';
import type { Change } from '../common/json.ts';
import { objectAt, withValues } from '../common/json.ts';
import type { Manifest } from '../kube/objects.ts';
import { nameOf, refOf } from '../kube/objects.ts';
import { isFilled, valuesOf } from '../kube/secret-data.ts';
import type { Store } from '../kube/store.ts';
import { listAll } from '../kube/store.ts';
import { readsCertificates, secretOf } from '../options/options.ts';
import { checkWindow } from '../options/window.js';
import { certgenObjects } from '../render/manifests.ts';
import { TLS_NAMES } from '../secret/layout.ts';
import { gatekeepersOf } from '../targets/pod-admission.ts';

export async function manifests(context: Context): Promise<Result> {
  if (!readsCertificates(context.options)) {
    checkWindow(context.options, context.log);
    return { output: [certgenObjects(context.options).map(toYaml).join('---\n')] };
  }

  const backend = await openBackend(context);
  const stream = backend.manifests as Manifests;
  const refusals: Refusal[] = [];
  for (const standIn of await replaceCertificates(backend)) {
    await removeBundles(stream.store, standIn);
    // A finished Job does not run again, so an entry that is new needs a new Job.
    const revision = standIn.callers.map(({ ref, entry }) => [ref, entry.name, entry.host]);
    const objects = certgenObjects(standIn.options, revision);
    stream.add(objects);
    await warnOfGatekeepers(backend, standIn, objects);
    refusals.push(...(await removePlaceholder(stream.store, standIn)));
  }
  failIfRefused(backend.log, refusals);
  // Also with --dry-run, which is passed on to the Jobs.
  return { output: await stream.print() };
}

/** The manifests are to have no field that the Job writes. */
async function removeBundles(store: Store, { callers }: StandIn): Promise<void> {
  for (const same of groupBy(callers, ({ ref }) => nameOf(ref)).values()) {
    const target = await store.get(same[0].ref);
    const written = same.flatMap(({ entry }) =>
      ['caBundle', 'insecureSkipTLSVerify'].map((field): Change => [[...entry.path, field], undefined]),
    );
    if (target) await store.update(target, withValues(target, written));
  }
}

async function removePlaceholder(store: Store, { certificate, options }: SecretStandIn): Promise<Refusal[]> {
  const secret = await store.get(secretOf(options));
  const values = secret ? valuesOf(secret) : new Map<string, string>();
  if (!secret || !Object.values(TLS_NAMES).some((name) => values.has(name))) return [];
  if ([...values.keys()].some((name) => isFilled(values, name))) {
    const reason = 'its Secret is in the manifests too, with values in it, and each deploy would put those back';
    return [{ object: certificate.name, reason, remedy: 'Take that Secret out.' }];
  }
  await store.delete(secret);
  return [];
}

async function warnOfGatekeepers(
  { store, log }: Backend,
  { certificate }: StandIn,
  objects: Manifest[],
): Promise<void> {
  const { namespace } = certificate.ref;
  const declared = objectAt(await store.get({ kind: 'Namespace', name: namespace }), 'metadata', 'labels');
  const namespaceLabels = { ...declared, 'kubernetes.io/metadata.name': namespace };
  const job = objects.find(({ kind }) => kind === 'Job');
  const podLabels = objectAt(job, 'spec', 'template', 'metadata', 'labels');
  for (const target of await listAll(store, ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'])) {
    for (const entry of gatekeepersOf(target, podLabels, namespaceLabels)) {
      log.warn(
        `${nameOf(refOf(target))} (${entry.name}) fails closed and judges the pods of the namespace ${namespace}, so it may refuse the Job that makes its own certificate. Exempt that namespace, or the label app.kubernetes.io/name=webhook-certgen, or use "ensure -f", which needs no pod.`,
      );
    }
  }
}
