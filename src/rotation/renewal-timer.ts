// Tells the loop of --interval when the next renewal is due, and reports a renewal that is due but has not happened.

import { formatTime } from '../common/time.ts';
import { liveValidity, renewalWindow, waitDeadline } from '../secret/deadlines.ts';
import { earliestPromotionTime } from '../secret/plan.ts';
import { mayModify, notManagedMessage, type SecretState } from '../secret/state.ts';
import type { Run } from './run.ts';

export interface CertificateTimes {
  expires: number;
  /** The start of the renewal window. */
  renewAt: number;
}

export function certificateTimes(state: SecretState, renewBefore: number | undefined): CertificateTimes | undefined {
  const validity = liveValidity(state);
  return validity && { expires: validity.notAfter, renewAt: validity.notAfter - renewalWindow(validity, renewBefore) };
}

/** `state` is the Secret at the end of a pass. */
export function checkRenewalTime({ options, problems, dueTimes, clock }: Run, state: SecretState): void {
  const validity = liveValidity(state);
  const times = certificateTimes(state, options.renewBefore);
  if (!validity || !times) return;
  // Another tool has a renewal window of its own, which may be shorter.
  const dueAt = mayModify(state) ? times.renewAt : waitDeadline(validity, options.renewBefore);
  dueTimes.push(dueAt, times.expires);

  const isReported = problems.all.some(({ code }) => code === 'renewal-overdue');
  if (isReported || clock.now() < Math.max(dueAt, earliestPromotionTime(state))) return;
  problems.warn(
    'renewal-overdue',
    `The certificate in ${state.name} has been due for renewal since ${formatTime(dueAt)}, but has not been renewed.`,
    mayModify(state) ? 'Fix the other problems that this process has logged.' : notManagedMessage(state),
  );
}
