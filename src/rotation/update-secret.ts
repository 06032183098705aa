// Updates an existing Secret, as far as RBAC and Kubernetes allow.

import { isDeepStrictEqual } from 'node:util';
import { Failure, isFailure } from '../common/failure.ts';
import { quoteList } from '../common/text.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { WriteOptions } from '../kube/store.ts';
import type { Options } from '../options/flags.ts';
import { requestedKeys, selectsTargets, suggestedCommand } from '../options/options.ts';
import * as edit from '../secret/edit.ts';
import type { SecretPlan } from '../secret/plan.ts';
import { outdatedKeys, type SecretState } from '../secret/state.ts';
import { recreateSecret } from './recreate-secret.ts';
import { catchRefusal, updateIfAllowed } from './refusal.ts';
import { logDetails, type Run } from './run.ts';

interface Update {
  state: SecretState;
  plan: SecretPlan;
  /** The Secret with the plan applied. */
  next: KubeObject;
}

export interface SecretUpdateResult {
  state: SecretState;
  /** True if there was nothing to write. */
  unchanged?: boolean;
}

export async function updateSecret(run: Run, update: Update): Promise<SecretUpdateResult> {
  const { state } = update;
  const { secretType = state.type } = run.options;
  if (changesImmutableData(update)) await updateMetadataOnly(run, state);
  if (secretType !== state.type) return updateWithNewType(run, update, secretType);
  if (!needsWrite(run.options, update)) return { state, unchanged: true };

  const broken = whyUpdateIsEssential(run.options, update);
  const stored = await tryUpdate(run, update, { optional: !broken }).catch((error: unknown) => {
    throw broken && error instanceof Failure && error.webhook ? blockedRepairFailure(run, state, error) : error;
  });
  return stored instanceof Failure ? reportRefusal(run, update, stored) : reportUpdate(run, update, stored);
}

/**
 * Kubernetes cannot change a Secret's type. If RBAC grants delete but not update, the chart expects the Secret to be
 * recreated. Otherwise the type stays.
 */
async function updateWithNewType(run: Run, update: Update, type: string): Promise<SecretUpdateResult> {
  const { state, plan } = update;
  const changed = needsWrite(run.options, update);
  const keepOldType = (result: KubeObject | Failure): SecretUpdateResult => {
    let outcome: SecretUpdateResult = { state, unchanged: true };
    if (changed)
      outcome = result instanceof Failure ? reportRefusal(run, update, result) : reportUpdate(run, update, result);
    run.deferredLog.warn(
      `${state.name} has the type ${state.type}, not ${type}. The type of a Secret is immutable, but pods can mount either type, so you can keep it. To change the type, delete the Secret and run the command again.`,
    );
    return outcome;
  };

  // A run with nothing to write sends only reads. The exception is `create`, whose chart may expect the Secret to be
  // recreated. A server-side dry run shows whether RBAC grants update.
  if (!changed && run.command !== 'create') return keepOldType(state.secret);
  const stored = await tryUpdate(run, update, { serverDryRun: !changed, optional: true });
  if (!isFailure(stored, 'denied')) return keepOldType(stored);

  // A run that may not update the Secret could never promote a certificate, so none is staged.
  const body = plan.step === 'stage' ? edit.withMetadata(edit.keepCertificates(state), run.options) : update.next;
  const recreated = await recreateSecret(
    run,
    state,
    edit.withSecretType(body, type),
    !whyUpdateIsEssential(run.options, update),
  );
  if (recreated instanceof Failure)
    return keepOldType(
      new Failure(
        'denied',
        `${stored.problem} The Secret cannot be recreated either. ${recreated.problem}`,
        stored.remedy,
      ),
    );

  run.log.changed(state.name, 'recreate', `${state.name} with the type ${type} and all of its keys.`);
  if (plan.step === 'stage') warnNotUpdated(run, state, plan, stored);
  else if (changed) return reportUpdate(run, update, recreated);
  return { state: run.secretReader.parseSecret(recreated) };
}

async function updateMetadataOnly(run: Run, state: SecretState): Promise<void> {
  const labelled = edit.withMetadata(state.secret, run.options);
  if (labelled === state.secret) return;
  const stored = await updateIfAllowed(run, state.secret, labelled);
  if (stored instanceof Failure) warnNotUpdated(run, state, { step: 'keep' }, stored);
  else
    run.log.changed(state.name, 'update', `the labels and annotations of ${state.name}. The certificate is unchanged.`);
}

async function tryUpdate(run: Run, update: Update, writeOptions: WriteOptions): Promise<KubeObject | Failure> {
  if (changesImmutableData(update)) return new Failure('rejected', 'The Secret is immutable.');
  const { state, next } = update;
  if (!whyUpdateIsEssential(run.options, update)) return updateIfAllowed(run, state.secret, next, writeOptions);
  return catchRefusal(run.store.update(state.secret, next, writeOptions));
}

/** The field `immutable` protects only a Secret's data, not its metadata. */
function changesImmutableData({ state: { secret }, next }: Update): boolean {
  return secret.immutable === true && !isDeepStrictEqual(next.data, secret.data);
}

