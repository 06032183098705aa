// The `patch` command: injects the Secret's CA bundle into the selected targets.

import { type CommandContext, type CommandResult, manifestOutput, openWorkspace } from '../backends/workspace.ts';
import { patchOnce, runToCompletion } from '../rotation/index.ts';

export async function patch(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace(context);
  await runToCompletion(workspace, patchOnce);
  return manifestOutput(workspace);
}
