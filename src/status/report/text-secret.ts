// The text format for a named Secret: its properties, a table of the entries, the findings and a conclusion.

import { escapeControls, joinList, pluralize } from '../../common/text.ts';
import type { EvaluatedEntry } from '../evaluate/evaluate.ts';
import { type Finding, type FindingCode, isComplete, problemWithEntries } from '../findings.ts';
import { createRemedyFilter } from './remedy-filter.ts';
import { formatTable } from './table.ts';
import { findingLines, mergePodFindings, type TextOptions, type TextReport, wrapText } from './text.ts';
import type { CaReport, ProbeReport, Report, SecretReport, TargetReport } from './types.ts';

const HEADINGS = ['TARGET', 'ENTRY', 'HOST', 'STATUS'];

const CA_LABELS: Record<CaReport['role'], string> = {
  live: 'Live CA',
  staged: 'Staged CA',
  earlier: 'Previous CA',
  listed: 'Listed CA',
};
const SERVED_LABELS: Record<ProbeReport['serves'], string> = {
  live: 'serves the live certificate',
  earlier: 'serves a previous certificate',
  unknown: 'serves an unknown certificate',
  unreachable: 'no certificate received',
};

/** These findings mean that calls reach no server, although a named Secret can make them mere warnings. */
const UNROUTABLE_CODES: FindingCode[] = ['service-missing', 'port-missing', 'no-endpoints', 'apiservice-unavailable'];

export function namedSecretText(
  report: Report,
  secret: SecretReport,
  { width, tableWidth, probed }: TextOptions,
): TextReport {
  const { targets } = report;
  const findings = mergePodFindings(report.findings);
  const probes = report.probe ? [report.probe] : (report.probes ?? []);
  const newRemedyOf = createRemedyFilter();
  const lines = [
    // The properties are not cut to the width, so that fingerprints stay whole.
    ...tableLines(propertyRows(secret, probes)),
    ...(targets.length > 0 ? tableLines([HEADINGS, ...targets.flatMap(entryRows)], tableWidth) : []),
    ...findings.flatMap((finding) => {
      const text = `${finding.severity} (${finding.code}): ${problemWithEntries(finding)}`;
      return findingLines(text, newRemedyOf(finding), width);
    }),
    ...(findings.length > 0 ? [''] : []),
    ...scopeSentences(report, probes, probed).flatMap((sentence) => wrapText(sentence, width, '  ')),
  ];
  return { lines, conclusion: conclusionOf(findings) };
}

function tableLines(rows: string[][], width?: number): string[] {
  const escaped = rows.map((row) => row.map(escapeControls));
  return [...formatTable(escaped, width), ''];
}

function propertyRows(secret: SecretReport, probes: ProbeReport[]): string[][] {
  const origin = secret.origin ? ` (origin: ${secret.origin})` : '';
  const rows = [
    ['Secret', `${secret.namespace}/${secret.name}: ${secret.state}${origin}`],
    ['Data keys', secret.keys && Object.values(secret.keys).flat().join(', ')],
    ['Hosts', secret.hosts?.join(', ')],
    ['Key type', secret.keyType],
    ['Expires', secret.expires],
    ['Renewal due', secret.renewAt],
    ['Fingerprint', secret.fingerprint],
    ['Staged', secret.staged?.fingerprint],
    ...(secret.cas ?? []).map((ca) => [CA_LABELS[ca.role], ca.fingerprint]),
    ...probes.map(({ pod, address, serves }) => ['Server', `${pod ?? address}: ${SERVED_LABELS[serves]}`]),
  ];
  return rows.filter((row): row is string[] => row[1] !== undefined);
}

function entryRows({ kind, name, state, entries }: TargetReport): string[][] {
  const target = `${kind} ${name}`;
  if (entries.length === 0) return [[target, '-', '-', state === 'found' ? 'no entries' : state]];
  return entries.map((entry) => [target, entry.name, entry.host ?? '-', entry.verdict]);
}

/** Says what was checked and what was not, because a valid Secret alone does not show that calls work. */
function scopeSentences({ secret, entries }: Report, probes: ProbeReport[], probed: boolean): string[] {
  const checked: string[] = [];
  const skipped: string[] = [];
  (secret?.state === 'unreadable' ? skipped : checked).push('the Secret');

  if (entries.length > 0) checked.push(pluralize(entries.length, 'caBundle'));
  else skipped.push('caBundles');

  const listed = countServices(entries.filter(({ isRouteKnown }) => isRouteKnown));
  const unlisted = countServices(entries.filter(({ isRouteKnown }) => !isRouteKnown));
  if (listed > 0) checked.push(`the endpoints of ${pluralize(listed, 'Service')}`);
  if (unlisted > 0) skipped.push(`the endpoints of ${pluralize(unlisted, 'Service')}`);

  const defaultProbes = new Set(probed ? [] : entries.flatMap((evaluated) => evaluated.probes));
  const answered = probes.filter(({ fingerprint }) => fingerprint).length + defaultProbes.size;
  const missedServer = answered < probes.length || entries.some(({ basis }) => basis !== 'server');
  if (answered > 0)
    checked.push(`the ${answered === 1 ? 'certificate' : 'certificates'} of ${pluralize(answered, 'running server')}`);
  if (!probed)
    skipped.push(
      `${answered > 0 ? 'any other' : 'the'} running servers${entries.length > 0 ? ' (add --probe=auto)' : ''}`,
    );
  else if (missedServer) skipped.push('the servers that could not be probed');

  return [
    ...(checked.length > 0 ? [`Checked: ${checked.join(', ')}.`] : []),
    ...(skipped.length > 0 ? [`Not checked: ${skipped.join(', ')}.`] : []),
  ];
}

function countServices(entries: EvaluatedEntry[]): number {
  return new Set(entries.flatMap(({ entry }) => (entry.service ? [entry.host] : []))).size;
}

function conclusionOf(findings: Finding[]): string {
  if (findings.length === 0) return 'No problems found.';
  const errorCount = findings.filter(({ severity }) => severity === 'error').length;
  const warningCount = findings.length - errorCount;
  const errors = errorCount > 0 ? pluralize(errorCount, 'error') : 'no errors';
  const sentences = [`Found ${errors}${warningCount > 0 ? ` and ${pluralize(warningCount, 'warning')}` : ''}.`];

  const unroutable = findings
    .filter(({ code }) => UNROUTABLE_CODES.includes(code))
    .flatMap(({ targetEntries = [] }) => targetEntries.flatMap(({ entry }) => entry.host ?? []));
  if (unroutable.length > 0) sentences.push(`Calls to ${joinList([...new Set(unroutable)])} cannot reach a server.`);
  if (!isComplete(findings)) sentences.push('The check is incomplete.');
  return sentences.join(' ');
}
