// Runs `create`, `patch` or `ensure` for one Secret.
import { create } from '../commands/create.ts';
import { ensure } from '../commands/ensure.ts';
import { putInManifests } from '../commands/live-secret.ts';
import { patch } from '../commands/patch.ts';
import type { Run } from '../rotation/run.ts';
import type { SecretState } from '../secret/state.ts';
import type { Selection } from '../targets/selection.ts';
import type { Backend } from './backend.ts';
import type { CommandName } from './commands.ts';
import type { Flags } from './flags.ts';
import { createOptions, patchOptions } from './options.ts';
import { EXIT, type Result } from './result.ts';

export async function write(
  command: CommandName,
  run: Run,
  { manifests }: Backend,
  flags: Flags,
  namespace: string,
  selection: Selection,
): Promise<SecretState> {
  const options = { ...createOptions(flags, namespace), ...patchOptions(command, flags, namespace, selection) };
  const state = await (command === 'create' ? create : command === 'patch' ? patch : ensure)(run, options);
  if (run.live && manifests) await putInManifests(manifests.store, state, options.metadata);
  return state;
}

export async function printed({ manifests }: Backend, dryRun: boolean): Promise<Result> {
  return { exit: EXIT.done, output: manifests && !dryRun ? await manifests.print() : [] };
}
