import type { Clock } from '../common/clock.ts';
import { type Failure, type FailureCode, orFailure } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { retrying } from '../common/retry.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import type { SecretState } from '../secret/state.ts';
import type { Done, Obstacle, Outcome } from './outcomes.ts';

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
  /** With --live, the cluster that the manifests are for. It is only read. */
  live?: Store | undefined;
}

export function reported(run: Run, { state, outcomes }: Done): SecretState {
  run.report(...outcomes);
  return state;
}

/** Nothing comes late into a file, and a dry run is asked about the present. */
export function waits({ offline, dryRun }: Run): boolean {
  return !offline && !dryRun;
}

/** Repeats read, decide and write from the start until it goes through. */
export function untilDone<T>(run: Run, attempt: () => Promise<T>): Promise<T> {
  return retrying(
    run,
    attempt,
    ({ code }) => code === 'conflict' || code === 'unavailable' || (waits(run) && code === 'missing'),
  );
}

/** For a write that the run can do without: a refusal is returned, and RBAC is not waited for. */
export function updateIfAllowed({ store }: Run, before: KubeObject, after: KubeObject): Promise<KubeObject | Failure> {
  return orFailure(store.update(before, after, { optional: true }), 'denied', 'rejected');
}
