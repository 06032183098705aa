// Holds back the messages that say how a run left things, because a later step or attempt may still change that.

import type { Log } from '../common/log.ts';

/**
 * Takes the messages about a state, such as "is up to date" or "is not live yet", and logs only those of the run's last
 * attempt. A message about a write belongs in the log instead, since the next attempt would not repeat it.
 */
export class DeferredLog implements Pick<Log, 'info' | 'warn' | 'unchanged'> {
  #pending: (() => void)[] = [];

  constructor(private readonly log: Log) {}

  info(message: string): void {
    this.#pending.push(() => this.log.info(message));
  }

  warn(message: string): void {
    this.#pending.push(() => this.log.warn(message));
  }

  unchanged(...line: Parameters<Log['unchanged']>): void {
    this.#pending.push(() => this.log.unchanged(...line));
  }

  startAttempt(): void {
    this.#pending = [];
  }

  flush(): void {
    for (const write of this.#pending.splice(0)) write();
  }
}
