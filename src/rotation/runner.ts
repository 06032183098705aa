// Repeats the rounds of a command until the work is done, fails for good or runs out of time. Both a single run and a pass
// of --interval use this function, each with its own policy.

import type { Workspace } from '../backends/workspace.ts';
import { Failure } from '../common/failure.ts';
import { retryWithBackoff } from '../common/retry.ts';
import { probeServers } from '../probe/probe.ts';
import type { SecretState } from '../secret/state.ts';
import { NO_RUN_HISTORY } from './issuing/index.ts';
import type { Memory } from './memory.ts';
import { Round, type RunPolicy } from './round.ts';
import type { StepContext } from './step/index.ts';

/** A workspace that may bring its own way to reach the servers. By default, they are probed over the network. */
export type RunWorkspace = Workspace & Partial<Pick<StepContext, 'probeServers'>>;

export interface RoundResult {
  /** The Secret as the round has left it. */
  secret: SecretState;
  /** True if this round's writes have made way for an earlier step, so that the next round should follow at once. */
  needsAnotherRound?: boolean;
}

export type RunSteps = (round: Round) => Promise<RoundResult>;

export interface RunOutcome {
  /** The Secret as the run has left it, or the failure that ended the run. */
  result: SecretState | Failure;
  /** The last round has the run's problems, the time of its next work and the new memory. */
  lastRound: Round;
}

export async function runRounds(
  workspace: RunWorkspace,
  memory: Memory,
  policy: RunPolicy,
  steps: RunSteps,
): Promise<RunOutcome> {
  const context = { probeServers, ...workspace };
  let round = new Round(context, { ...memory, run: NO_RUN_HISTORY }, policy);

  async function runUntilFailureOrDone(): Promise<SecretState> {
    for (;;) {
      round = new Round(context, round.memory, policy);
      const { secret, needsAnotherRound } = await steps(round);
      round.stopIfFailed();
      if (!needsAnotherRound || round.failures.length > 0) return secret;
    }
  }

  try {
    const result = await retryWithBackoff(workspace, runUntilFailureOrDone, policy.shouldRetry);
    return { result, lastRound: round };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { result: error, lastRound: round };
  } finally {
    for (const notice of round.notices) policy.report(notice);
  }
}
