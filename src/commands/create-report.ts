// What `create` says of each outcome, and which outcomes fail the run.
import { Failure } from '../common/failure.ts';
import type { Run } from '../rotation/run.ts';
import { type Policy, whyDue, whyNoCa, whyUnusable } from '../secret/checks.ts';
import { withMetadata } from '../secret/edit.ts';
import type { Plan } from '../secret/plan.ts';
import { outdatedKeys, type SecretState } from '../secret/state.ts';
import type { CreateOptions } from './create.ts';
import { describe, kubectlDelete, notOurs, quoted } from './voice.ts';

export function reportCreated({ log, offline }: Run, state: SecretState): void {
  log.changed(state.name, 'create', `${state.name} with a new CA and certificate.`, describe(state));
  if (offline) warnOfNewCa(log, state);
}

function warnOfNewCa(log: Run['log'], { name }: SecretState): void {
  log.warn(
    `The manifests held no certificate in ${name}, so this run made a new CA, as every such run will. That suits a first install. For an upgrade, pass the live Secret with a second -f.`,
  );
}

export function reportKept({ log }: Run, state: SecretState): void {
  if (state.staged)
    log.unchanged(state.name, `${state.name} already has a staged certificate.`, describe(state, state.staged));
  else log.unchanged(state.name, `${state.name} is already right.`, describe(state));
}

export function reportWritten({ log, offline }: Run, before: SecretState, plan: Plan, after: SecretState): void {
  const { name } = after;
  if (plan.step === 'stage') {
    const what = `a new certificate in ${name}, because ${plan.reason.text}.`;
    log.changed(name, 'stage', what, { ...describe(after, after.staged), reason: plan.reason.code });
  } else if (plan.step === 'replace' && before.origin === 'placeholder') {
    log.changed(name, 'update', `the placeholder ${name} with a new CA and certificate.`, describe(after));
    if (offline) warnOfNewCa(log, after);
  } else if (plan.step === 'replace') {
    const what = `the certificate in ${name}, because ${plan.reason.text}.`;
    log.changed(name, 'replace', what, { ...describe(after), reason: plan.reason.code });
  } else if (plan.step === 'discard') {
    log.changed(name, 'discard', `the staged certificate in ${name}, because ${plan.reason.text}.`, {
      reason: plan.reason.code,
    });
  } else if (plan.step === 'promote') {
    log.changed(name, 'promote', `the staged certificate in ${name}, as --immediate asks.`, describe(after));
  } else {
    const copies = outdatedKeys(before, before.layout);
    const what = copies.length > 0 ? `a copy under ${quoted(copies)}` : 'its labels and annotations';
    log.changed(
      name,
      'update',
      `${name}: ${before.origin === 'foreign' ? 'adopted' : what}, same certificate.`,
      describe(after),
    );
  }
}

export function reportOtherType({ log }: Run, { name, type }: SecretState, wanted: string): void {
  const remedy = 'Pods can mount it as it is. To change the type, delete the Secret and run this again.';
  log.warn(`${name} has the type ${type}, not ${wanted}, and Kubernetes cannot update a type. ${remedy}`);
}

/** Why pods cannot work with the Secret unless it is written. */
export function stopsPods(state: SecretState, plan: Plan, { asked }: CreateOptions): string | undefined {
  if (plan.step === 'replace' && !plan.works) return `is not usable, because ${plan.reason.text}`;
  const missing = outdatedKeys(state, asked);
  return missing.length > 0 ? `lacks ${quoted(missing)}, which the flags ask for and pods may mount` : undefined;
}

/** A Secret that still works never fails the run. */
export function reportRefused(
  { log }: Run,
  state: SecretState,
  plan: Plan,
  options: CreateOptions,
  refusal: Failure,
): void {
  const deletion = `"${kubectlDelete(options.ref)}" and run this again; calls then fail until the pods load the new certificate.`;
  const remedy = refusal.remedy ? `${refusal.remedy} Or run ${deletion}` : `Run ${deletion}`;
  const fault = stopsPods(state, plan, options);
  if (fault)
    throw new Failure(refusal.code, `${state.name} ${fault}, and it cannot be mended. ${refusal.problem}`, remedy);

  let need = 'is to get the labels, annotations or key names that the flags ask for';
  if (plan.step === 'stage' || plan.step === 'replace') need = `is due for renewal, because ${plan.reason.text}`;
  if (plan.step === 'discard' || plan.step === 'promote') need = `has a staged certificate to ${plan.step}`;
  log.warn(`${state.name} ${need}, but it stays as it is. ${refusal.problem} ${remedy}`);
}

export function reportForeign({ log, clock }: Run, state: SecretState, options: CreateOptions, policy: Policy): void {
  const { name, live, bundle, secret } = state;
  const noCa = whyNoCa(bundle);
  if (noCa)
    throw new Failure(
      'input',
      `${name} has no CA: ${noCa.text}.`,
      `If it is under another key, give --ca-name. ${notOurs(state)}`,
    );

  const unusable = whyUnusable(live, bundle, clock.now());
  const due = unusable ? undefined : whyDue(live, bundle, policy, clock.now());
  const missing = outdatedKeys(state, options.asked);
  const faults = [
    unusable && `is not usable, because ${unusable.text}`,
    due && `is due for renewal, because ${due.text}`,
    missing.length > 0 && `lacks ${quoted(missing)}, which the flags ask for`,
    withMetadata(secret, options.metadata) !== secret && 'lacks labels or annotations that the flags ask for',
  ].filter(Boolean);
  if (faults.length > 0) log.warn(`${name} ${faults.join(', and ')}. ${notOurs(state)}`);
  else log.unchanged(name, `${name} is already right. It is not ours, so its maker renews it.`, describe(state));
}
