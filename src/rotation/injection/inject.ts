// Updates each target whose bundles differ from the plan.

import { mapConcurrently } from '../../common/collections.ts';
import { catchFailure, Failure } from '../../common/failure.ts';
import { pluralize } from '../../common/text.ts';
import { TARGETS } from '../../kube/kinds.ts';
import { displayName, type KubeObject } from '../../kube/objects.ts';
import { uniqueCertificates } from '../../pki/bundle.ts';
import { bundleTrusts } from '../../pki/trust.ts';
import type { SecretState } from '../../secret/state.ts';
import { entriesOf, hasTlsEntries } from '../../targets/entries.ts';
import { type EntryUpdate, MAX_OTHER_CAS, withCaBundles } from '../../targets/merge.ts';
import { otherInjectorMessage } from '../../targets/other-injectors.ts';
import { type Target, withStoredObject } from '../../targets/selection.ts';
import type { SelectedTargets } from '../selection/index.ts';
import {
  failed,
  type Notice,
  PER_OBJECT_FAILURE_CODES,
  type StepContext,
  type StepResult,
  unchanged,
  warning,
  writeWarning,
} from '../step/index.ts';
import { type BundleMemory, bundleKey, type InjectionMemory } from './memory.ts';
import { type Injection, type InjectionRequest, planTargetUpdate, prepareInjection } from './plan.ts';

/** A target after the injection. */
export interface InjectedTarget extends Target {
  updates: EntryUpdate[];
}

interface Injected extends StepResult<{ bundles: BundleMemory }> {
  selected: SelectedTargets<InjectedTarget>;
  memory: { bundles: BundleMemory };
}

/** A target that fails does not stop the others. It gets a problem, and moves to the `failed` targets. */
export function injectCaBundles(
  context: StepContext,
  selected: SelectedTargets,
  request: InjectionRequest,
  remembered: InjectionMemory,
): Promise<Injected> {
  return applyInjection(context, selected, prepareInjection(context, request, remembered));
}

export async function applyInjection(
  context: StepContext,
  selected: SelectedTargets,
  injection: Injection,
): Promise<Injected> {
  const outcomes = await mapConcurrently(context.log, 'Patching targets', selected.targets, async (target) => ({
    target,
    result: await catchFailure(injectCaBundle(context, injection, target), ...PER_OBJECT_FAILURE_CODES),
  }));

  const targets: InjectedTarget[] = [];
  const failedTargets = [...selected.failed];
  const notices: Notice[] = [];
  const bundles = new Map(injection.remembered.bundles);
  for (const { target, result } of outcomes) {
    const { ref } = target;
    notices.push(...warnAboutOtherInjector(target));
    if (result instanceof Failure) {
      failedTargets.push({ ref, failure: result, target });
      notices.push(failed(result, 'pass-failed', displayName(ref)));
      continue;
    }
    targets.push(result.target);
    notices.push(...result.notices);
    for (const { entry, pem, owners } of result.target.updates)
      bundles.set(bundleKey(ref, entry), { bundle: pem, owners });
  }
  return { selected: { ...selected, targets, failed: failedTargets }, notices, memory: { bundles } };
}

async function injectCaBundle(
  context: StepContext,
  injection: Injection,
  target: Target,
): Promise<{ target: InjectedTarget; notices: Notice[] }> {
  const { options, store } = context;
  const { ref, object, desired } = target;
  const { updates, revokedCaIds } = planTargetUpdate(injection, target);
  const updated = withCaBundles(desired, updates, options.patchFailurePolicy, revokedCaIds);
  if (updated === object)
    return { target: { ...target, updates }, notices: [describeUnchanged(injection.secret, target)] };

  checkNotWrongCa(injection, target);
  const stored = await store.update(object, updated, { jsonPatch: options.patchMode === 'patch' });
  checkStoredAsSent(stored, updated, displayName(ref));
  const notices = reportPatch(context, injection.secret, displayName(ref), updates);
  // Only the metadata is taken from the response, so that a large CRD is not held in memory twice.
  return { target: { ...withStoredObject(target, { ...updated, metadata: stored.metadata }), updates }, notices };
}

