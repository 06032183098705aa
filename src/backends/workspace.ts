// Opens the store that a command works on: the cluster, the manifests, or both with --live.

import { catchFailure } from '../common/failure.ts';
import type { Log, ProcessLog } from '../common/log.ts';
import type { Clock } from '../common/time.ts';
import type { Store } from '../kube/store.ts';
import type { CommandName, Options } from '../options/flags.ts';
import { requestTimeoutOf, selectsTargets, timeoutOf, withTargets } from '../options/options.ts';
import { findTargetsCallingNamespace } from '../targets/read.ts';
import type { ClusterAccess } from './cluster/access.ts';
import { type ApiStore, createApiStore } from './cluster/api-store.ts';
import { type Connection, connect } from './cluster/connection.ts';
import { findClusterAccess, noClusterFailure } from './cluster/find-access.ts';
import { withClusterSecrets } from './cluster-secrets.ts';
import type { ManifestSet } from './files/manifest-store.ts';
import { inferChartNamespace, inferNamespaceFromServices } from './files/namespace.ts';
import { createOverlay } from './overlay.ts';

/** Describes one invocation of the program. */
export interface CommandContext {
  command: CommandName;
  options: Options;
  log: Log;
  clock: Clock;
}

/** Describes an invocation with --interval. Each pass has a clock of its own. */
export interface LoopContext {
  options: Options;
  log: ProcessLog;
  /** Aborts at SIGTERM or SIGINT. Its reason is a Failure that names the signal. */
  interrupt: AbortSignal;
  /** Returns a message for any error, which never contains a key or a token. */
  describeError(error: unknown): string;
}

export interface CommandResult {
  /** The text for stdout. It is buffered until the command ends, so that a failed run prints nothing. */
  output: string[];
  exitCode?: number;
}

/** Says what the steps of a run are allowed to do. */
export interface RunMode {
  /** True with -f. Writes go into the manifests, and so take effect only when those are applied. */
  usesManifests: boolean;
  /** True with -f and --live. The run writes to the manifests, but keeps the Secrets and CAs that the cluster has. */
  mergesWithCluster: boolean;
  /** True if the Secrets and CA bundles are those that running servers use. A manifest's may be a vendor's samples. */
  readsCluster: boolean;
  /** True if the run waits for the API servers' caches before a promotion. */
  shouldSettle: boolean;
  /**
   * True without -f and --dry-run. Only such a run waits for a missing object or a rollout, because manifests do not
   * change during a run, and a dry run reports on the current state.
   */
  writesToCluster: boolean;
}

/** Holds what a command works with: its options, its log and clock, and the stores that it has opened. */
export interface Workspace extends CommandContext, RunMode {
  /**
   * The options from the command line, for use in suggested commands. `options` may also contain discovered targets, or
   * the settings of a cert-manager Certificate.
   */
  cliOptions: Options;
  store: Store;
  /** Gives direct access to the cluster. It is also set with --live, where `store` holds the manifests. */
  cluster?: ApiStore | undefined;
  manifests?: ManifestSet | undefined;
  /** True with -f if a cluster is configured, but neither --live nor --live=false says whether to read it. */
  hasUnreadCluster?: boolean;
}

export function runModeOf({ filename, live, dryRun }: Options): RunMode {
  const usesManifests = filename.length > 0;
  const mergesWithCluster = usesManifests && live === true;
  const readsCluster = !usesManifests || mergesWithCluster;
  return {
    usesManifests,
    mergesWithCluster,
    readsCluster,
    shouldSettle: readsCluster && !dryRun,
    writesToCluster: !usesManifests && !dryRun,
  };
}

export async function openWorkspace(context: CommandContext): Promise<Workspace> {
  const { command, options, log, clock } = context;
  const mode = runModeOf(options);
  const access = mode.readsCluster ? await findClusterAccess(options, process.env) : undefined;
  const cluster = mode.readsCluster ? openCluster(context, access) : undefined;
  const manifests = mode.usesManifests ? await readManifests(options.filename, log) : undefined;
  let namespace = options.namespace;
  namespace ??= manifests ? await defaultNamespaceFor(context, manifests) : access?.namespace;
  namespace ??= 'default';
  manifests?.setNamespace(namespace);

  let source = manifests?.store ?? cluster;
  if (manifests && cluster) source = withClusterSecrets(manifests.store, cluster, log);
  if (!source) throw noClusterFailure(process.env);
  const store = options.dryRun ? createOverlay(source) : source;
  const cliOptions = { ...options, namespace };
  const shouldDiscoverTargets =
    mode.usesManifests && options.secretName && command !== 'create' && !selectsTargets(cliOptions);
  return {
    ...context,
    ...mode,
    cliOptions,
    options: shouldDiscoverTargets
      ? withTargets(cliOptions, await findTargetsCallingNamespace(store, namespace, command === 'status'))
      : cliOptions,
    clock: cluster ? { ...clock, now: cluster.now, authoritative: true } : clock,
    store,
    cluster,
    manifests,
    hasUnreadCluster: await hasUnreadCluster(context),
  };
}

/** Returns the updated manifests as the command's output. There is no output without -f, or in a dry run. */
export async function manifestOutput({ manifests, options }: Workspace): Promise<CommandResult> {
  return { output: manifests && !options.dryRun ? await manifests.print() : [] };
}

/** Returns a connection to the cluster whose requests end when the signal aborts. */
export async function openConnection(options: Options, signal: AbortSignal, timeoutMs: number): Promise<Connection> {
  const access = await findClusterAccess(options, process.env);
  if (!access) throw noClusterFailure(process.env);
  return connect(access, process.env, signal, timeoutMs);
}

async function hasUnreadCluster({ command, options }: CommandContext): Promise<boolean> {
  if (options.filename.length === 0 || options.live !== undefined) return false;
  if (command !== 'ensure' && command !== 'status') return false;
  // A kubeconfig that cannot be read still shows that the user has a cluster.
  return (await catchFailure(findClusterAccess(options, process.env), 'input')) !== undefined;
}

async function readManifests(filenames: string[], log: Log): Promise<ManifestSet> {
  const { openManifests } = await import('./files/input.ts');
  return openManifests(filenames, log);
}

function openCluster({ command, options, log, clock }: CommandContext, access: ClusterAccess | undefined): ApiStore {
  if (!access) throw noClusterFailure(process.env);
  // One request may use a quarter of --timeout, so that a failing request leaves time for the others. `status` does not
  // retry, so it gives its only attempt that whole quarter.
  const requestBudgetMs = timeoutOf(options) / 4;
  const skipRetries = command === 'status';
  const connection = connect(
    access,
    process.env,
    clock.signal,
    skipRetries ? requestBudgetMs : requestTimeoutOf(options),
  );
  log.debug(`Using ${connection.address} as ${connection.identity}.`);
  log.progress(`Contacting the API server at ${connection.address}`);
  return createApiStore(connection, { log, clock }, skipRetries ? 0 : requestBudgetMs);
}

/** Returns the namespace for objects in the manifests that do not specify one. */
async function defaultNamespaceFor(
  { command, options }: CommandContext,
  manifests: ManifestSet,
): Promise<string | undefined> {
  let implied = options.secretName ? undefined : await inferChartNamespace(manifests.store);
  if (command === 'status' && !options.secretName) implied ??= await inferNamespaceFromServices(manifests);
  // The `manifests` command must print the same output on every machine, so it ignores the kubeconfig's namespace.
  if (command === 'manifests') return implied;
  return implied ?? (await findClusterAccess(options, process.env))?.namespace;
}
