// The policy of one pass of `ensure --interval`. A pass does not wait for a missing object, a rollout or a server, because
// the next pass will look again. It returns its problems instead of logging or throwing them.

import { Failure } from '../common/failure.ts';
import { formatTime } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import { secretRefOf } from '../options/options.ts';
import {
  checkRenewalTime,
  ensureOnce,
  logNotice,
  type Memory,
  type Problem,
  ProblemFailure,
  RETRY_AT_ONCE_CODES,
  type RunPolicy,
  type RunWorkspace,
  runRounds,
} from '../rotation/index.ts';
import type { TargetRef } from '../targets/selection.ts';

/**
 * A timed drop can stay blocked for weeks, by probes that take seconds to time out. The pause before the next attempt
 * makes such attempts take only this share of the loop's time, so that they seldom delay a repair.
 */
const BLOCKED_DROP_SHARE = 0.1;

export interface PassResult {
  problems: Problem[];
  /** The time at which the next renewal, promotion or drop is due, by the workspace's clock. */
  nextWorkAt: number;
  /** The memory for the next pass. */
  memory: Memory;
  /** The targets that the flags select, or undefined if the pass could not read them. */
  selectedTargets: TargetRef[] | undefined;
}

export async function runPass(workspace: RunWorkspace, memory: Memory): Promise<PassResult> {
  const { options, log } = workspace;
  const shouldRetry = ({ code }: Failure): boolean => RETRY_AT_ONCE_CODES.includes(code);
  const policy: RunPolicy = {
    failureOf: (failures) => failures.find(shouldRetry),
    shouldRetry,
    report(notice) {
      if (notice.type === 'postponed')
        log.info(`${notice.message} The certificate will be promoted automatically after ${formatTime(notice.until)}.`);
      else if (notice.type !== 'problem') logNotice(log, notice);
    },
  };
  const { result, lastRound } = await runRounds(workspace, memory, policy, async (round) => {
    const ensured = await ensureOnce(round);
    round.add(checkRenewalTime(round.context, ensured.secret, round.problems));
    return ensured;
  });

  const { problems, nextWorkAt, selectedTargets } = lastRound;
  if (result instanceof Failure) {
    if (result.code === 'interrupted') throw result;
    if (!lastRound.failures.includes(result)) problems.push(problemOf(result, displayName(secretRefOf(options))));
  }
  return { problems, nextWorkAt, selectedTargets, memory: withDropPause(lastRound.memory) };
}

function problemOf(failure: Failure, secretName: string): Problem {
  const specific = failure instanceof ProblemFailure ? failure : undefined;
  const { problem: message, remedy } = failure;
  return { code: specific?.problemCode ?? 'pass-failed', object: specific?.object ?? secretName, message, remedy };
}

function withDropPause(memory: Memory): Memory {
  if (!memory.blockedDrop) return memory;
  const { startedAt, endedAt } = memory.blockedDrop;
  const retryAt = startedAt + (endedAt - startedAt) / BLOCKED_DROP_SHARE;
  return { ...memory, blockedDrop: { ...memory.blockedDrop, retryAt } };
}