function needsWrite(options: Options, { state: { origin, secret }, next }: Update): boolean {
  // Most charts do not grant update, so a Secret from kube-webhook-certgen is not written just to add our annotation.
  if (origin !== 'kube-webhook-certgen') return !isDeepStrictEqual(next, secret);
  return !isDeepStrictEqual(next.data, secret.data) || edit.withMetadata(secret, options) !== secret;
}

/** Returns the reason why pods cannot use the Secret unless it is updated. */
function whyUpdateIsEssential(options: Options, { state, plan }: Update): string | undefined {
  if (plan.step === 'replace' && !plan.liveIsUsable) return `is not usable, because ${plan.reason.text}`;
  const missing = outdatedKeys(state, requestedKeys(options));
  return missing.length > 0 ? `is missing ${quoteList(missing)}, which the flags request` : undefined;
}

function reportUpdate(
  { log, secretReader }: Run,
  { state: before, plan }: Update,
  stored: KubeObject,
): SecretUpdateResult {
  const state = secretReader.parseSecret(stored);
  const { name } = state;
  const details = logDetails(state, plan.step === 'stage' ? state.staged : state.live);
  if (plan.step === 'keep') {
    const copies = outdatedKeys(before, before.layout);
    let what = `the labels and annotations of ${name}.`;
    if (copies.length > 0) what = `${name} by copying its existing data to ${quoteList(copies)}.`;
    if (before.origin === 'foreign') what = `${name} to adopt it, so that webhook-certgen manages it.`;
    log.changed(name, 'update', `${what} The certificate is unchanged.`, details);
  } else if (plan.step === 'promote') {
    log.changed(name, 'promote', `the staged certificate in ${name}, because --immediate is set.`, details);
  } else if (plan.step === 'replace' && !secretReader.hasIssued(state.live, [])) {
    log.changed(name, 'update', `${name} by restoring the CA and certificate that it had before.`, details);
  } else if (before.origin === 'placeholder') {
    log.changed(name, 'update', `the placeholder ${name} with a new CA and certificate.`, details);
  } else {
    const { step, reason } = plan;
    const which = { stage: 'a new', replace: 'the', discard: 'the staged' }[step];
    const fields = { ...(step !== 'discard' && details), reason: reason.code };
    const because = step === 'stage' ? '. The live certificate is due for renewal, because' : ', because';
    log.changed(name, step, `${which} certificate in ${name}${because} ${reason.text}.`, fields);
  }
  return { state };
}

/** A refused update fails the run only if the Secret is unusable as it is. Otherwise it is a warning. */
function reportRefusal(run: Run, update: Update, refusal: Failure): SecretUpdateResult {
  const { state, plan } = update;
  const broken = whyUpdateIsEssential(run.options, update);
  if (broken)
    throw new Failure(
      refusal.code,
      `${state.name} ${broken}. This run cannot repair it. ${refusal.problem}`,
      remedyWithDeletion(state, refusal),
    );
  warnNotUpdated(run, state, plan, refusal);
  return { state };
}

function warnNotUpdated({ deferredLog, problems }: Run, state: SecretState, plan: SecretPlan, refusal: Failure): void {
  let problem = `The staged certificate in ${state.name} could not be ${plan.step === 'promote' ? 'promoted' : 'discarded'}.`;
  if (plan.step === 'stage' || plan.step === 'replace')
    problem = `${state.name} is due for renewal, because ${plan.reason.text}. The certificate could not be renewed.`;
  if (plan.step === 'keep')
    problem = `${state.name} could not be updated with the labels, annotations or key names that the flags request.`;
  if (plan.step === 'keep') deferredLog.warn(`${problem} ${refusal.message}`);
  else problems.warn('renewal-overdue', `${problem} ${refusal.problem}`, remedyWithDeletion(state, refusal));
}

function remedyWithDeletion({ secret: { metadata } }: SecretState, { remedy }: Failure): string {
  const deletion = `"kubectl delete secret ${metadata.name} --namespace ${metadata.namespace}", then run "create" and "patch". The targets keep the previous CA, so pods that have not reloaded yet still work.`;
  return remedy ? `${remedy} Alternatively, run ${deletion}` : `To replace the Secret, run ${deletion}`;
}

/** The admission webhook that blocks the update may be the very one that needs this Secret. */
function blockedRepairFailure({ cliOptions }: Run, { name }: SecretState, cause: Failure): Failure {
  // `create` has no target flags to pass on, so its user gets a description instead of a complete command.
  const step = (command: 'patch' | 'ensure', flag: string): string =>
    selectsTargets(cliOptions)
      ? `"${suggestedCommand(cliOptions, command, flag)}"`
      : `"${command}" with the Secret's target flags and ${flag}`;
  const failOpen = step('patch', '--patch-failure-policy=Ignore');
  const repair = step('ensure', '--patch-failure-policy=Fail');
  const remedy = `If that webhook uses this Secret, it blocks its own repair. To bypass the webhook temporarily, run ${failOpen}. Then run ${repair}, and restart the server if it does not reload its certificate.`;
  return new Failure(cause.code, `${name} cannot be repaired. ${cause.problem}`, remedy, { cause });
}
