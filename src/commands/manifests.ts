import { type Backend, type Context, openBackend, type Result } from '../backends/backend.ts';
import type { Manifests } from '../backends/files/manifest-store.ts';
import { toYaml } from '../backends/files/yaml/write.ts';
import type { Refusal } from '../certmanager/certificate.ts';
import { listIfReadable } from '../certmanager/gaps.ts';
import type { SecretStandIn } from '../certmanager/options.ts';
import { failIfRefused, replaceCertificates } from '../certmanager/replace.ts';
import type { StandIn } from '../certmanager/stand-ins.ts';
import { groupBy } from '../common/collections.ts';
import { type Change, objectAt, withValues } from '../common/json.ts';
import { type KubeObject, type Manifest, nameOf, refOf } from '../kube/objects.ts';
import { isFilled, valuesOf } from '../kube/secret-data.ts';
import type { Store } from '../kube/store.ts';
import { readsCertificates, secretOf } from '../options/options.ts';
import { checkWindow } from '../options/window.ts';
import { certgenObjects } from '../render/manifests.ts';
import { isDeletedAsHook, type Moment, momentOf } from '../render/moments.ts';
import { type Stages, stagedObjects } from '../render/stages.ts';
import { TLS_NAMES } from '../secret/layout.ts';
import { gatekeepersOf, judgesPods } from '../targets/pod-admission.ts';
import { distinctRefs } from '../targets/selection.ts';

export async function manifests(context: Context): Promise<Result> {
  if (!readsCertificates(context.options)) {
    checkWindow(context.options, context.log);
    return { output: [certgenObjects(context.options).map(toYaml).join('---\n')] };
  }

  const backend = await openBackend(context);
  const stream = backend.manifests as Manifests;
  const refusals: Refusal[] = [];
  const webhooks = await listIfReadable(backend, ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'], {
    where: judgesPods,
  });
  for (const standIn of await replaceCertificates(backend)) {
    await removeBundles(stream.store, standIn);
    const objects = stagedObjects(standIn.options, await stagesOf(backend, standIn, refusals));
    stream.add(objects);
    await warnOfGatekeepers(backend, webhooks, standIn, objects);
    refusals.push(...(await removePlaceholder(stream.store, standIn)));
  }
  failIfRefused(backend.log, refusals);
  // Also with --dry-run, which is passed on to the Jobs.
  return { output: await stream.print() };
}

/** An object that no Job can follow is refused under --rerun, which promises a run on every deploy. */
async function stagesOf(
  { store, options, log }: Backend,
  { certificate, callers }: StandIn,
  refusals: Refusal[],
): Promise<Stages> {
  const momentFor = (object: KubeObject): Moment => {
    const isFleeting = object !== certificate.object && isDeletedAsHook(object);
    const moment = isFleeting ? 'it is a hook that is deleted once it has been made' : momentOf(object);
    if (typeof moment !== 'string') return moment;
    const refusal = { object: nameOf(refOf(object)), reason: moment, remedy: 'Take its hook annotations out.' };
    if (options.rerun) refusals.push(refusal);
    else log.warn(`${refusal.object} may be left without its certificate or CA, because ${moment}. ${refusal.remedy}`);
    return { phase: 'Sync' };
  };
  const targets: Stages['targets'] = [];
  for (const ref of distinctRefs(callers.map(({ ref }) => ref)))
    targets.push({ ref, moment: momentFor((await store.get(ref)) as KubeObject) });
  // A finished Job does not run again, so an entry that is new needs a new Job.
  const revision = callers.map(({ ref, entry }) => [ref, entry.name, entry.host]);
  return { certificate: momentFor(certificate.object), targets, revision };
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
  webhooks: KubeObject[],
  { certificate }: StandIn,
  objects: Manifest[],
): Promise<void> {
  const { namespace } = certificate.ref;
  const declared = objectAt(await store.get({ kind: 'Namespace', name: namespace }), 'metadata', 'labels');
  const namespaceLabels = { ...declared, 'kubernetes.io/metadata.name': namespace };
  const job = objects.find(({ kind }) => kind === 'Job');
  const podLabels = objectAt(job, 'spec', 'template', 'metadata', 'labels');
  for (const target of webhooks) {
    for (const entry of gatekeepersOf(target, podLabels, namespaceLabels)) {
      log.warn(
        `${nameOf(refOf(target))} (${entry.name}) fails closed and judges the pods of the namespace ${namespace}, so it may refuse the Job that makes its own certificate. Exempt that namespace, or the label app.kubernetes.io/name=webhook-certgen, or use "ensure -f", which needs no pod.`,
      );
    }
  }
}
