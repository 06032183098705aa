import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import { retrying } from '../common/retry.ts';
import type { Store } from '../kube/store.ts';

export type Details = Record<string, string | string[] | undefined>;
export type Verb =
  'create' | 'recreate' | 'replace' | 'update' | 'stage' | 'promote' | 'discard' | 'drop' | 'patch' | 'write';

export interface OutcomeLog extends Log {
  /** "Created <what>", or in a dry run "Would create <what>". */
  changed(object: string, verb: Verb, what: string, details?: Details): void;
  /** Left unsaid if the run has already reported on the object. */
  unchanged(object: string, message: string, details?: Details): void;
}

/** All that a command needs from outside. */
export interface Run {
  store: Store;
  log: OutcomeLog;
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
