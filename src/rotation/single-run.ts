// The policy of a run without --interval: it waits for missing objects, rollouts and servers until --timeout, and it fails
// at its end if any step has failed.

import { writeSecretToManifests } from '../backends/cluster-secrets.ts';
import { Failure } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { formatTime } from '../common/time.ts';
import type { SecretState } from '../secret/state.ts';
import { EMPTY_MEMORY } from './memory.ts';
import type { RunPolicy } from './round.ts';
import { type RunSteps, type RunWorkspace, runRounds } from './runner.ts';
import { type Notice, problemText, RETRY_UNTIL_TIMEOUT_CODES } from './step/index.ts';

/** Returns the Secret as the run has left it, or throws the failure with which the process exits. */
export async function runToCompletion(workspace: RunWorkspace, steps: RunSteps): Promise<SecretState> {
  const { options, manifests, log, writesToCluster, mergesWithCluster } = workspace;
  const policy: RunPolicy = {
    failureOf: combineFailures,
    shouldRetry: (failure) => isTransient(failure) && (writesToCluster || failure.code !== 'missing'),
    onFailure(failure) {
      if (failure.code === 'usage') throw failure;
      // The run may go on waiting for something else, and the user should not have to wait to see this error.
      if (!isTransient(failure)) log.error(failure.message);
    },
    report: (notice) => logNotice(log, notice),
  };
  const { result } = await runRounds(workspace, EMPTY_MEMORY, policy, steps);
  if (result instanceof Failure) throw result;
  if (mergesWithCluster && manifests) await writeSecretToManifests(manifests.store, result, options);
  return result;
}

/** Logs a notice, except for a failure, which the run reports when it ends. */
export function logNotice(log: Log, notice: Notice): void {
  if (notice.type === 'unchanged') log.unchanged(notice.object, notice.message, notice.details);
  else if (notice.type === 'info') log.info(notice.message);
  else if (notice.type === 'warning') log.warn(notice.message, notice.identity);
  else if (notice.type === 'postponed')
    log.warn(`${notice.message} Run the command again after ${formatTime(notice.until)}.`);
  else if (!notice.failure) log.warn(problemText(notice));
}

function isTransient({ code }: Failure): boolean {
  return RETRY_UNTIL_TIMEOUT_CODES.includes(code);
}

/**
 * Returns one failure that stands for all of them. It is transient if any of them is, so that the run tries again. The
 * permanent ones have already been logged.
 */
export function combineFailures(all: Failure[]): Failure | undefined {
  // After a permanent failure, such as a denied restart, a rollout or a server is no longer worth waiting for.
  const hasPermanent = !all.every(isTransient);
  const failures = all.filter(({ code }) => !hasPermanent || code !== 'pending');
  if (failures.length <= 1) return failures[0];
  const transient = failures.filter(isTransient);
  // A conflict is resolved by the next read, so any other cause explains a wait better.
  const lasting = transient.filter(({ code }) => code !== 'conflict');
  const causes = lasting.length > 0 ? lasting : transient;
  if (!causes[0]) {
    const remedy = 'Fix the errors above, then run the command again. The changes that succeeded are kept.';
    return new Failure('rejected', `${failures.length} steps failed.`, remedy);
  }

  const join = (sentences: string[]): string => [...new Set(sentences)].join(' ').trim();
  const retryAfterMs = Math.max(...causes.map((cause) => cause.retryAfterMs));
  const problem = join(causes.map((cause) => cause.problem));
  return new Failure(causes[0].code, problem, join(causes.map(({ remedy }) => remedy)), { retryAfterMs });
}
