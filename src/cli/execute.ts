// Wires a command to its store and runs it.

import { prepareCertDir } from '../backends/cert-dir.ts';
import { apiStore } from '../backends/cluster/api-store.ts';
import { connect } from '../backends/cluster/connection.ts';
import { findAccess, noAccess } from '../backends/cluster/find-access.ts';
import { overlay } from '../backends/overlay.ts';
import { selectCallers } from '../commands/callers.ts';
import { writeCertDir } from '../commands/cert-dir.ts';
import { create } from '../commands/create.ts';
import { ensure } from '../commands/ensure.ts';
import { patch } from '../commands/patch.ts';
import type { Log } from '../common/log.ts';
import { SECOND } from '../common/time.ts';
import type { Store } from '../kube/store.ts';
import type { OutcomeLog } from '../output/log.ts';
import { createReporter } from '../output/reporter.ts';
import type { Run } from '../rotation/run.ts';
import { isEmpty } from '../targets/selection.ts';
import type { CommandName } from './commands.ts';
import type { Deadline } from './deadline.ts';
import type { Flags, Typed } from './flags.ts';
import { createOptions, invocationOf, manifestsOptions, patchOptions, selectionOf, timeoutOf } from './options.ts';
import type { Result } from './result.ts';
import { EXIT } from './result.ts';

interface Backend {
  store: Store;
  /** The API server's, if there is one. */
  now?: () => number;
  namespace: string;
  print(): Promise<string[]>;
}

export async function execute(
  command: CommandName,
  flags: Flags,
  typed: Typed,
  log: OutcomeLog,
  deadline: Deadline,
): Promise<Result> {
  if (command === 'manifests') {
    const { renderManifests } = await import('../render/manifests.ts');
    return { exit: EXIT.done, output: [renderManifests(manifestsOptions(flags, typed))] };
  }

  const offline = flags.filename.length > 0;
  const dryRun = flags['dry-run'] ?? false;
  const { store, now, namespace, print } = await (offline
    ? openFiles(flags, log)
    : openCluster(command, flags, log, deadline));
  const invocation = invocationOf(flags, typed, namespace);
  const reporter = createReporter(log, invocation);
  const clock = now ? { ...deadline, now, authoritative: true } : deadline;
  const run: Run = { store: dryRun ? overlay(store) : store, log, clock, dryRun, offline, ...reporter };
  if (flags.all) return (await import('./report.ts')).reportAll(run, flags, invocation);
  const named = selectionOf(flags, namespace);
  const selection =
    offline && command !== 'create' && isEmpty(named)
      ? await selectCallers(run, namespace, command === 'status')
      : named;
  if (command === 'status')
    return (await import('./report.ts')).reportOne(run, flags, invocation, namespace, selection);

  const directory = flags['cert-dir'];
  if (directory && !dryRun) prepareCertDir(directory);
  const options = { ...createOptions(flags, namespace), ...patchOptions(command, flags, namespace, selection) };
  const state = await (command === 'create' ? create : command === 'patch' ? patch : ensure)(run, options);
  const output = dryRun ? [] : await print();
  if (directory) writeCertDir(run, directory, state);
  return { exit: EXIT.done, output };
}

async function openCluster(command: CommandName, flags: Flags, log: Log, deadline: Deadline): Promise<Backend> {
  const access = await findAccess(flags, process.env);
  if (!access) throw noAccess(process.env);
  // A quarter each, so that one bad request leaves time for the others. `status` tries once, and so must not cut a
  // slow one short.
  const quarter = timeoutOf(flags) / 4;
  const once = command === 'status';
  const connection = connect(access, process.env, deadline.signal, once ? quarter : Math.min(5 * SECOND, quarter));
  log.debug(`Using ${connection.address} as ${connection.identity}.`);
  log.progress(`Talking to ${connection.address}`);
  const store = apiStore(connection, { log, clock: deadline }, once ? 0 : quarter);
  return {
    store,
    now: store.now,
    namespace: flags.namespace ?? access.namespace ?? 'default',
    print: async () => [],
  };
}

async function openFiles(flags: Flags, log: Log): Promise<Backend> {
  const namespace = flags.namespace ?? (await findAccess(flags, process.env))?.namespace ?? 'default';
  const { openManifests } = await import('./input.ts');
  return { ...(await openManifests(flags.filename, namespace, log)), namespace };
}
