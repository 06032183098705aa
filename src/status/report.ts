// What `status` prints. The JSON form is this structure as it is, and scripts depend on it: add, never rename.
import type { ReasonCode } from '../secret/checks.ts';
import type { Layout } from '../secret/layout.ts';
import type { Origin } from '../secret/state.ts';

export type FindingCode =
  | ReasonCode
  | 'unreadable'
  | 'secret-missing'
  | 'key-missing'
  | 'renewal-staged'
  | 'clock-skew'
  | 'target-missing'
  | 'target-idle'
  | 'target-claimed'
  | 'bundle-missing'
  | 'bundle-untrusted'
  | 'verification-skipped'
  | 'server-not-reloaded'
  | 'server-unknown-certificate';

export interface Finding {
  code: FindingCode;
  /** An error means that calls fail or will. */
  severity: 'error' | 'warning';
  message: string;
}

export interface CertificateReport {
  hosts: string[];
  keyType: string;
  fingerprint: string;
  notBefore: string;
  expires: string;
  renewAt: string;
}

export interface SecretReport extends Partial<CertificateReport> {
  namespace: string;
  name: string;
  state: 'usable' | 'unusable' | 'missing' | 'unreadable';
  origin?: Origin;
  keys?: Layout;
  cas?: { fingerprint: string; expires: string; role: 'live' | 'staged' | 'earlier' }[];
  staged?: CertificateReport | undefined;
}

export type Verdict = 'trusted' | 'no-bundle' | 'untrusted' | 'unverified' | 'host-not-covered' | 'unknown';

export interface TargetReport {
  kind: string;
  name: string;
  state: 'found' | 'missing' | 'unreadable';
  entries: { name: string; host: string | undefined; verdict: Verdict }[];
}

export interface ProbeReport {
  address: string;
  serves: 'live' | 'earlier' | 'unknown' | 'unreachable';
  fingerprint?: string | undefined;
}

export interface Report {
  healthy: boolean;
  secret: SecretReport;
  targets: TargetReport[];
  probe?: ProbeReport | undefined;
  findings: Finding[];
}

function table(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

function secretLines({ secret, probe }: Report): string[] {
  const rows: [string, string | undefined][] = [
    ['Secret', `${secret.namespace}/${secret.name}: ${secret.state}${secret.origin ? ` (${secret.origin})` : ''}`],
    ['Keys', secret.keys && Object.values(secret.keys).flat().join(', ')],
    ['Hosts', secret.hosts?.join(', ')],
    ['Key type', secret.keyType],
    ['Expires', secret.expires],
    ['Renew from', secret.renewAt],
    ['Certificate', secret.fingerprint],
    ['Staged', secret.staged?.fingerprint],
    ...(secret.cas ?? []).map((ca): [string, string] => [`CA (${ca.role})`, ca.fingerprint]),
    ['Server', probe && `${probe.address}: ${probe.serves}${probe.fingerprint ? ' certificate' : ''}`],
  ];
  return table(rows.filter((row): row is [string, string] => row[1] !== undefined));
}

function targetLines({ targets }: Report): string[] {
  if (targets.length === 0) return ['No targets were checked. Name them with the flags of "patch".'];
  const rows = targets.flatMap(({ kind, name, state, entries }) =>
    entries.length > 0
      ? entries.map((entry) => [`${kind} ${name}`, entry.name, entry.host ?? '-', entry.verdict])
      : [[`${kind} ${name}`, '-', '-', state === 'found' ? 'makes no calls' : state]],
  );
  return table([['TARGET', 'ENTRY', 'CALLS', 'VERDICT'], ...rows]);
}

export function reportLines(report: Report): string[] {
  const findings = report.findings.map(({ code, severity, message }) => `${severity} (${code}): ${message}`);
  return [
    ...secretLines(report),
    '',
    ...targetLines(report),
    '',
    ...findings,
    report.healthy ? 'Healthy.' : 'Not healthy.',
  ];
}
