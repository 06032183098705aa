// Creates or updates the Secret as planned.

import { Failure } from '../../common/failure.ts';
import { DAY, formatDuration } from '../../common/time.ts';
import { isRevoked } from '../../secret/checks.ts';
import * as edit from '../../secret/edit.ts';
import { mayModify, type SecretState, unmanagedCopiesWarning } from '../../secret/state.ts';
import { type RevokedCaIds, revokedCasIn } from '../selection/index.ts';
import {
  logDetails,
  type Notice,
  parseStoredSecret,
  type SecretResult,
  type StepContext,
  updateIfAllowed,
  withRedo,
  writeWarning,
} from '../step/index.ts';
import type { SecretConflicts } from './conflicts.ts';
import type { SecretMemory } from './memory.ts';
import type { Owner } from './owner.ts';
import type { SecretWrite } from './plan.ts';
import { updateSecret } from './update-secret.ts';

/** A new Secret is created with its owner, so that the run needs no permission to update it. */
export async function writeSecret(
  context: StepContext,
  write: SecretWrite,
  owner: Owner | undefined,
  memory: { secret: SecretMemory; secretConflicts: SecretConflicts },
): Promise<SecretResult<{ secretConflicts: SecretConflicts }>> {
  const { action, state: before, dispute } = write;
  if (action === 'none' || action === 'wait') return { secret: before };
  const result = action === 'create' ? await createSecret(context, write, owner) : await updateExisting(context, write);
  const { secret } = result;
  if (before.origin === 'placeholder' && !context.readsCluster && !secret.signer)
    context.log.info(
      'Each run on these manifests generates a new CA. If the Secret is already deployed, add --live to keep its CA.',
    );

  const now = context.clock.now();
  let { emptied, replaced } = memory.secretConflicts;
  const wasEmptied = memory.secret.lastComplete !== undefined && before.live.chain.length === 0;
  if (wasEmptied && secret.live.chain.length > 0) emptied = withRedo(emptied, now);
  if (dispute && hasNewCertificate(before, secret)) replaced = withRedo(replaced, now, dispute);
  return { ...result, memory: { secretConflicts: { emptied, replaced } } };
}

function hasNewCertificate(before: SecretState, after: SecretState): boolean {
  return after.live.cert !== before.live.cert || after.staged?.cert !== before.staged?.cert;
}

async function createSecret(
  { options, store, log }: StepContext,
  { next, isRestored }: SecretWrite,
  owner: Owner | undefined,
): Promise<SecretResult> {
  const owned = owner && 'object' in owner ? edit.withOwner(next, owner.object) : next;
  const secret = parseStoredSecret(options, await store.create(edit.withMetadata(owned, options)));
  const issued = secret.signer
    ? `a certificate from the CA in Secret ${secret.signer.secret}`
    : 'a new CA and certificate';
  const content = isRestored ? 'the CA and certificate that it had before' : issued;
  log.changed(secret.name, 'create', `${secret.name} with ${content}.`, logDetails(secret));
  return { secret };
}

async function updateExisting(context: StepContext, write: SecretWrite): Promise<SecretResult> {
  const { state, plan } = write;
  const labelled = edit.withMetadata(write.next, context.options);
  const next = state.origin === 'foreign' ? edit.withoutCertificateOwners(labelled) : labelled;
  const { secret, notices = [] } = await updateSecret(context, { ...write, next });
  if (!('request' in plan)) return { secret, notices };

  const wasStored = hasNewCertificate(state, secret);
  const shrinking = wasStored ? warnIfLifetimeShrinks(state, plan.request.lifetime) : [];
  const copies = unmanagedCopiesWarning(state);
  const staleCopies = copies ? [writeWarning(`${copies.problem} ${copies.remedy}`)] : [];
  return { secret, notices: [...notices, ...shrinking, ...staleCopies] };
}

/** Catches a --validity such as 12m that was meant as months. */
function warnIfLifetimeShrinks({ name, live }: SecretState, lifetime: number): Notice[] {
  const before = live.chain[0]?.lifetime ?? 0;
  if (lifetime >= Math.min(DAY, before)) return [];
  const message = `--validity shortens the lifetime of the certificate in ${name} from ${formatDuration(before)} to ${formatDuration(lifetime)}. Calls will fail unless it is renewed in that time. The unit "m" means minutes. For a month, use 30d.`;
  return [writeWarning(message)];
}

/** Removes revoked CAs from the Secret's bundle, which other clients may trust, and which a new target would get. */
export async function removeRevokedCas(
  context: StepContext,
  secret: SecretState,
  revoked: RevokedCaIds,
): Promise<SecretResult> {
  const cas = revokedCasIn(secret, revoked);
  if (cas.length === 0 || !mayModify(secret) || isRevoked(secret.live, cas)) return { secret };
  const stored = await updateIfAllowed(context, secret.secret, edit.dropCas(secret, cas));
  if (stored instanceof Failure) return { secret };
  context.log.changed(secret.name, 'update', `${secret.name} by removing the CAs that --drop-previous has revoked.`);
  return { secret: parseStoredSecret(context.options, stored) };
}
