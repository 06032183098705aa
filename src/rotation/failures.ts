import { Failure, type FailureCode, orFailure } from '../common/failure.ts';
import type { Run } from './run.ts';

/** These pass, or may. */
const TRANSIENT: FailureCode[] = ['conflict', 'missing', 'unavailable'];
/** These concern one object, so the others are still written. */
export const OF_ONE_OBJECT: FailureCode[] = [...TRANSIENT, 'denied', 'rejected'];

/** What goes wrong in one round while it carries on with the rest. */
export class Failures {
  readonly #all: Failure[] = [];

  constructor(private readonly run: Run) {}

  add(failure: Failure): void {
    this.#all.push(failure);
    if (!TRANSIENT.includes(failure.code)) this.run.log.error(failure.message);
  }

  /** Undefined if the work fails with one of the codes. */
  async gather<T>(work: Promise<T>, codes: FailureCode[]): Promise<T | undefined> {
    const result = await orFailure(work, ...codes);
    if (!(result instanceof Failure)) return result;
    this.add(result);
    return undefined;
  }

  throwIfAny(): void {
    if (this.#all.length > 0) throw this.combined();
  }

  /** Lasting failures are in the log already. While any may pass, the round is worth another try. */
  combined(...first: Failure[]): Failure {
    const failures = [...first, ...this.#all];
    if (failures[0] && failures.length === 1) return failures[0];
    const transient = failures.filter(({ code }) => TRANSIENT.includes(code));
    const waits = transient.filter(({ code }) => code !== 'conflict');
    const causes = waits.length > 0 ? waits : transient;
    if (!causes[0]) return this.run.failure('rejected', { type: 'steps-failed', count: failures.length });

    const join = (sentences: string[]): string => [...new Set(sentences)].join(' ');
    return new Failure(
      causes[0].code,
      join(causes.map(({ problem }) => problem)),
      join(causes.map(({ remedy }) => remedy)),
      { retryAfter: Math.max(...causes.map(({ retryAfter }) => retryAfter)) },
    );
  }
}
