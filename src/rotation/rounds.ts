// One round of each command, as a list of steps. A run, like a pass of --interval, consists of one or more rounds.
//
// A step is a function that takes `context` and its other inputs as arguments, and changes none of them. It returns the
// objects that it has read or written. It may also return notices for the log, the time of its next work, and changes to
// the memory, all of which `round.add` collects.
//
// A step that fails for one object, or has to wait, returns a problem, and the later steps still run. If no later step
// could do anything, the step throws. In both cases, the runner decides whether to start a new round.

import { requestsDrop, suggestedCommand, withTargets } from '../options/options.ts';
import type { SecretState } from '../secret/state.ts';
import { calledHosts, trustsAnyCa } from '../targets/selection.ts';
import {
  checkReplacedKeysUntrusted,
  findNeededCas,
  judge,
  missingSecretFailure,
  type Observation,
  observeServers,
  reportOtherWriters,
  throwIfBundleUnusable,
  throwIfRenewalAfterLeakFailed,
  warnAboutKeptCas,
} from './checks/index.ts';
import { deliverLiveCertificate } from './delivery/index.ts';
import { dropPreviousCas } from './drop/index.ts';
import { type InjectedTarget, injectCaBundles, repairBundles } from './injection/index.ts';
import {
  appearedDuringRun,
  findDependentTargets,
  planSecretWrite,
  readOwner,
  readSecret,
  readSecretToUpdate,
  readSigner,
  removeRevokedCas,
  type SecretRequest,
  setOwner,
  wouldRenew,
  writeSecret,
} from './issuing/index.ts';
import { describeNextStep, promoteIfSafe, stillStagedWarning } from './promotion/index.ts';
import type { Round } from './round.ts';
import type { RoundResult } from './runner.ts';
import {
  findRevokedCas,
  includingUnpatched,
  NO_TARGETS,
  type RevokedCaIds,
  readSelectedTargets,
  revokedCasIn,
  type SelectedTargets,
  throwIfLiveRevoked,
} from './selection/index.ts';

/** `ensure` does the work of `create` and `patch --promote`, for the hosts that the targets call. */
export async function ensureOnce(round: Round): Promise<RoundResult> {
  const { context } = round;
  const { options, clock } = context;

  // 1. Read the targets, and then the Secret. In this order, if another run injects a newer bundle in between, this run's
  // write to the target conflicts instead of putting the older bundle back. Nothing is written.
  let { selected } = round.add(await readSelectedTargets(context));
  // No certificate can be issued without a host, and a target that could not be read is the likely cause.
  if (options.host.length === 0 && calledHosts(selected.targets).length === 0) round.stopIfFailed();
  const { secret: found } = round.add(await readSecretToUpdate(context, round.memory.run));
  // The targets record the CAs that --drop-previous has revoked after a leak. No step may make them trusted again.
  const { revoked } = round.add(findRevokedCas(selected.targets, round.memory.revocations));
  const isFirstInstall = !found?.live.chain[0] && !found?.bundle.cas[0] && !trustsAnyCa(selected.targets);

  // 2. Restore CAs that the targets have lost. If the Secret has lost them too, the memory has them. This writes targets.
  const source = found?.bundle.cas.length ? found : round.memory.secret.lastComplete;
  selected = await repair(round, selected, source, revoked);

  // 3. Read the user's CA. Create the Secret, or stage a new certificate if one is due, and remove any revoked CA. This writes the Secret.
  const { signer } = round.add(await readSigner(context, revoked));
  const revokedCas = found && revokedCasIn(found, revoked);
  let secret = await ensureSecret(round, found, { signer, targets: includingUnpatched(selected), revokedCas });
  secret = round.add(await removeRevokedCas(context, secret, revoked)).secret;

  // 4. Drop, inject, promote and deliver. This writes the Secret, the targets, the workloads and the files.
  const propagated = await propagateSecret(round, { secret, selected, revoked }, options.promote ?? true);
  secret = propagated.secret;

  // 5. Probe the servers, unless the round is going to be repeated anyway, and judge the result. Nothing is written.
  const { targets } = propagated.selected;
  const servers = round.willBeRetried
    ? undefined
    : round.add(await observeServers(context, { secret, targets, isFirstInstall }, round.memory)).servers;
  judgeRound(round, propagated, servers, !context.usesManifests);
  round.add(findNeededCas(secret, targets, servers, round.memory.neededCas));
  round.add(reportOtherWriters(secret.name, round.memory, clock.now()));
  if (round.failures.length === 0) throwIfRenewalAfterLeakFailed(context, secret, round.memory.run);

  // A certificate that another run had staged is promoted first. If it is due for renewal itself, for example because it
  // lacks a host, the next round stages another one.
  const isDueAgain = propagated.wasPromoted && wouldRenew(context, secret, { signer, targets }, round.memory);
  return { secret, needsAnotherRound: propagated.needsAnotherRound || isDueAgain };
}

