import type { Store } from './store/store.ts';

export type Details = Record<string, string | string[] | undefined>;
export type Verb =
  'create' | 'recreate' | 'replace' | 'update' | 'stage' | 'promote' | 'discard' | 'drop' | 'patch' | 'write';

/** A line is said once in a run, however often a round repeats it. */
export interface Log {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  /** "Created <what>", or in a dry run "Would create <what>". */
  changed(object: string, verb: Verb, what: string, details?: Details): void;
  /** Left unsaid if the run has already reported on the object. */
  unchanged(object: string, message: string, details?: Details): void;
  /** What is going on now. Shown only on a terminal, once the run has lasted a second. */
  progress(activity: string): void;
}

export interface Clock {
  now(): number;
  /** Rejects when the run is out of time or told to stop. */
  sleep(milliseconds: number): Promise<void>;
  /** Puts off the deadline and SIGTERM until `work` is done. */
  uninterrupted<T>(work: () => Promise<T>): Promise<T>;
}

/** All that a command needs from outside. */
export interface Run {
  store: Store;
  log: Log;
  clock: Clock;
  dryRun: boolean;
  /** Manifests stand in for the cluster. */
  offline: boolean;
}
