// The `create` command: makes the Secret hold a valid CA, certificate and key.

import { prepareCertDir, upToDateMessage, writeCertDir } from '../backends/cert-dir.ts';
import { leaveOutCaSecret } from '../backends/files/ca-secret.ts';
import {
  type CommandContext,
  type CommandResult,
  manifestOutput,
  openWorkspace,
  type Workspace,
} from '../backends/workspace.ts';
import { createOnce, type RunSteps, runToCompletion } from '../rotation/index.ts';

export async function create(context: CommandContext): Promise<CommandResult> {
  return runAndWriteOutput(await openWorkspace(context), createOnce);
}

/** Repeats the steps until they succeed. Then it returns any manifests to print. */
export async function runAndWriteOutput(workspace: Workspace, steps: RunSteps): Promise<CommandResult> {
  const { options, usesManifests, log } = workspace;
  prepareCertDir(options);
  const secret = await runToCompletion(workspace, steps);
  if (workspace.manifests) await leaveOutCaSecret(workspace.manifests.store, options, log);
  const result = await manifestOutput(workspace);
  const { certDir } = options;
  if (usesManifests && certDir && writeCertDir(workspace, secret).length === 0)
    log.unchanged(certDir, upToDateMessage(certDir));
  return result;
}
