// Formats reports as gauges in Prometheus' text format.

import { gauge, type Sample } from '../../common/prometheus.ts';
import { SECOND } from '../../common/time.ts';
import { isComplete, isHealthy } from '../findings.ts';
import type { Report } from './types.ts';

export function prometheusLines(reports: Report[], now: number): string[] {
  const targets = reports.flatMap((report) => report.targets);
  const findings = reports.flatMap((report) => report.findings);
  const entries = targets.flatMap(({ kind, name, entries }) =>
    entries.map((entry) => ({
      ...entry,
      labels: {
        kind,
        name,
        entry: entry.name,
        host: entry.host,
        failure_policy: entry.failurePolicy,
        secret: entry.secret,
      },
    })),
  );
  return [
    ...gauge('healthy', '1 if the check found no errors, otherwise 0.', [[{}, Number(isHealthy(findings))]]),
    ...gauge('last_check_timestamp_seconds', 'The time of the check, in seconds since the Unix epoch.', [
      [{}, Math.floor(now / SECOND)],
    ]),
    ...gauge('complete', '1 if the check could read everything that it needed, otherwise 0.', [
      [{}, Number(isComplete(findings))],
    ]),
    ...gauge(
      'entry_healthy',
      '1 if the check found no errors for the webhook, APIService or CRD conversion webhook, otherwise 0.',
      entries.map((entry) => [entry.labels, Number(entry.healthy)]),
    ),
    ...gauge(
      'entry_expiry_timestamp_seconds',
      'The time at which the serving certificate or its CA expires, in seconds since the Unix epoch.',
      entries.flatMap(({ labels, expires }): Sample[] => (expires ? [[labels, Date.parse(expires) / SECOND]] : [])),
    ),
  ];
}
