// Wires a command to its backend and runs it. What few runs need is loaded only then.
import { prepareCertDir } from '../backends/cert-dir.ts';
import { selectCallers } from '../commands/callers.ts';
import { writeCertDir } from '../commands/cert-dir.ts';
import { isEmpty } from '../targets/selection.ts';
import { type CommandContext, openBackend } from './backend.ts';
import { invocationOf, manifestsOptions, readsCertificates, selectionOf } from './options.ts';
import { EXIT, type Result } from './result.ts';
import { printed, write } from './write.ts';

export async function execute(context: CommandContext): Promise<Result> {
  const { command, flags, typed } = context;
  if (readsCertificates(flags)) return (await import('./stand-in.ts')).standIn(context);
  if (command === 'manifests') {
    const { renderManifests } = await import('../render/manifests.ts');
    return { exit: EXIT.done, output: [renderManifests(manifestsOptions(flags, typed))] };
  }

  const backend = await openBackend(context);
  const { namespace } = backend;
  const invocation = invocationOf(flags, typed, namespace);
  const run = backend.runFor(invocation);
  if (flags.all) return (await import('./report.ts')).reportAll(run, flags, invocation);

  let selection = selectionOf(flags, namespace);
  if (run.offline && command !== 'create' && isEmpty(selection))
    selection = await selectCallers(run, namespace, command === 'status');
  if (command === 'status')
    return (await import('./report.ts')).reportOne(run, flags, invocation, namespace, selection);

  const directory = flags['cert-dir'];
  if (directory && !run.dryRun) prepareCertDir(directory);
  const state = await write(command, run, backend, flags, namespace, selection);
  const result = await printed(backend, run.dryRun);
  if (directory) writeCertDir(run, directory, state);
  return result;
}
