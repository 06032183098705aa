// The `ensure` command: does the work of `create` and `patch --promote`, for the hosts that the targets call.

import {
  type CommandContext,
  type CommandResult,
  manifestOutput,
  openWorkspace,
  type Workspace,
} from '../backends/workspace.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { Failure } from '../common/failure.ts';
import { displayName } from '../kube/objects.ts';
import { suggestedCommand, usesCertificateResources, withTargets } from '../options/options.ts';
import { reportConflicts } from '../rotation/conflicts.ts';
import { ensureSecret, readSecretToUpdate } from '../rotation/ensure-secret.ts';
import { wouldRenew } from '../rotation/issuing.ts';
import { warnStillStaged } from '../rotation/promote.ts';
import { reconcile } from '../rotation/reconcile.ts';
import { checkServersReloaded } from '../rotation/reload-check.ts';
import { repairBundles } from '../rotation/repair.ts';
import { removeRevokedCas, revokedCas } from '../rotation/revocation.ts';
import { type Run, retryUntilDone } from '../rotation/run.ts';
import { readSelectedTargets } from '../rotation/selected-targets.ts';
import { brokenByPromotion, findUnselectedEntries, targetRefsOf } from '../rotation/unselected-entries.ts';
import { coversAnyHost, uncoveredHosts } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { calledHosts, type Target, type TargetRef } from '../targets/selection.ts';
import { createOnce, runAndWriteOutput } from './create.ts';

export async function ensure(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace(context);
  if (usesCertificateResources(workspace.options)) return ensureEachCertificate(workspace);
  return runAndWriteOutput(workspace, ensureOnce);
}

/** Makes one attempt. The Secret is read only once, after the targets, so `ensure` costs no more requests than `patch`. */
export async function ensureOnce(run: Run): Promise<SecretState> {
  const { options, problems, memory } = run;
  const selected = await readSelectedTargets(run);
  const hosts = [...options.host, ...calledHosts(selected.targets)];
  // Without any host no certificate can be issued, and a target that could not be read is the likely cause. A loop
  // does not wait for that target, and goes on to look after any Secret that exists.
  if (hosts.length === 0 && !options.interval) problems.throwIfAny();

  const found = await readSecretToUpdate(run);
  // If the Secret has been emptied together with the bundles, only its last content can repair those.
  const repairSource = found?.bundle.cas.length ? found : memory.lastSecret;
  const repaired = repairSource ? await repairBundles(run, selected, repairSource) : selected;
  const revoked = found ? revokedCas(found, selected.targets) : [];
  const immediate = await canSkipStaging(run, found, selected.targets);
  const ensured = await ensureSecret(run, found, { immediate, targets: selected.targets, revokedCas: revoked });
  const issued = await removeRevokedCas(run, ensured, revoked);
  const { state, targets } = await reconcile(run, repaired, issued, { promote: options.promote ?? true });
  // --drop-previous has already probed the servers, and waits for them.
  if (!options.dropPrevious) await checkServersReloaded(run, state, targets);
  reportConflicts(run);
  if (problems.hasFailure) return state;
  checkPromotedForHosts(run, issued, state, hosts);
  checkLeakedKeyReplaced(run, state);
  return state;
}

/** Returns true if nothing relies on the live certificate any more, as with --live after a Service was renamed. */
async function canSkipStaging(run: Run, state: SecretState | undefined, targets: Target[]): Promise<boolean> {
  const called = calledHosts(targets);
  if (!state || called.length === 0 || coversAnyHost(state.live, called)) return false;
  if (!run.mergesWithCluster || !wouldRenew(run, state, targets)) return false;
  const outsideTargets = await findTargetsOutsideManifests(run, state, targets);
  return outsideTargets.length === 0;
}

/** Returns the targets in the cluster that a new certificate would break, except those that the manifests update too. */
async function findTargetsOutsideManifests(run: Run, state: SecretState, inManifests: Target[]): Promise<TargetRef[]> {
  const { targetEntries, isComplete } = await findUnselectedEntries(run, [], brokenByPromotion(state, run.clock.now()));
  const updated = new Set(inManifests.map(({ ref }) => displayName(ref)));
  const refs = targetRefsOf(targetEntries).filter((ref) => !updated.has(displayName(ref)));
  if (!isComplete && refs.length === 0)
    run.log.warn(
      `This run has no permission to list the other targets that may use ${state.name}, so the certificate is replaced without being staged. If other targets use the Secret, run "patch" for them before the server reloads.`,
    );
  return refs;
}

/** A certificate that another run staged is promoted first. If it lacks one of our hosts, this run starts again. */
function checkPromotedForHosts(
  { secretReader }: Pick<Run, 'secretReader'>,
  before: SecretState,
  after: SecretState,
  hosts: string[],
): void {
  const wasPromoted = before.staged && !after.staged;
  if (wasPromoted && !secretReader.hasIssued(after.live, hosts) && uncoveredHosts(after.live, hosts).length > 0)
    throw new Failure(
      'conflict',
      `The certificate that was just promoted in ${after.name} does not cover all of the required hosts.`,
      'Run the command again.',
    );
}

/** --renew with --drop-previous is the response to a leaked key, so a deferred renewal is an error, not a warning. */
function checkLeakedKeyReplaced(
  { options, usesManifests, secretReader }: Pick<Run, 'options' | 'usesManifests' | 'secretReader'>,
  state: SecretState,
): void {
  if (!options.renew || !options.dropPrevious || usesManifests || secretReader.appearedDuringRun(state.live)) return;
  const problem = `The certificate in ${state.name} was not replaced, so its key is still trusted.`;
  throw new Failure('rejected', problem, 'Fix the problem in the warning above, then run the command again.');
}

/** Replaces each cert-manager Certificate in the manifests with a Secret. */
async function ensureEachCertificate(workspace: Workspace): Promise<CommandResult> {
  for (const { options, targetEntries } of await replaceCertificates(workspace))
    await retryUntilDone({ ...workspace, options }, targetEntries.length > 0 ? ensureOnce : ensureWithoutTargets);
  return manifestOutput(workspace);
}

/** Handles a Certificate that has no target in the manifests. With --live, the cluster may have some from another file. */
async function ensureWithoutTargets(run: Run): Promise<SecretState> {
  const found = run.mergesWithCluster ? await readSecretToUpdate(run) : undefined;
  const dependents = found && wouldRenew(run, found) ? await findTargetsOutsideManifests(run, found, []) : [];
  if (dependents.length === 0) return createOnce(run);
  const state = await ensureSecret(run, found, { immediate: false });
  const patch = suggestedCommand(withTargets({ ...run.options, filename: [], live: undefined }, dependents), 'patch');
  const next = `Some targets are not in these manifests, and must trust the new CA first. Once they do, the next deploy promotes the certificate. Apply this output, then run: ${patch}`;
  return state.staged ? warnStillStaged(run, state, next) : state;
}
