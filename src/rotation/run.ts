// The state that the steps share while they work on one Secret, and the loop that repeats them.

import type { Backend } from '../backends/backend.ts';
import { writeSecretToManifests } from '../backends/cluster-secrets.ts';
import { Failure, isFailure } from '../common/failure.ts';
import type { Log, LogDetails } from '../common/log.ts';
import { retryWithBackoff } from '../common/retry.ts';
import { formatTime } from '../common/time.ts';
import { displayName, type KubeObject } from '../kube/objects.ts';
import type { WriteOptions } from '../kube/store.ts';
import { secretRefOf } from '../options/options.ts';
import { probeServers } from '../probe/probe.ts';
import { layoutKeys } from '../secret/layout.ts';
import type { KeyPair, SecretState } from '../secret/state.ts';
import { Memory } from './memory.ts';
import { MOMENTARY_CODES, Problems, TRANSIENT_CODES } from './problems.ts';
import { SecretReader } from './secret-reader.ts';
import { Summary } from './summary.ts';

export interface Run extends Backend {
  secretReader: SecretReader;
  /** Makes the TLS handshakes with the servers. */
  probeServers: typeof probeServers;
  memory: Memory;
  summary: Summary;
  /** The problems that this attempt has gone on from. */
  problems: Problems;
  /** The times at which a step will have something to do, by the run's clock. The loop of --interval wakes for them. */
  dueTimes: number[];
}

/** Repeats `attempt` from its first read until it succeeds, fails permanently or runs out of time. */
export async function retryUntilDone(
  backend: Backend,
  attempt: (run: Run) => Promise<SecretState>,
): Promise<SecretState> {
  const { options, manifests, log, canWait } = backend;
  const shared = sharedByAttempts(backend, new Memory());
  const problemLog = { error: log.error, warn: (message: string) => shared.summary.warn(message) };
  const nextAttempt = async (): Promise<SecretState> => {
    const run = startAttempt(shared, problemLog);
    const state = await attempt(run);
    run.problems.throwIfAny();
    return state;
  };
  const isTransient = ({ code }: Failure): boolean => TRANSIENT_CODES.includes(code) && (canWait || code !== 'missing');
  const state = await retryWithBackoff(backend, nextAttempt, isTransient).finally(() => shared.summary.flush());
  if (options.live && manifests) await writeSecretToManifests(manifests.store, state, options);
  return state;
}

/**
 * Runs one pass of --interval. A pass does not wait for a missing object, a rollout or a server, because the next pass
 * will look again. It returns its problems instead of logging or throwing them.
 */
export async function runPass(
  backend: Backend,
  memory: Memory,
  attempt: (run: Run) => Promise<unknown>,
): Promise<Pick<Run, 'problems' | 'dueTimes'>> {
  const shared = sharedByAttempts(backend, memory);
  const noLog = { error: (): void => {}, warn: (): void => {} };
  let run = startAttempt(shared, noLog);
  const nextAttempt = async (): Promise<void> => {
    run = startAttempt(shared, noLog);
    await attempt(run);
    run.problems.throwIfMomentary();
  };
  try {
    await retryWithBackoff(backend, nextAttempt, ({ code }) => MOMENTARY_CODES.includes(code));
  } catch (error) {
    if (!(error instanceof Failure) || error.code === 'interrupted') throw error;
    run.problems.fail(error);
  }
  shared.summary.flush();
  return run;
}

type SharedByAttempts = Omit<Run, 'problems' | 'dueTimes'>;

function sharedByAttempts(backend: Backend, memory: Memory): SharedByAttempts {
  const secretReader = new SecretReader(backend, memory);
  return { ...backend, secretReader, probeServers, memory, summary: new Summary(backend.log) };
}

function startAttempt(shared: SharedByAttempts, problemLog: Pick<Log, 'warn' | 'error'>): Run {
  shared.summary.startAttempt();
  return { ...shared, problems: new Problems(displayName(secretRefOf(shared.options)), problemLog), dueTimes: [] };
}

/** Makes an update that the run can do without. A refusal is returned instead of thrown, and a 403 is not retried. */
export async function updateIfAllowed(
  { store, command }: Run,
  before: KubeObject,
  after: KubeObject,
  options: WriteOptions = {},
): Promise<KubeObject | Failure> {
  try {
    return await store.update(before, after, { ...options, optional: true });
  } catch (error) {
    if (isFailure(error, 'denied', 'rejected')) return error;
    // `create` must not fail because of a webhook that the `patch` after it would repair.
    if (command === 'create' && error instanceof Failure && error.webhook) return error;
    throw error;
  }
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
