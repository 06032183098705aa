import type { Clock } from '../common/clock.ts';
import type { Failure, FailureCode } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { retrying } from '../common/retry.ts';
import type { Store } from '../kube/store.ts';
import type { Obstacle, Outcome } from './outcomes.ts';

/** Puts what happened into words. */
export interface Reporter {
  report(...outcomes: Outcome[]): void;
  failure(code: FailureCode, obstacle: Obstacle): Failure;
}

/** All that a command needs from outside. */
export interface Run extends Reporter {
  store: Store;
  log: Log;
  clock: Clock;
  dryRun: boolean;
  /** Manifests stand in for the cluster. */
  offline: boolean;
}

/** Repeats read, decide and write from the start until it goes through. */
export function untilDone<T>(run: Run, attempt: () => Promise<T>): Promise<T> {
  // Nothing comes late into a file, and a dry run is asked about the present.
  const waits = !run.offline && !run.dryRun;
  return retrying(
    run,
    attempt,
    ({ code }) => code === 'conflict' || code === 'unavailable' || (waits && code === 'missing'),
  );
}