function warnAboutOtherInjector({ ref, otherInjector }: Target): Notice[] {
  if (!otherInjector) return [];
  const remedy = `Remove the annotation, or stop selecting this target so that only ${otherInjector.injector} manages it.`;
  return [writeWarning(`${otherInjectorMessage(ref, otherInjector)} ${remedy}`)];
}

/** Throws instead of breaking a target that works, when the Secret's CA did not sign the Secret's certificate. */
function checkNotWrongCa({ secret, trustsItself, now, casOf }: Injection, { ref, entries }: Target): void {
  if (trustsItself || !entries.some((entry) => bundleTrusts(casOf(entry), secret.live.chain, now))) return;
  const problem = `${secret.name} has the wrong CA in "${secret.bundle.keyName}". The Secret's certificate cannot be verified with that CA. ${displayName(ref)} already trusts the certificate, so it was not patched.`;
  const remedy = 'Put the correct CA into the Secret, or set --ca-name to the key that contains it.';
  throw new Failure('rejected', problem, remedy);
}

/** A mutating admission policy can change the bundles, or the annotation that records whose CAs they hold. */
function checkStoredAsSent(stored: KubeObject, sent: KubeObject, name: string): void {
  const bundlesOf = (target: KubeObject): string =>
    JSON.stringify(entriesOf(target).map(({ bundle, owners }) => [bundle, owners]));
  if (bundlesOf(stored) === bundlesOf(sent)) return;
  const problem = `The API server did not store ${name} as it was sent. Its caBundle or its webhook-certgen/shared annotation was changed.`;
  const remedy = 'Find the mutating webhook or admission policy that changes it, and exempt this object.';
  throw new Failure('rejected', problem, remedy);
}

function describeUnchanged(state: SecretState, { ref, object, entries }: Target): Notice {
  const name = displayName(ref);
  if (entries.length > 0) return unchanged(name, `${name} already has the CA bundle of ${state.name}.`);
  const reason = hasTlsEntries(object) ? 'calls none of the Services in --service' : TARGETS[ref.kind].noEntriesReason;
  return warning(`${name} ${reason}, so it was not patched.`);
}

/** Logs the write, and returns the warnings about its effects. */
function reportPatch(
  { options, log }: Pick<StepContext, 'options' | 'log'>,
  state: SecretState,
  name: string,
  updates: EntryUpdate[],
): Notice[] {
  const policies = updates.flatMap(({ entry }) => entry.failurePolicy ?? []);
  const removed = uniqueCertificates(updates.flatMap((update) => update.removed)).length;
  const evicted = uniqueCertificates(updates.flatMap((update) => update.evicted)).length;
  const removal = removed > 0 ? ` This removes ${pluralize(removed, 'CA')} from its caBundle.` : '';
  log.changed(name, 'patch', `${name} with the CA bundle of ${state.name}.${removal}`, {
    entries: updates.map(({ entry }) => entry.name),
    failurePolicy: policies.length > 0 ? options.patchFailurePolicy : undefined,
  });

  const warnings: string[] = [];
  if (evicted > 0)
    warnings.push(
      `${name} can keep at most ${MAX_OTHER_CAS} CAs that are not in ${state.name}, so the patch removes the oldest ${evicted === 1 ? 'CA' : `${evicted} CAs`}. Restart any server that still uses a certificate from a removed CA.`,
    );
  if (options.patchFailurePolicy === 'Ignore' && policies.includes('Fail'))
    warnings.push(
      `The failurePolicy of ${name} changes from Fail to Ignore, so requests are admitted unchecked while the webhook is down. To keep Fail, remove --patch-failure-policy=Ignore. Unlike kube-webhook-certgen, webhook-certgen applies the value Ignore.`,
    );
  return warnings.map(writeWarning);
}
