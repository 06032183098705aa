// Updates an existing Secret, as far as RBAC and Kubernetes allow.

import { isDeepStrictEqual } from 'node:util';
import { Failure, isFailure } from '../../common/failure.ts';
import { quoteList } from '../../common/text.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { WriteOptions } from '../../kube/store.ts';
import type { Options } from '../../options/flags.ts';
import { requestedKeys, selectsTargets, suggestedCommand } from '../../options/options.ts';
import * as edit from '../../secret/edit.ts';
import type { SecretPlan } from '../../secret/plan.ts';
import { outdatedKeys, type SecretState } from '../../secret/state.ts';
import {
  catchRejection,
  logDetails,
  type Notice,
  parseStoredSecret,
  problem,
  type SecretResult,
  type StepContext,
  unchanged,
  updateIfAllowed,
  warning,
  warningWithCause,
} from '../step/index.ts';
import { describeReplacedIssuer } from './adoption.ts';
import { recreateSecret } from './recreate-secret.ts';

interface Update {
  state: SecretState;
  plan: SecretPlan;
  /** The Secret with the plan applied. */
  next: KubeObject;
  /** True if `next` has the private key that the Secret had before it was emptied. */
  isRestored?: boolean;
}

export async function updateSecret(context: StepContext, update: Update): Promise<SecretResult> {
  const { state } = update;
  const { secretType = state.type } = context.options;
  const metadataNotices = changesImmutableData(update) ? await updateMetadataOnly(context, state) : [];
  const { secret, notices = [] } =
    secretType === state.type
      ? await updateInPlace(context, update)
      : await updateWithNewType(context, update, secretType);
  return { secret, notices: [...metadataNotices, ...notices] };
}

async function updateInPlace(context: StepContext, update: Update): Promise<SecretResult> {
  const { state } = update;
  if (!needsWrite(context.options, update)) return reportUnchanged(state);
  const broken = whyUpdateIsEssential(context.options, update);
  const stored = await tryUpdate(context, update, { optional: !broken }).catch((error: unknown) => {
    throw broken && error instanceof Failure && error.webhook ? blockedRepairFailure(context, state, error) : error;
  });
  return reportOutcome(context, update, stored);
}

/**
 * Kubernetes cannot change a Secret's type. If RBAC grants delete but not update, the chart expects the Secret to be
 * recreated. Otherwise the type stays.
 */
async function updateWithNewType(context: StepContext, update: Update, type: string): Promise<SecretResult> {
  const { options, command, log } = context;
  const { state, plan } = update;
  const changed = needsWrite(options, update);
  const keepOldType = (result: KubeObject | Failure): SecretResult => {
    const { secret, notices = [] } = changed ? reportOutcome(context, update, result) : reportUnchanged(state);
    const message = `${state.name} has the type ${state.type}, not ${type}. The type of a Secret is immutable, but pods can mount either type, so you can keep it. To change the type, delete the Secret and run the command again.`;
    return { secret, notices: [...notices, warning(message)] };
  };

  // A run with nothing to write sends only reads. The exception is `create`, whose chart may expect the Secret to be
  // recreated. A server-side dry run shows whether RBAC grants update.
  if (!changed && command !== 'create') return keepOldType(state.secret);
  const stored = await tryUpdate(context, update, { serverDryRun: !changed, optional: true });
  if (!isFailure(stored, 'denied')) return keepOldType(stored);

  // A run that may not update the Secret could never promote a certificate, so none is staged.
  const body = plan.step === 'stage' ? edit.withMetadata(edit.keepCertificates(state), options) : update.next;
  const isOptional = !whyUpdateIsEssential(options, update);
  const recreated = await recreateSecret(context, state, edit.withSecretType(body, type), isOptional);
  if (recreated instanceof Failure) {
    const message = `${stored.problem} The Secret cannot be recreated either. ${recreated.problem}`;
    return keepOldType(new Failure('denied', message, stored.remedy));
  }

  log.changed(state.name, 'recreate', `${state.name} with the type ${type} and all of its keys.`);
  if (changed && plan.step !== 'stage') return reportUpdate(context, update, recreated);
  const notices = plan.step === 'stage' ? [describeNotUpdated(state, plan, stored)] : [];
  return { secret: parseStoredSecret(options, recreated), notices };
}

async function updateMetadataOnly(context: StepContext, { secret, name }: SecretState): Promise<Notice[]> {
  const labelled = edit.withMetadata(secret, context.options);
  if (labelled === secret) return [];
  const stored = await updateIfAllowed(context, secret, labelled);
  if (stored instanceof Failure) return [describeMetadataNotUpdated(name, stored)];
  context.log.changed(name, 'update', `the labels and annotations of ${name}. The certificate is unchanged.`);
  return [];
}

