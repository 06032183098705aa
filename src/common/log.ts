/** A line is said once in a run, however often a retry repeats it. */
export interface Log {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  /** What is going on now. Shown only on a terminal, once the run has lasted a second. */
  progress(activity: string): void;
}
