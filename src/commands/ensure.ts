// The `ensure` command: does the work of `create` and `patch --promote`, for the hosts that the targets call.

import {
  type CommandContext,
  type CommandResult,
  manifestOutput,
  openWorkspace,
  type Workspace,
} from '../backends/workspace.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { usesCertificateResources } from '../options/options.ts';
import { ensureOnce, ensureWithoutTargets, runToCompletion } from '../rotation/index.ts';
import { runAndWriteOutput } from './create.ts';

export async function ensure(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace(context);
  if (usesCertificateResources(workspace.options)) return ensureEachCertificate(workspace);
  return runAndWriteOutput(workspace, ensureOnce);
}

/** Replaces each cert-manager Certificate in the manifests with a Secret. */
async function ensureEachCertificate(workspace: Workspace): Promise<CommandResult> {
  for (const { options, targetEntries } of await replaceCertificates(workspace))
    await runToCompletion({ ...workspace, options }, targetEntries.length > 0 ? ensureOnce : ensureWithoutTargets);
  return manifestOutput(workspace);
}
