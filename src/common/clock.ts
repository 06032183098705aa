export interface Clock {
  now(): number;
  /** Rejects when the run is out of time or told to stop. */
  sleep(milliseconds: number): Promise<void>;
  /** Puts off the deadline and SIGTERM until `work` is done. */
  uninterrupted<T>(work: () => Promise<T>): Promise<T>;
}