async function tryUpdate(
  context: StepContext,
  update: Update,
  writeOptions: WriteOptions,
): Promise<KubeObject | Failure> {
  if (changesImmutableData(update)) return new Failure('rejected', 'The Secret is immutable.');
  const { state, next } = update;
  if (!whyUpdateIsEssential(context.options, update)) return updateIfAllowed(context, state.secret, next, writeOptions);
  return catchRejection(context.store.update(state.secret, next, writeOptions));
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

function reportUnchanged(secret: SecretState): SecretResult {
  const { name, staged } = secret;
  const message = staged ? `${name} already has a staged certificate.` : `The certificate in ${name} is up to date.`;
  return { secret, notices: [unchanged(name, message, logDetails(secret, staged))] };
}

function reportOutcome(context: StepContext, update: Update, outcome: KubeObject | Failure): SecretResult {
  return outcome instanceof Failure
    ? reportRejection(context, update, outcome)
    : reportUpdate(context, update, outcome);
}

function reportUpdate(
  { log, options }: StepContext,
  { state: before, plan, isRestored }: Update,
  stored: KubeObject,
): SecretResult {
  const state = parseStoredSecret(options, stored);
  const { name } = state;
  const details = logDetails(state, plan.step === 'stage' ? state.staged : state.live);
  if (plan.step === 'keep') {
    const copies = outdatedKeys(before, before.layout);
    let what = `the labels and annotations of ${name}.`;
    if (copies.length > 0) what = `${name} by copying its existing data to ${quoteList(copies)}.`;
    if (state.bundle.pem !== before.bundle.pem) what = `the CA bundle of ${name} from the Secret in --ca-secret.`;
    if (before.origin === 'foreign') what = `${name} to adopt it, so that webhook-certgen manages it.`;
    log.changed(name, 'update', `${what} The certificate is unchanged.`, details);
  } else if (plan.step === 'promote') {
    log.changed(name, 'promote', `the staged certificate in ${name}, because --immediate is set.`, details);
  } else if (isRestored) {
    log.changed(name, 'update', `${name} by restoring the CA and certificate that it had before.`, details);
  } else if (before.origin === 'placeholder') {
    log.changed(
      name,
      'update',
      `the placeholder ${name} with a new ${state.signer ? 'certificate' : 'CA and certificate'}.`,
      details,
    );
  } else {
    const { step, reason } = plan;
    const which = { stage: 'a new', replace: 'the', discard: 'the staged' }[step];
    const fields = { ...(step !== 'discard' && details), reason: reason.code };
    const because = step === 'stage' ? '. The live certificate is due for renewal, because' : ', because';
    const issuer = step === 'discard' ? '' : describeReplacedIssuer(before);
    log.changed(name, step, `${which} certificate in ${name}${because} ${reason.text}.${issuer}`, fields);
  }
  return { secret: state };
}

/** A rejected update fails the run only if the Secret is unusable as it is. Otherwise it is a warning. */
function reportRejection(context: StepContext, update: Update, rejection: Failure): SecretResult {
  const { state, plan } = update;
  const broken = whyUpdateIsEssential(context.options, update);
  if (broken)
    throw new Failure(
      rejection.code,
      `${state.name} ${broken}. This run cannot repair it. ${rejection.problem}`,
      remedyWithDeletion(state, rejection),
    );
  return { secret: state, notices: [describeNotUpdated(state, plan, rejection)] };
}

function describeNotUpdated(state: SecretState, plan: SecretPlan, rejection: Failure): Notice {
  const { name } = state;
  if (plan.step === 'keep') return describeMetadataNotUpdated(name, rejection);
  const message =
    plan.step === 'stage' || plan.step === 'replace'
      ? `${name} is due for renewal, because ${plan.reason.text}. The certificate could not be renewed.`
      : `The staged certificate in ${name} could not be ${plan.step === 'promote' ? 'promoted' : 'discarded'}.`;
  return problem('renewal-overdue', `${message} ${rejection.problem}`, remedyWithDeletion(state, rejection));
}

function describeMetadataNotUpdated(name: string, rejection: Failure): Notice {
  const message = `${name} could not be updated with the labels, annotations or key names that the flags request.`;
  return warningWithCause(message, rejection.message);
}

function remedyWithDeletion({ secret: { metadata } }: SecretState, { remedy }: Failure): string {
  const deletion = `"kubectl delete secret ${metadata.name} --namespace ${metadata.namespace}", then run "create" and "patch". The targets keep the previous CA, so pods that have not reloaded yet still work.`;
  return remedy ? `${remedy} Alternatively, run ${deletion}` : `To replace the Secret, run ${deletion}`;
}

/** The admission webhook that blocks the update may be the very one that needs this Secret. */
function blockedRepairFailure({ cliOptions }: StepContext, { name }: SecretState, cause: Failure): Failure {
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
