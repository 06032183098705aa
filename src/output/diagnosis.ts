// What `status` prints for one Secret.

import { counted, printable } from '../common/text.ts';
import type { Diagnosis } from '../inspect/report.ts';
import type { Message } from './findings.ts';
import { table } from './table.ts';

function secretLines({ secret, probe, probes = probe ? [probe] : [] }: Diagnosis): string[] {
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
    ...probes.map(({ address, serves, fingerprint }): [string, string] => [
      'Server',
      `${address}: ${serves}${fingerprint ? ' certificate' : ''}`,
    ]),
  ];
  return table(rows.filter((row): row is [string, string] => row[1] !== undefined));
}

function targetLines({ targets }: Diagnosis): string[] {
  if (targets.length === 0) return [];
  const rows = targets.flatMap(({ kind, name, state, entries }) =>
    entries.length > 0
      ? entries.map((entry) => [`${kind} ${name}`, entry.name, entry.host ?? '-', entry.verdict])
      : [[`${kind} ${name}`, '-', '-', state === 'found' ? 'no entry' : state]],
  );
  return [...table([['TARGET', 'ENTRY', 'CALLS', 'VERDICT'], ...rows]), ''];
}

export function diagnosisLines(diagnosis: Diagnosis, messages: Message[]): string[] {
  const findings = messages.map(({ severity, code, message }) => `${severity} (${code}): ${message}`);
  const healthy = diagnosis.targets.length > 0 ? 'Healthy.' : 'The Secret is healthy, but no target was checked.';
  const lines = [...secretLines(diagnosis), '', ...targetLines(diagnosis), ...findings];
  return [...lines, diagnosis.healthy ? healthy : 'Not healthy.'].map(printable);
}

export function secretTotals(count: number, unhealthy: number): string {
  return `${counted(count, 'Secret')}: ${count - unhealthy} healthy, ${unhealthy} not.`;
}
