// The state that the steps share while they work on one Secret, and the loop that repeats them.

import { writeSecretToManifests } from '../backends/cluster-secrets.ts';
import type { Workspace } from '../backends/workspace.ts';
import { Failure } from '../common/failure.ts';
import type { Log, LogDetails } from '../common/log.ts';
import { retryWithBackoff } from '../common/retry.ts';
import { formatTime } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import { secretRefOf } from '../options/options.ts';
import { probeServers } from '../probe/probe.ts';
import { layoutKeys } from '../secret/layout.ts';
import type { KeyPair, SecretState } from '../secret/state.ts';
import { DeferredLog } from './deferred-log.ts';
import { Memory } from './memory.ts';
import { MOMENTARY_CODES, Problems, TRANSIENT_CODES } from './problems.ts';
import { SecretReader } from './secret-reader.ts';

export interface Run extends Workspace {
  secretReader: SecretReader;
  /** Makes the TLS handshakes with the servers. */
  probeServers: typeof probeServers;
  memory: Memory;
  deferredLog: DeferredLog;
  /** The problems that this attempt has gone on from. */
  problems: Problems;
  /** The times at which a step will have something to do, by the run's clock. The loop of --interval wakes for them. */
  dueTimes: number[];
}

/** Repeats `attempt` from its first read until it succeeds, fails permanently or runs out of time. */
export async function retryUntilDone(
  workspace: Workspace,
  attempt: (run: Run) => Promise<SecretState>,
): Promise<SecretState> {
  const { options, manifests, log, writesToCluster, mergesWithCluster } = workspace;
  const shared = sharedByAttempts(workspace, new Memory());
  const problemLog = { error: log.error, warn: (message: string) => shared.deferredLog.warn(message) };
  const nextAttempt = async (): Promise<SecretState> => {
    const run = startAttempt(shared, problemLog);
    const state = await attempt(run);
    run.problems.throwIfAny();
    return state;
  };
  const isTransient = ({ code }: Failure): boolean =>
    TRANSIENT_CODES.includes(code) && (writesToCluster || code !== 'missing');
  const state = await retryWithBackoff(workspace, nextAttempt, isTransient).finally(() => shared.deferredLog.flush());
  if (mergesWithCluster && manifests) await writeSecretToManifests(manifests.store, state, options);
  return state;
}

/**
 * Runs one pass of --interval. A pass does not wait for a missing object, a rollout or a server, because the next pass
 * will look again. It returns its problems instead of logging or throwing them.
 */
export async function runPass(
  workspace: Workspace,
  memory: Memory,
  attempt: (run: Run) => Promise<unknown>,
): Promise<Pick<Run, 'problems' | 'dueTimes'>> {
  const shared = sharedByAttempts(workspace, memory);
  const noLog = { error: (): void => {}, warn: (): void => {} };
  let run = startAttempt(shared, noLog);
  const nextAttempt = async (): Promise<void> => {
    run = startAttempt(shared, noLog);
    await attempt(run);
    run.problems.throwIfMomentary();
  };
  try {
    await retryWithBackoff(workspace, nextAttempt, ({ code }) => MOMENTARY_CODES.includes(code));
  } catch (error) {
    if (!(error instanceof Failure) || error.code === 'interrupted') throw error;
    run.problems.fail(error);
  }
  shared.deferredLog.flush();
  return run;
}

type SharedByAttempts = Omit<Run, 'problems' | 'dueTimes'>;

function sharedByAttempts(workspace: Workspace, memory: Memory): SharedByAttempts {
  const secretReader = new SecretReader(workspace, memory);
  return { ...workspace, secretReader, probeServers, memory, deferredLog: new DeferredLog(workspace.log) };
}

function startAttempt(shared: SharedByAttempts, problemLog: Pick<Log, 'warn' | 'error'>): Run {
  shared.deferredLog.startAttempt();
  return { ...shared, problems: new Problems(displayName(secretRefOf(shared.options)), problemLog), dueTimes: [] };
}

/** Returns the fields that describe a certificate in a log line. */
export function logDetails(state: SecretState, { chain: [leaf] }: KeyPair = state.live): LogDetails {
  return {
    hosts: leaf && [...leaf.hosts],
    keyType: leaf?.keyType,
    expires: leaf && formatTime(leaf.notAfter),
    keys: layoutKeys(state.layout),
  };
}
