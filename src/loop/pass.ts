// The policy of one pass of `ensure --interval`. A pass does not wait for a missing object, a rollout or a server, because
// the next pass will look again. It returns its problems instead of logging or throwing them.

import { Failure } from '../common/failure.ts';
import { formatTime, MINUTE } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import { secretRefOf } from '../options/options.ts';
import { probeServers } from '../probe/probe.ts';
import {
  ensureOnce,
  logNotice,
  type Memory,
  PROBLEM_KINDS,
  type Problem,
  ProblemFailure,
  RETRY_AT_ONCE_CODES,
  type RunPolicy,
  type RunWorkspace,
  runRounds,
} from '../rotation/index.ts';
import type { TargetRef } from '../targets/selection.ts';

/** While nothing changes and there is no severe problem, the servers are probed this often. */
const PROBE_INTERVAL = 10 * MINUTE;

/** Some controllers edit a target every second. After this many changes that needed no repair, the probes get to finish. */
const MAX_INTERRUPTIONS = 3;

/**
 * A timed drop can stay blocked for weeks, by probes that take seconds to time out. The pause before the next attempt
 * makes such attempts take only this share of the loop's time.
 */
const BLOCKED_DROP_SHARE = 0.1;

/** Runs `work` with a signal that aborts when the Secret or a target changes. */
export type UntilChange = <T>(work: (change: AbortSignal) => Promise<T>) => Promise<T>;

export interface PassResult {
  problems: Problem[];
  /** The time at which the steps have something to do, such as a renewal or a drop, by the workspace's clock. */
  nextWorkAt: number;
  /** The time at which the servers should be probed again, even if there is nothing else to do. */
  nextProbeAt: number;
  /** The memory for the next pass. */
  memory: Memory;
  /** The targets that the flags select, or undefined if the pass could not read them. */
  selectedTargets: TargetRef[] | undefined;
}

export async function runPass(workspace: RunWorkspace, memory: Memory, untilChange: UntilChange): Promise<PassResult> {
  const { options, probeServers: probe = probeServers } = workspace;
  // A change ends the probes, so that a probe which hangs never delays a repair. The next pass probes again.
  let wasInterrupted = false;
  const probeUntilChange: typeof probeServers = (context, ...rest) =>
    untilChange(async (change) => {
      const probes = await probe({ ...context, interrupt: change }, ...rest);
      wasInterrupted ||= change.aborted;
      return probes;
    });
  const earlierInterruptions = memory.observation?.interruptions ?? 0;
  const passWorkspace = {
    ...workspace,
    probeServers: earlierInterruptions < MAX_INTERRUPTIONS ? probeUntilChange : probe,
  };
  const { result, lastRound } = await runRounds(passWorkspace, memory, passPolicy(workspace), ensureOnce);

  const { problems, nextWorkAt, selectedTargets } = lastRound;
  if (result instanceof Failure) {
    if (result.code === 'interrupted') throw result;
    if (!lastRound.failures.includes(result)) problems.push(problemOf(result, displayName(secretRefOf(options))));
  }

  const { observation } = lastRound.memory;
  const periodicProbeAt = (observation?.observedAt ?? Number.POSITIVE_INFINITY) + PROBE_INTERVAL;
  const mustProbeAgain = wasInterrupted || problems.some(({ code }) => PROBLEM_KINDS[code].isSevere);
  // The judgement may change at `nextWorkAt`, and must not do so on the basis of old probes.
  const reuseUntil = mustProbeAgain ? 0 : Math.min(periodicProbeAt, nextWorkAt);
  const hasRepaired = lastRound.memory.wipes.repairCount > memory.wipes.repairCount;
  const interruptions = wasInterrupted && !hasRepaired ? earlierInterruptions + 1 : 0;
  return {
    problems,
    nextWorkAt,
    // A pass that has not got as far as the probes must not make the loop spin.
    nextProbeAt: periodicProbeAt > workspace.clock.now() ? periodicProbeAt : Number.POSITIVE_INFINITY,
    selectedTargets,
    memory: {
      ...withDropPause(lastRound.memory),
      observation: observation && { ...observation, reuseUntil, interruptions },
    },
  };
}

function passPolicy({ log }: RunWorkspace): RunPolicy {
  const shouldRetry = ({ code }: Failure): boolean => RETRY_AT_ONCE_CODES.includes(code);
  return {
    failureOf: (failures) => failures.find(shouldRetry),
    shouldRetry,
    report(notice) {
      if (notice.type === 'postponed')
        log.info(`${notice.message} The certificate will be promoted automatically after ${formatTime(notice.until)}.`);
      else if (notice.type !== 'problem') logNotice(log, notice);
    },
  };
}

function problemOf(failure: Failure, secretName: string): Problem {
  const specific = failure instanceof ProblemFailure ? failure : undefined;
  const { problem: message, remedy } = failure;
  return { code: specific?.problemCode ?? 'pass-failed', object: specific?.object ?? secretName, message, remedy };
}

function withDropPause(memory: Memory): Memory {
  if (!memory.blockedDrop) return memory;
  const { startedAt, endedAt, minPause } = memory.blockedDrop;
  const retryAt = startedAt + Math.max(minPause, (endedAt - startedAt) / BLOCKED_DROP_SHARE);
  return { ...memory, blockedDrop: { ...memory.blockedDrop, retryAt } };
}
