// Says when the next renewal is due, and reports a renewal that is due but has not happened.

import { formatTime } from '../../common/time.ts';
import { liveValidity, renewalWindow, waitDeadline } from '../../secret/deadlines.ts';
import { earliestPromotionTime } from '../../secret/plan.ts';
import { mayModify, notManagedMessage, type SecretState } from '../../secret/state.ts';
import { type Problem, problem, type StepContext, type StepResult } from '../step/index.ts';

export interface CertificateTimes {
  expires: number;
  /** The start of the renewal window. */
  renewAt: number;
}

export function certificateTimes(state: SecretState, renewBefore: number | undefined): CertificateTimes | undefined {
  const validity = liveValidity(state);
  return validity && { expires: validity.notAfter, renewAt: validity.notAfter - renewalWindow(validity, renewBefore) };
}

/** `state` is the Secret at the end of a round, and `reported` are the problems that the round has found. */
export function checkRenewalTime({ options, clock }: StepContext, state: SecretState, reported: Problem[]): StepResult {
  const validity = liveValidity(state);
  const times = certificateTimes(state, options.renewBefore);
  if (!validity || !times) return {};
  const now = clock.now();
  // Another tool has a renewal window of its own, which may be shorter.
  const dueAt = mayModify(state) ? times.renewAt : waitDeadline(validity, options.renewBefore);
  const nextWorkAt = [dueAt, times.expires].find((time) => time > now);

  const isReported = reported.some(({ code }) => code === 'renewal-overdue');
  if (isReported || now < Math.max(dueAt, earliestPromotionTime(state))) return { nextWorkAt };
  const overdue = problem(
    'renewal-overdue',
    `The certificate in ${state.name} has been due for renewal since ${formatTime(dueAt)}, but has not been renewed.`,
    mayModify(state) ? 'Fix the other problems that this process has logged.' : notManagedMessage(state),
  );
  return { notices: [overdue], nextWorkAt };
}
