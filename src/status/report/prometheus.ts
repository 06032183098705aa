// Formats reports as gauges in Prometheus' text format.

import { gauge, type Labels, type Sample } from '../../common/prometheus.ts';
import { SECOND } from '../../common/time.ts';
import { shortFingerprint } from '../../pki/bundle.ts';
import { type Finding, isComplete, isHealthy } from '../findings.ts';
import { entryReport } from './report.ts';
import type { Report } from './types.ts';

export function prometheusLines(reports: Pick<Report, 'findings' | 'entries'>[], now: number): string[] {
  const findings = reports.flatMap((report) => report.findings);
  const entries = reports
    .flatMap((report) => report.entries)
    .map((evaluated) => {
      const { kind, name } = evaluated.target.ref;
      const { name: entry, host, failurePolicy, secret, healthy } = entryReport(evaluated);
      return { ...evaluated, healthy, labels: { kind, name, entry, host, failure_policy: failurePolicy, secret } };
    });
  const called = entries.filter(({ entry }) => !entry.inactiveReason);
  const certificates = called.flatMap(({ labels, expiring }) =>
    expiring.map((certificate) => ({ certificate, labels: { ...labels, fingerprint: shortFingerprint(certificate) } })),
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
      entries.flatMap(({ labels, expires }) => seconds(labels, expires)),
    ),
    ...gauge(
      'entry_lifetime_seconds',
      'The total lifetime of the certificate whose expiry is reported for the entry.',
      entries.flatMap(({ labels, expiring }) => seconds(labels, expiring[0]?.lifetime)),
    ),
    ...gauge(
      'entry_certificate_expiry_timestamp_seconds',
      'The time at which a certificate that the entry relies on expires, in seconds since the Unix epoch.',
      certificates.flatMap(({ labels, certificate }) => seconds(labels, certificate.notAfter)),
    ),
    ...gauge(
      'entry_certificate_lifetime_seconds',
      'The total lifetime of a certificate that the entry relies on.',
      certificates.flatMap(({ labels, certificate }) => seconds(labels, certificate.lifetime)),
    ),
    ...gauge(
      'entry_finding',
      '1 for each code of an error or a warning that the check found for the entry.',
      entries.flatMap(({ labels, findings }) => samplesByCode(labels, findings)),
    ),
    ...gauge(
      'entry_error',
      '1 for each code of an error that the check found for the entry.',
      entries.flatMap(({ labels, findings }) =>
        samplesByCode(
          labels,
          findings.filter(({ severity }) => severity === 'error'),
        ),
      ),
    ),
  ];
}

function samplesByCode(labels: Labels, findings: Finding[]): Sample[] {
  return [...new Set(findings.map(({ code }) => code))].map((code) => [{ ...labels, code }, 1]);
}

function seconds(labels: Labels, milliseconds: number | undefined): Sample[] {
  return milliseconds === undefined ? [] : [[labels, Math.floor(milliseconds / SECOND)]];
}