/** `patch` injects the bundle of an existing Secret. */
export async function patchOnce(round: Round): Promise<RoundResult> {
  const { context } = round;
  let { selected } = round.add(await readSelectedTargets(context));
  const { secret } = round.add(await readSecret(context, round.memory.run));
  if (!secret) throw round.failureWith(missingSecretFailure(context));
  const { revoked } = round.add(findRevokedCas(selected.targets, round.memory.revocations));
  // The repair must precede any write to the Secret. Without a drop, the injection comes first and does the repair.
  if (requestsDrop(context.options)) selected = await repair(round, selected, secret, revoked);
  const propagated = await propagateSecret(round, { secret, selected, revoked }, context.options.promote ?? false);
  judgeRound(round, propagated, undefined, false);
  return propagated;
}

/** `create` works on the Secret alone. Its --promote is for a certificate that has no target. */
export async function createOnce(round: Round): Promise<RoundResult> {
  const { context } = round;
  const { immediate, promote } = context.options;
  const { secret: found } = round.add(await readSecretToUpdate(context, round.memory.run));
  const { signer } = round.add(await readSigner(context));
  let secret = await ensureSecret(round, found, { signer, immediate });
  if (promote) {
    const wasStagedDuringRun = appearedDuringRun(round.memory.run, secret.staged);
    const input = { secret, selected: NO_TARGETS, revoked: new Set<string>(), isRequested: true, wasStagedDuringRun };
    secret = round.add(await promoteIfSafe(context, input)).secret;
  }
  round.add(await deliverLiveCertificate(context, { secret, selected: undefined }, round.memory.restarts));
  if (!promote) round.add(describeNextStep(context, secret, appearedDuringRun(round.memory.run, secret.live)));
  return { secret };
}

/** This is for a cert-manager Certificate that has no target in the manifests. With --live, the cluster may have some. */
export async function ensureWithoutTargets(round: Round): Promise<RoundResult> {
  const { context } = round;
  if (!context.mergesWithCluster) return createOnce(round);
  const { secret: found } = round.add(await readSecretToUpdate(context, round.memory.run));
  const { signer } = round.add(await readSigner(context));
  const dependents =
    found && round.add(await findDependentTargets(context, found, { signer }, round.memory)).dependents;
  if (!dependents?.length) return createOnce(round);

  const secret = await ensureSecret(round, found, { signer, immediate: false });
  const onCluster = withTargets({ ...context.options, filename: [], live: undefined }, dependents);
  const advice = `Some targets are not in these manifests, and must trust the new CA first. Once they do, the next deploy promotes the certificate. Apply this output, then run: ${suggestedCommand(onCluster, 'patch')}`;
  if (secret.staged) round.add({ notices: [stillStagedWarning(secret, advice)] });
  return { secret };
}

