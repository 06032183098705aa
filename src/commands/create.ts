// The `create` command: makes the Secret hold a valid CA, certificate and key.

import { prepareCertDir, writeCertDir } from '../backends/cert-dir.ts';
import {
  type CommandContext,
  type CommandResult,
  manifestOutput,
  openWorkspace,
  type Workspace,
} from '../backends/workspace.ts';
import { usesCertificateResources } from '../options/options.ts';
import { deliverLiveCertificate } from '../rotation/deliver.ts';
import { ensureSecret, readSecretToUpdate } from '../rotation/ensure-secret.ts';
import { prepareInjection } from '../rotation/inject.ts';
import { PROMOTE_COMMAND, promoteIfSafe, reportPromotionDelay } from '../rotation/promote.ts';
import { type Run, retryUntilDone } from '../rotation/run.ts';
import { earliestPromotionTime } from '../secret/plan.ts';
import type { SecretState } from '../secret/state.ts';

export async function create(context: CommandContext): Promise<CommandResult> {
  return runAndWriteOutput(await openWorkspace(context), createOnce);
}

/** Repeats `attempt` until it succeeds. Then it returns any manifests to print. */
export async function runAndWriteOutput(
  workspace: Workspace,
  attempt: (run: Run) => Promise<SecretState>,
): Promise<CommandResult> {
  prepareCertDir(workspace.options);
  const state = await retryUntilDone(workspace, attempt);
  const result = await manifestOutput(workspace);
  if (workspace.usesManifests) writeCertDir(workspace, state);
  return result;
}

/** Makes one attempt. `retryUntilDone` repeats it after a conflict or a transient error. */
export async function createOnce(run: Run): Promise<SecretState> {
  const { immediate = false, promote = false } = run.options;
  let state = await ensureSecret(run, await readSecretToUpdate(run), { immediate });
  if (promote)
    state = await promoteIfSafe(run, prepareInjection(state, run.clock.now()), { targets: [], failed: [] }, true);
  await deliverLiveCertificate(run, state);
  // --promote is for a certificate that has no target, so no `patch` follows.
  if (!promote) logNextStep(run, state);
  return state;
}

function logNextStep(run: Run, state: SecretState): void {
  const { options, cliOptions, deferredLog, secretReader, clock } = run;
  if (state.staged && options.immediate && clock.now() < earliestPromotionTime(state)) reportPromotionDelay(run, state);
  else if (state.staged) deferredLog.info(`Next: to promote the staged certificate, run ${PROMOTE_COMMAND}.`);
  // A cert-manager Certificate gets here only if it has no target.
  else if (secretReader.appearedDuringRun(state.live) && !usesCertificateResources(cliOptions))
    deferredLog.info('Next: run "patch", so that the API server trusts the new certificate.');
}
