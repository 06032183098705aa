import type { Finding } from '../inspect/findings.ts';
import type { Report } from '../inspect/report.ts';
import type { Remedies } from './remedies.ts';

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

export function statusJson(report: Report, remedies: Remedies): object {
  const findings = report.findings.map((finding) => ({
    code: finding.code,
    severity: finding.severity,
    message: messageOf(finding, remedies),
  }));
  return { ...report, findings };
}

function messageOf(finding: Finding, remedies: Remedies): string {
  return `${finding.problem} ${remedies(finding)}`.trim();
}

export function statusLines(report: Report, remedies: Remedies): string[] {
  const findings = report.findings.map(
    (finding) => `${finding.severity} (${finding.code}): ${messageOf(finding, remedies)}`,
  );
  return [
    ...secretLines(report),
    '',
    ...targetLines(report),
    '',
    ...findings,
    report.healthy ? 'Healthy.' : 'Not healthy.',
  ];
}
