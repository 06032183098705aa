// Describes why a step has to wait, and turns that into a problem.

import { Failure, type FailureCode } from '../../common/failure.ts';
import type { ProblemCode } from './problems.ts';
import { failed, type ProblemNotice, problem } from './result.ts';

/**
 * The failure that each kind of obstacle causes. A single run waits for `pending` and `missing` until --timeout, and exits
 * at once for `rejected`.
 */
const FAILURE_CODES = {
  /** A selected target could not be read or patched. That target has failed the run already, with its own cause. */
  'failed-target': undefined,
  /** A named target is missing, and its name may be a typo for a target that the run may not list. */
  'unverified-name': 'missing',
  /** The step would break entries that the flags do not select. */
  'unselected-entries': 'rejected',
  'no-entries': 'rejected',
  rollout: 'pending',
  'outdated-server': 'pending',
  'unknown-server': 'pending',
  /** A server will not load the live certificate unless someone acts. */
  'stuck-server': 'rejected',
} satisfies Record<string, FailureCode | undefined>;
export type ObstacleCode = keyof typeof FAILURE_CODES;

export interface Obstacle {
  code: ObstacleCode;
  /** One or more whole sentences. */
  problem: string;
  remedy: string;
  /** How long a single run should pause before it looks again. */
  retryAfterMs?: number;
}

/** The step that an obstacle holds up. */
export interface BlockedStep {
  code: ProblemCode;
  /** The sentence before the obstacle's problem, which says what has not happened. */
  summary?: string;
  /** The sentence after the obstacle's problem, which says what follows from the wait. */
  consequence?: string;
  /** If this is false, a single run only warns, and leaves the step to a later run. */
  failsRun: boolean;
}

export function reportObstacle(obstacle: Obstacle, step: BlockedStep): ProblemNotice {
  const message = [step.summary, obstacle.problem, step.consequence].filter(Boolean).join(' ');
  const failureCode = FAILURE_CODES[obstacle.code];
  if (!step.failsRun || !failureCode) return problem(step.code, message, obstacle.remedy);
  return failed(
    new Failure(failureCode, message, obstacle.remedy, { retryAfterMs: obstacle.retryAfterMs ?? 0 }),
    step.code,
  );
}
