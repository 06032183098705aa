// The `patch` command: injects the Secret's CA bundle into the selected targets.

import { type CommandContext, type CommandResult, manifestOutput, openWorkspace } from '../backends/workspace.ts';
import { Failure } from '../common/failure.ts';
import { notFoundMessage } from '../kube/objects.ts';
import { requestsDrop, secretRefOf } from '../options/options.ts';
import { reconcile } from '../rotation/reconcile.ts';
import { repairBundles } from '../rotation/repair.ts';
import { type Run, retryUntilDone } from '../rotation/run.ts';
import { readSelectedTargets } from '../rotation/selected-targets.ts';
import type { SecretState } from '../secret/state.ts';

export async function patch(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace(context);
  await retryUntilDone(workspace, patchOnce);
  return manifestOutput(workspace);
}

/** Makes one attempt. `retryUntilDone` repeats it after a conflict, a transient error or a wait. */
export async function patchOnce(run: Run): Promise<SecretState> {
  const selected = await readSelectedTargets(run);
  const state = await run.secretReader.read();
  if (!state) throw run.problems.combined(missingSecret(run));
  // A drop is the only step that writes to the Secret before the injection.
  const repaired = requestsDrop(run.options) ? await repairBundles(run, selected, state) : selected;
  const result = await reconcile(run, repaired, state, { promote: run.options.promote ?? false });
  return result.state;
}

function missingSecret({ options, usesManifests }: Run): Failure {
  const remedy = 'Check --namespace and --secret-name. To create the Secret, run "create" first, or use "ensure".';
  return new Failure('missing', notFoundMessage(secretRefOf(options), usesManifests), remedy);
}
