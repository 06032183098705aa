/** The time by which certificates are judged. */
export interface TimeSource {
  now(): number;
  /** It is the API server's. This machine's may be wrong. */
  authoritative: boolean;
}

export interface Clock extends TimeSource {
  /** Rejects when the run is out of time or told to stop. */
  sleep(milliseconds: number): Promise<void>;
  /** Puts off the deadline and SIGTERM until `work` is done. */
  uninterrupted<T>(work: () => Promise<T>): Promise<T>;
}
