// The kinds of problem that a step can report, and the groups of failures that the steps treat alike.

import type { FailureCode } from '../../common/failure.ts';

/** The next attempt is likely to succeed, so both a single run and a pass of --interval start again. */
export const RETRY_AT_ONCE_CODES: FailureCode[] = ['conflict', 'unavailable'];
/** A single run also waits for a missing object, a rollout or a server. */
export const RETRY_UNTIL_TIMEOUT_CODES: FailureCode[] = [...RETRY_AT_ONCE_CODES, 'missing', 'pending'];
/** RBAC, validation or an admission webhook has rejected a write. */
export const REJECTED_WRITE_CODES: FailureCode[] = ['denied', 'rejected'];
/** These failures concern a single object, so the other objects are still written. */
export const PER_OBJECT_FAILURE_CODES: FailureCode[] = [...RETRY_UNTIL_TIMEOUT_CODES, ...REJECTED_WRITE_CODES];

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
  'renew-before-too-short': { isSevere: false },
};
export type ProblemCode = keyof typeof PROBLEM_KINDS;

export interface Problem {
  code: ProblemCode;
  /** The display name of the object that has the problem. */
  object: string;
  message: string;
  remedy: string;
}

export function problemText({ message, remedy }: Pick<Problem, 'message' | 'remedy'>): string {
  return `${message} ${remedy}`.trim();
}

/** Identifies a problem from one pass to the next. Its message cannot, because that may quote the current time. */
export function problemKey({ code, object }: Problem): string {
  return `${code} ${object}`;
}
