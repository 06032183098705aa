// Opens what a run works on: the cluster, the manifests, or with --live both.

import { type ApiStore, apiStore } from '../backends/cluster/api-store.ts';
import { connect } from '../backends/cluster/connection.ts';
import { findAccess, noAccess } from '../backends/cluster/find-access.ts';
import type { Manifests } from '../backends/files/manifest-store.ts';
import { withLiveSecrets } from '../backends/live.ts';
import { overlay } from '../backends/overlay.ts';
import { SECOND } from '../common/time.ts';
import type { OutcomeLog } from '../output/log.ts';
import type { Invocation } from '../output/remedies.ts';
import { createReporter } from '../output/reporter.ts';
import type { Run } from '../rotation/run.ts';
import type { CommandName } from './commands.ts';
import type { Deadline } from './deadline.ts';
import type { Flags, Typed } from './flags.ts';
import { readsCertificates, timeoutOf } from './options.ts';

/** One call of the program. */
export interface CommandContext {
  command: CommandName;
  flags: Flags;
  typed: Typed;
  log: OutcomeLog;
  deadline: Deadline;
}

export interface Backend {
  /** Where an object that names none is. */
  namespace: string;
  manifests: Manifests | undefined;
  runFor(invocation: Invocation): Run;
}

export async function openBackend(context: CommandContext): Promise<Backend> {
  const { flags, log, deadline } = context;
  const cluster = flags.filename.length === 0 || flags.live ? await openCluster(context) : undefined;
  const files = flags.filename.length > 0 ? await openFiles(context) : undefined;
  const store =
    files && cluster ? withLiveSecrets(files.manifests.store, cluster.store) : (files?.manifests ?? cluster)?.store;
  if (!store) throw noAccess(process.env);

  const dryRun = flags['dry-run'] ?? false;
  const shared = {
    store: dryRun ? overlay(store) : store,
    live: files && cluster?.store,
    log,
    clock: cluster ? { ...deadline, now: cluster.store.now, authoritative: true } : deadline,
    dryRun,
    offline: files !== undefined,
  };
  return {
    namespace: files?.namespace ?? cluster?.namespace ?? 'default',
    manifests: files?.manifests,
    runFor: (invocation) => ({ ...shared, ...createReporter(log, invocation) }),
  };
}

async function openCluster({
  command,
  flags,
  log,
  deadline,
}: CommandContext): Promise<{ store: ApiStore; namespace: string | undefined }> {
  const access = await findAccess(flags, process.env);
  if (!access) throw noAccess(process.env);
  // A quarter each, so that one bad request leaves time for the others. `status` tries once, and so must not cut a
  // slow one short.
  const quarter = timeoutOf(flags) / 4;
  const once = command === 'status';
  const connection = connect(access, process.env, deadline.signal, once ? quarter : Math.min(5 * SECOND, quarter));
  log.debug(`Using ${connection.address} as ${connection.identity}.`);
  log.progress(`Talking to ${connection.address}`);
  return {
    store: apiStore(connection, { log, clock: deadline }, once ? 0 : quarter),
    namespace: flags.namespace ?? access.namespace,
  };
}

async function openFiles({
  command,
  flags,
  log,
}: CommandContext): Promise<{ manifests: Manifests; namespace: string }> {
  const manifests = await (await import('./input.ts')).openManifests(flags.filename, '', log);
  let { namespace } = flags;
  if (readsCertificates(flags))
    namespace ??= await (await import('../commands/certificates.ts')).namespaceOfCertificates(manifests);
  // `manifests` is to print the same bytes anywhere.
  if (command !== 'manifests') namespace ??= (await findAccess(flags, process.env))?.namespace;
  namespace ??= 'default';
  manifests.setNamespace(namespace);
  return { manifests, namespace };
}