/** Restores the bundles that lack one of the Secret's CAs, and returns the targets as they are afterwards. */
async function repair(
  round: Round,
  before: SelectedTargets,
  secret: SecretState | undefined,
  revoked: RevokedCaIds,
): Promise<SelectedTargets> {
  const { selected } = round.add(await repairBundles(round.context, before, { secret, revoked }, round.memory));
  // A target that is still broken may block the write to the Secret. After a conflict, the next round can repair it first.
  const conflict = selected.failed.find(({ failure }) => failure.code === 'conflict');
  if (conflict) throw conflict.failure;
  return selected;
}

/** Makes the Secret hold a valid certificate, and returns the Secret as it is stored. `found` is undefined if there is none. */
async function ensureSecret(
  round: Round,
  found: SecretState | undefined,
  request: SecretRequest,
): Promise<SecretState> {
  const { context } = round;
  const { owner } = round.add(await readOwner(context, found, round.memory.hasSeenOwner));
  // The plan issues any new certificate, but writes nothing.
  const { write } = round.add(await planSecretWrite(context, found, request, round.memory));
  const { secret } = round.add(await writeSecret(context, write, owner, round.memory));
  // A Secret that still waits to be adopted must not get an owner reference.
  if (write.action === 'wait') return secret;
  return round.add(await setOwner(context, secret, owner)).secret;
}

interface Propagated extends RoundResult {
  selected: SelectedTargets<InjectedTarget>;
  wasPromoted: boolean;
}

/** Brings the targets and the servers in line with the Secret, and returns the Secret and the targets as they are afterwards. */
async function propagateSecret(
  round: Round,
  input: { secret: SecretState; selected: SelectedTargets; revoked: RevokedCaIds },
  shouldPromote: boolean,
): Promise<Propagated> {
  const { context } = round;
  const { options } = context;
  const { revoked } = input;
  throwIfBundleUnusable(input.secret);
  throwIfLiveRevoked(context.cliOptions, input.secret, revoked);

  // Drop previous CAs, if that is due. This probes the servers, and writes the Secret.
  const firstRead = round.memory.run.firstRead?.secret;
  const dropped = round.add(await dropPreviousCas(context, { ...input, firstRead }, round.memory));
  let { secret } = dropped;

  // Inject the Secret's bundle, which also removes the dropped CAs. This writes targets.
  const injection = { secret, revoked, drop: dropped.drop };
  const { selected } = round.add(await injectCaBundles(context, input.selected, injection, round.memory));
  // With -f, a run that fails prints no manifests, so its later steps would have no effect.
  if (context.usesManifests) round.stopIfFailed();
  if (!dropped.isWaiting) round.add(warnAboutKeptCas(context, secret, selected.targets));

  // Promote the staged certificate, if every target trusts it. This waits for --settle, and writes the Secret.
  const wasStagedDuringRun = appearedDuringRun(round.memory.run, secret.staged);
  const promotion = { secret, selected, revoked, isRequested: shouldPromote, wasStagedDuringRun };
  const promoted = round.add(await promoteIfSafe(context, promotion));
  const { wasPromoted = false } = promoted;
  secret = promoted.secret;

  // Hand the live certificate to the servers. This writes the files of --cert-dir and the workloads of --restart.
  round.add(await deliverLiveCertificate(context, { secret, selected }, round.memory.restarts));

  // With --restart, --drop-previous must also drop the CA that was replaced just now. The next round does that.
  const needsAnotherRound = wasPromoted && options.dropPrevious === true && options.restart.length > 0;
  if (!needsAnotherRound) round.add(checkReplacedKeysUntrusted(context, secret));
  return { secret, selected, wasPromoted, needsAnotherRound };
}

/** Adds the problems that the Secret, the targets and the servers show. `isRenewer` is true if the run should have renewed. */
function judgeRound(
  round: Round,
  { secret, selected }: Propagated,
  servers: Observation | undefined,
  isRenewer: boolean,
): void {
  const firstRead = round.memory.run.firstRead?.secret;
  const input = {
    secret,
    targets: selected.targets,
    servers,
    isRenewer,
    firstRead,
    hasFailed: round.failures.length > 0,
  };
  round.add(judge(round.context, input, round.memory));
}
