import { Failure } from '../common/failure.ts';
import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import { parseCertificates } from '../pki/certificate.ts';
import { trusts } from '../pki/trust.ts';
import type { Run } from '../rotation/run.ts';
import { uncovered, whyUnusable } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { failClosed, withBundle } from '../targets/edit.ts';
import { entriesOf, isAdmission, whyIdle } from '../targets/entries.ts';
import type { PatchOptions } from './round.ts';
import { claimWarning } from './voice.ts';

/** A Secret, and whether its own bundle trusts its live certificate: that is checked once for all targets. */
export interface BundleSource {
  state: SecretState;
  trustsItself: boolean;
}

/** Gives one target the Secret's bundle. `wanted` is `before` with any conversion that the flags set. */
export async function publish(
  run: Run,
  options: PatchOptions,
  { state, trustsItself }: BundleSource,
  before: KubeObject,
  wanted: KubeObject,
): Promise<void> {
  const { log, store } = run;
  const name = nameOf(refOf(before));
  const after = withBundle(wanted, state.bundle.pem, options.failurePolicy);
  const entries = entriesOf(after).map((entry) => entry.name);
  const claim = claimWarning(before);
  if (claim) log.warn(`${claim} Remove the annotation, or leave this target to cert-manager.`);
  if (after === before) {
    if (entries.length > 0) log.unchanged(name, `${name} already has the CA bundle of ${state.name}.`);
    else log.warn(`${name} ${whyIdle(before)}, so it is left alone.`);
    return;
  }

  if (!trustsItself) checkTrustIsKept(state, before, run.clock.now());
  const stored = await store.update(before, after, { jsonPatch: options.jsonPatch });
  if (entriesOf(stored).some(({ bundle }) => bundle !== state.bundle.pem)) {
    throw new Failure(
      'rejected',
      `${name} was stored with another caBundle than the one sent.`,
      'Find the admission policy that changes it.',
    );
  }
  const failurePolicy = isAdmission(before) ? options.failurePolicy : undefined;
  log.changed(name, 'patch', `${name} with the CA bundle of ${state.name}.`, { entries, failurePolicy });
  if (failClosed(after).length < failClosed(before).length) {
    log.warn(
      `${name} goes from failurePolicy Fail to Ignore, so requests pass unchecked while the webhook is down. kube-webhook-certgen skipped this value; leave out --patch-failure-policy=Ignore to keep Fail.`,
    );
  }
}

/** A Secret whose own CA is wrong must not break a target that works. */
function checkTrustIsKept({ name, live, bundle }: SecretState, target: KubeObject, now: number): void {
  if (!entriesOf(target).some((entry) => trusts(parseCertificates(entry.bundle), live.chain, now))) return;
  throw new Failure(
    'rejected',
    `${nameOf(refOf(target))} trusts the certificate in ${name}, but the CA in "${bundle.keyName}" does not, so patching would break its calls.`,
    'Put the right CA into the Secret, or name its key with --ca-name.',
  );
}

export function warnOfUncoveredHosts({ log, clock }: Run, state: SecretState, targets: KubeObject[]): void {
  // A Secret with only a CA in it is a fair source for `patch`, and says nothing of hosts.
  if (state.live.chain.length === 0) return;
  const unusable =
    state.origin === 'foreign' && !state.live.key ? undefined : whyUnusable(state.live, state.bundle, clock.now());
  if (unusable)
    log.warn(`${state.name} is not usable, because ${unusable.text}, so calls will fail. "status" names the remedy.`);
  for (const target of targets) {
    for (const { name, host } of entriesOf(target)) {
      if (!host || uncovered(state.live, [host]).length === 0) continue;
      log.warn(
        `${nameOf(refOf(target))} (${name}) calls ${host}, which the certificate in ${state.name} does not cover, so its calls will fail. Renew it with that name in --host.`,
      );
    }
  }
}
