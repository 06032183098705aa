// The metrics of `ensure --interval --listen`. Their names and labels are part of the released interface.

import { counter, gauge, type Sample } from '../common/prometheus.ts';
import { SECOND } from '../common/time.ts';
import { PROBLEM_KINDS } from '../rotation/index.ts';
import type { ControllerStatus } from './controller.ts';

/** `secret` has the form namespace/name, as in the metrics of `status`. */
export function controllerMetrics(secret: string, status: ControllerStatus): string[] {
  const { problems, certificate, lastSuccess = 0, passCount, renewalCount, repairCount } = status;
  const value = (number: number): Sample[] => [[{ secret }, number]];
  const timestamp = (time: number | undefined): Sample[] =>
    time === undefined ? [] : value(Math.floor(time / SECOND));
  const present = new Set<string>(problems.map(({ code }) => code));
  return [
    ...gauge(
      'last_success_timestamp_seconds',
      'When a pass last ended without failing, or 0 if none has.',
      timestamp(lastSuccess),
    ),
    ...gauge(
      'certificate_expiry_timestamp_seconds',
      'When the live certificate expires.',
      timestamp(certificate?.expires),
    ),
    ...gauge(
      'certificate_renewal_timestamp_seconds',
      'When the live certificate is due for renewal.',
      timestamp(certificate?.renewAt),
    ),
    ...gauge(
      'problem',
      '1 if the last pass had a problem with this code, otherwise 0.',
      Object.keys(PROBLEM_KINDS).map((code) => [{ secret, code }, Number(present.has(code))]),
    ),
    ...counter('passes_total', 'The number of passes that have ended.', value(passCount)),
    ...counter(
      'renewals_total',
      'The number of certificates that this process has promoted or replaced.',
      value(renewalCount),
    ),
    ...counter(
      'repairs_total',
      'The number of times that this process has restored the wiped caBundle of a target.',
      value(repairCount),
    ),
  ];
}
