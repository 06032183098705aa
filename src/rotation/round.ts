// Collects the results of the steps of one round. A round is one walk through a command's steps, from the first read.

import type { Failure } from '../common/failure.ts';
import { displayName } from '../kube/objects.ts';
import { secretRefOf } from '../options/options.ts';
import type { SecretState } from '../secret/state.ts';
import type { TargetRef } from '../targets/selection.ts';
import { withSecretSeen } from './issuing/index.ts';
import type { Memory } from './memory.ts';
import type { SelectedTargets } from './selection/index.ts';
import type { Notice, Problem, StepContext, StepResult } from './step/index.ts';

/** How the caller of a command's steps responds to what they report. A single run and a loop differ only in this. */
export interface RunPolicy {
  /** Returns the failure that ends a round in which steps have failed, or undefined if the round counts as finished. */
  failureOf(failures: Failure[]): Failure | undefined;
  /** Returns true if a round that ended with this failure is started again. */
  shouldRetry(failure: Failure): boolean;
  /** Is called as soon as a step returns a failure. It may throw the failure, to end the round before the next step. */
  onFailure?(failure: Failure): void;
  /** Logs a notice. */
  report(notice: Notice): void;
}

type AnyStepResult = StepResult<Partial<Memory>> & { secret?: SecretState | undefined; selected?: SelectedTargets };

export class Round {
  /** The notices that are reported if this round is the last of its run. */
  readonly notices: Notice[] = [];
  /** The earliest time at which one of the steps has more to do. */
  nextWorkAt = Number.POSITIVE_INFINITY;
  /** The targets that the flags selected, or undefined if the round has not read them. */
  selectedTargets: TargetRef[] | undefined;

  constructor(
    readonly context: StepContext,
    public memory: Memory,
    private readonly policy: RunPolicy,
  ) {}

  /** Takes a step's notices, the time of its next work and its changes to the memory. Returns the step's result. */
  add<Result extends AnyStepResult>(result: Result): Result {
    const { notices = [], nextWorkAt = this.nextWorkAt, secret, selected } = result;
    this.memory = { ...this.memory, ...result.memory };
    if (secret) this.memory = { ...this.memory, secret: withSecretSeen(this.memory.secret, secret) };
    this.selectedTargets ??= selected?.targets.map(({ ref }) => ref);
    this.nextWorkAt = Math.min(this.nextWorkAt, nextWorkAt);
    for (const notice of notices) {
      if (notice.type === 'warning' && notice.isAboutWrite) this.policy.report(notice);
      else this.notices.push(notice);
      if (notice.type === 'problem' && notice.failure) this.policy.onFailure?.(notice.failure);
    }
    return result;
  }

  get problems(): Problem[] {
    const secretName = displayName(secretRefOf(this.context.options));
    return this.notices
      .filter((notice) => notice.type === 'problem')
      .map(({ code, object = secretName, message, remedy }) => ({ code, object, message, remedy }));
  }

  get failures(): Failure[] {
    return this.notices.flatMap((notice) => (notice.type === 'problem' && notice.failure) || []);
  }

  /** Throws if the failures so far end the round under the caller's policy. */
  stopIfFailed(): void {
    const failure = this.policy.failureOf(this.failures);
    if (failure) throw failure;
  }

  /** True if the failures so far will make the runner start a new round. */
  get willBeRetried(): boolean {
    const failure = this.policy.failureOf(this.failures);
    return failure !== undefined && this.policy.shouldRetry(failure);
  }

  /** Returns one failure that stands for `last` and for the failures so far. */
  failureWith(last: Failure): Failure {
    return this.policy.failureOf([last, ...this.failures]) ?? last;
  }
}
