// Collects the problems of one attempt, so that a step that fails does not stop the steps that can still succeed. A
// single run fails at its end, and `ensure --interval` reports the problems and goes on.

import { catchFailure, Failure, type FailureCode } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { REFUSAL_CODES } from './refusal.ts';

/** These failures are retried at once. A single run also retries the others in TRANSIENT_CODES, until --timeout. */
export const MOMENTARY_CODES: FailureCode[] = ['conflict', 'unavailable'];
export const TRANSIENT_CODES: FailureCode[] = [...MOMENTARY_CODES, 'missing', 'pending'];
/** These failures concern a single object, so the other objects are still written. */
export const PER_OBJECT_FAILURE_CODES: FailureCode[] = [...TRANSIENT_CODES, ...REFUSAL_CODES];

/**
 * The kinds of problem. A severe problem leads to an expired certificate unless someone acts, so it makes the pod of
 * --interval not ready. The codes appear in metrics, Events and alert rules, and must not change.
 */
export const PROBLEM_KINDS = {
  'pass-failed': { isSevere: true },
  'renewal-overdue': { isSevere: true },
  'server-not-reloaded': { isSevere: true },
  'other-writer': { isSevere: false },
  'target-missing': { isSevere: false },
  'workload-missing': { isSevere: false },
  'owner-missing': { isSevere: false },
  'no-host': { isSevere: false },
  'drop-overdue': { isSevere: false },
  'adoption-blocked': { isSevere: false },
  'renew-before-too-long': { isSevere: false },
};
export type ProblemCode = keyof typeof PROBLEM_KINDS;

export interface Problem {
  code: ProblemCode;
  /** The display name of the object that has the problem. */
  object: string;
  message: string;
  remedy: string;
}

export function problemText({ message, remedy }: Problem): string {
  return `${message} ${remedy}`.trim();
}

export class Problems {
  readonly all: Problem[] = [];
  readonly #failures: Failure[] = [];

  /** A problem concerns the Secret `secretName`, unless it names another object. */
  constructor(
    private readonly secretName: string,
    private readonly log: Pick<Log, 'warn' | 'error'>,
  ) {}

  /** Records a problem that makes a single run exit with 1. Returns the failure, for a step that cannot go on to throw. */
  fail(failure: Failure, code: ProblemCode = 'pass-failed', object = this.secretName): Failure {
    if (this.#failures.includes(failure)) return failure;
    this.#failures.push(failure);
    this.all.push({ code, object, message: failure.problem, remedy: failure.remedy });
    if (!TRANSIENT_CODES.includes(failure.code)) this.log.error(failure.message);
    return failure;
  }

  /** Records a problem that is only a warning in a single run. */
  warn(code: ProblemCode, message: string, remedy = '', object = this.secretName): void {
    const problem = { code, object, message, remedy };
    this.all.push(problem);
    this.log.warn(problemText(problem));
  }

  /** Returns the result of `work`. If that fails with one of the codes, records the failure and returns undefined. */
  async collect<T>(work: Promise<T>, codes: FailureCode[]): Promise<T | undefined> {
    const result = await catchFailure(work, ...codes);
    if (!(result instanceof Failure)) return result;
    this.fail(result);
    return undefined;
  }

  get hasFailure(): boolean {
    return this.#failures.length > 0;
  }

  throwIfAny(): void {
    if (this.hasFailure) throw this.combined();
  }

  throwIfMomentary(): void {
    const failure = this.#failures.find(({ code }) => MOMENTARY_CODES.includes(code));
    if (failure) throw failure;
  }

  /**
   * Returns one failure that stands for all of them. It is transient if any of them is, so that the run tries again.
   * The permanent ones have already been logged.
   */
  combined(...first: Failure[]): Failure {
    const all = [...first, ...this.#failures];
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
