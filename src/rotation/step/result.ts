// What a step returns. A step that cannot finish returns a problem, so that the later steps can still succeed. It throws
// only if no later step can do anything.

import { Failure } from '../../common/failure.ts';
import type { LogDetails } from '../../common/log.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Problem, ProblemCode } from './problems.ts';

/** `Remembered` names the parts of the memory that the step can change. */
export interface StepResult<Remembered = never> {
  notices?: Notice[];
  /** The time at which the step will have something to do, even if nothing changes in the cluster. */
  nextWorkAt?: number | undefined;
  /** The new versions of the parts of the memory that the step has changed. */
  memory?: Remembered;
}

/** The result of a step that may write the Secret. `secret` is the Secret as it is stored after the step. */
export interface SecretResult<Remembered = never> extends StepResult<Remembered> {
  secret: SecretState;
}

/** A problem concerns the Secret, unless it names another object. */
export interface ProblemNotice extends Omit<Problem, 'object'> {
  type: 'problem';
  object?: string | undefined;
  /** The failure with which a single run exits. Without one, the problem is only a warning in a single run. */
  failure?: Failure | undefined;
}

/**
 * Something that the user should know. A notice describes how a round left things, so it is logged only if that round is
 * the last of its run. The exception is a warning about a write, because a later round will not repeat the write.
 */
export type Notice =
  | { type: 'unchanged'; object: string; message: string; details?: LogDetails | undefined }
  | { type: 'info'; message: string }
  | { type: 'warning'; message: string; isAboutWrite?: boolean; identity?: string }
  /** A staged certificate cannot be promoted before the time `until`. */
  | { type: 'postponed'; message: string; until: number }
  | ProblemNotice;

export function unchanged(object: string, message: string, details?: LogDetails): Notice {
  return { type: 'unchanged', object, message, details };
}

export function warning(message: string): Notice {
  return { type: 'warning', message };
}

/** Returns a warning that goes on to quote the API server, whose text may differ each time. */
export function warningWithCause(message: string, cause: string): Notice {
  return { type: 'warning', message: `${message} ${cause}`, identity: message };
}

export function writeWarning(message: string): Notice {
  return { type: 'warning', message, isAboutWrite: true };
}

/** Returns a problem that is only a warning in a single run. */
export function problem(code: ProblemCode, message: string, remedy = '', object?: string): ProblemNotice {
  return { type: 'problem', code, object, message, remedy };
}

/** Returns a problem that makes a single run exit with an error. */
export function failed(failure: Failure, code: ProblemCode = 'pass-failed', object?: string): ProblemNotice {
  return { ...problem(code, failure.problem, failure.remedy, object), failure };
}

/** A failure that ends the round, and that has a more specific problem code than `pass-failed`. */
export class ProblemFailure extends Failure {
  constructor(
    failure: Failure,
    readonly problemCode: ProblemCode,
    readonly object?: string,
  ) {
    super(failure.code, failure.problem, failure.remedy);
  }
}
