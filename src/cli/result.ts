export const EXIT = { done: 0, failed: 1, usage: 2, unhealthy: 3 } as const;

export interface Result {
  exit: number;
  /** For stdout. Held back until here, so that a failure prints nothing. */
  output: string[];
}
