// Writes a Secret that exists, as far as RBAC and Kubernetes let it be written.
import { isDeepStrictEqual } from 'node:util';
import { Failure, orFailure } from '../common/failure.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { WriteOptions } from '../kube/store.ts';
import * as edit from '../secret/edit.ts';
import type { Plan } from '../secret/plan.ts';
import { outdatedKeys, type SecretState } from '../secret/state.ts';
import type { Defect, Done, Outcome } from './outcomes.ts';
import { recreate } from './recreate.ts';
import { type Run, updateIfAllowed } from './run.ts';
import type { SecretOptions, SecretReader } from './secret-reader.ts';

export interface SecretUpdateOptions extends SecretOptions {
  metadata: edit.Metadata;
  /** Only if a flag gave it. */
  type: string | undefined;
}

/** `next` is the Secret with the plan carried out. */
interface Update {
  state: SecretState;
  plan: Plan;
  next: KubeObject;
}

export async function updateSecret(
  run: Run,
  options: SecretUpdateOptions,
  reader: SecretReader,
  planned: Update,
): Promise<Done> {
  const update = { ...planned, next: edit.withMetadata(planned.next, options.metadata) };
  if (changesImmutableData(update)) await writeMetadataAlone(run, options, update.state);
  if (options.type !== undefined && options.type !== update.state.type)
    return updateWithType(run, options, reader, update, options.type);
  if (!changes(update, options)) return kept(update);
  const defect = defectOf(update, options);
  const stored = await tryUpdate(run, update, { optional: !defect }).catch((error: unknown) => {
    if (!(defect && error instanceof Failure && error.webhook)) throw error;
    // The webhook that is in the way may be the one that needs this Secret.
    throw run.failure(error.code, { type: 'repair-blocked', state: update.state, cause: error });
  });
  return stored instanceof Failure ? refused(run, options, update, stored) : written(update, reader.inspect(stored));
}

/** Kubernetes cannot update a type. A chart that grants delete but not update means the Secret to be recreated. */
async function updateWithType(
  run: Run,
  options: SecretUpdateOptions,
  reader: SecretReader,
  update: Update,
  type: string,
): Promise<Done> {
  const { state, plan } = update;
  const changed = changes(update, options);
  const typeStays = ({ state, outcomes }: Done): Done => ({
    state,
    outcomes: [...outcomes, { type: 'type-stays', state, wanted: type }],
  });
  const notWritten = (refusal: Failure): Done =>
    typeStays(changed ? refused(run, options, update, refusal) : kept(update));

  // With nothing to write, a trial still tells which of the two the chart grants.
  const stored = await tryUpdate(run, update, { trial: !changed, optional: true });
  if (!(stored instanceof Failure)) return typeStays(changed ? written(update, reader.inspect(stored)) : kept(update));
  if (stored.code !== 'denied') return notWritten(stored);

  // Whoever may not update could never promote, so no renewal is staged on the way.
  const body = plan.step === 'stage' ? edit.withMetadata(edit.kept(state), options.metadata) : update.next;
  const recreated = await recreate(run, state, edit.retyped(body, type), !defectOf(update, options));
  if (recreated instanceof Failure)
    return notWritten(run.failure('denied', { type: 'not-recreated', denial: stored, refusal: recreated }));

  const after = reader.inspect(recreated);
  const outcomes: Outcome[] = [{ type: 'recreated', state: after }];
  if (plan.step === 'stage') outcomes.push({ type: 'not-written', state: after, plan, refusal: stored });
  else if (changed) outcomes.push({ type: 'written', state: after, before: state, plan });
  return { state: after, outcomes };
}

async function writeMetadataAlone(run: Run, { metadata }: SecretUpdateOptions, state: SecretState): Promise<void> {
  const labelled = edit.withMetadata(state.secret, metadata);
  if (labelled === state.secret) return;
  const stored = await updateIfAllowed(run, state.secret, labelled);
  if (stored instanceof Failure) run.report({ type: 'not-written', state, plan: { step: 'keep' }, refusal: stored });
  else run.report({ type: 'labelled', state });
}

async function tryUpdate(run: Run, { state, next }: Update, how: WriteOptions): Promise<KubeObject | Failure> {
  if (changesImmutableData({ state, next })) return run.failure('rejected', { type: 'immutable' });
  return orFailure(run.store.update(state.secret, next, how), 'denied', 'rejected');
}

/** `immutable` guards only the data. */
function changesImmutableData({ state: { secret }, next }: Pick<Update, 'state' | 'next'>): boolean {
  return secret.immutable === true && !isDeepStrictEqual(next.data, secret.data);
}

function changes({ state, next }: Update, { metadata }: SecretUpdateOptions): boolean {
  // Our annotation alone is no reason to write kube-webhook-certgen's Secret, which most charts may not do.
  if (state.origin !== 'kube-webhook-certgen') return !isDeepStrictEqual(next, state.secret);
  return !isDeepStrictEqual(next.data, state.secret.data) || edit.withMetadata(state.secret, metadata) !== state.secret;
}

function defectOf({ state, plan }: Update, { asked }: SecretUpdateOptions): Defect | undefined {
  if (plan.step === 'replace' && !plan.works) return { unusable: plan.reason };
  const missingKeys = outdatedKeys(state, asked);
  return missingKeys.length > 0 ? { missingKeys } : undefined;
}

function kept({ state }: Update): Done {
  return { state, outcomes: [{ type: 'kept', state }] };
}

function written({ state: before, plan }: Update, state: SecretState): Done {
  return { state, outcomes: [{ type: 'written', state, before, plan }] };
}

/** A Secret that still works never fails the run. */
function refused(run: Run, options: SecretUpdateOptions, update: Update, refusal: Failure): Done {
  const { state, plan } = update;
  const defect = defectOf(update, options);
  if (defect) throw run.failure(refusal.code, { type: 'beyond-repair', state, defect, refusal });
  return { state, outcomes: [{ type: 'not-written', state, plan, refusal }] };
}
