// Collects the failures of one attempt, so that a step that fails does not stop the steps that can still succeed.

import { catchFailure, Failure, type FailureCode } from '../common/failure.ts';
import type { Log } from '../common/log.ts';

/** These failures may go away if the run tries again. */
export const TRANSIENT_CODES: FailureCode[] = ['conflict', 'unavailable', 'missing', 'pending'];
/** These failures concern a single object, so the other objects are still written. */
export const PER_OBJECT_FAILURE_CODES: FailureCode[] = [...TRANSIENT_CODES, 'denied', 'rejected'];

export class FailureCollector {
  readonly #all: Failure[] = [];

  constructor(private readonly log: Log) {}

  add(failure: Failure): void {
    this.#all.push(failure);
    if (!TRANSIENT_CODES.includes(failure.code)) this.log.error(failure.message);
  }

  /** Returns the result of `work`. If that fails with one of the codes, records the failure and returns undefined. */
  async collect<T>(work: Promise<T>, codes: FailureCode[]): Promise<T | undefined> {
    const result = await catchFailure(work, ...codes);
    if (!(result instanceof Failure)) return result;
    this.add(result);
    return undefined;
  }

  get any(): boolean {
    return this.#all.length > 0;
  }

  throwIfAny(): void {
    if (this.any) throw this.combined();
  }

  /**
   * Returns one failure that stands for all of them. It is transient if any of them is, so that the run tries again.
   * The permanent ones have already been logged.
   */
  combined(...first: Failure[]): Failure {
    const all = [...first, ...this.#all];
    // After a permanent failure, such as a denied restart, a rollout or a server is no longer worth waiting for.
    const hasPermanent = all.some(({ code }) => !TRANSIENT_CODES.includes(code));
    const failures = all.filter(({ code }) => !hasPermanent || code !== 'pending');
    if (failures[0] && failures.length === 1) return failures[0];
    const transient = failures.filter(({ code }) => TRANSIENT_CODES.includes(code));
    // A conflict is resolved by the next read, so any other cause explains a wait better.
    const lasting = transient.filter(({ code }) => code !== 'conflict');
    const causes = lasting.length > 0 ? lasting : transient;
    if (!causes[0])
      return new Failure(
        'rejected',
        `${failures.length} steps failed.`,
        'Fix the errors above, then run the command again. The changes that succeeded are kept.',
      );

    const join = (sentences: string[]): string => [...new Set(sentences)].join(' ').trim();
    return new Failure(
      causes[0].code,
      join(causes.map(({ problem }) => problem)),
      join(causes.map(({ remedy }) => remedy)),
      { retryAfterMs: Math.max(...causes.map(({ retryAfterMs }) => retryAfterMs)) },
    );
  }
}
