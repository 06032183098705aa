// The text format without --secret-name: a table with a row for each Service or URL, then the findings and the totals.

import { styleText } from 'node:util';
import { groupBy } from '../../common/collections.ts';
import { escapeControls, pluralize } from '../../common/text.ts';
import { formatHostPort } from '../../pki/hosts.ts';
import type { Entry } from '../../targets/entries.ts';
import type { EvaluatedEntry } from '../evaluate/evaluate.ts';
import { type Finding, type FindingCode, isComplete, mergeFindings, problemWithEntries } from '../findings.ts';
import { createRemedyFilter } from './remedy-filter.ts';
import { entryReport } from './report.ts';
import { formatTable } from './table.ts';
import {
  findingLines,
  formatTotals,
  LEVELS,
  type Level,
  mergePodFindings,
  type TextOptions,
  type TextReport,
  wrapText,
} from './text.ts';
import type { EntryReport, Report } from './types.ts';

const COLOURS = { error: 'red', warning: 'yellow', ok: 'green' } as const;

const HEADINGS = ['SERVICE OR URL', 'ENTRIES', 'SECRET', 'FAILURE POLICY', 'CHECKED', 'EXPIRES', 'STATUS'];
/** A narrower terminal does not get the columns ENTRIES and SECRET. */
const MIN_WIDTH_FOR_ALL_COLUMNS = 100;
const BASIS_LABELS = { server: 'server', secret: 'Secret', bundle: 'caBundle' };

/** A code that is not listed here is shown with spaces for its dashes. */
const STATUS_LABELS: Partial<Record<FindingCode, string>> = {
  'bundle-missing': 'no caBundle',
  'bundle-untrusted': 'untrusted',
  'verification-skipped': 'not verified',
  'host-not-covered': 'wrong host',
  'service-missing': 'no Service',
  'service-headless': 'headless Service',
  'secret-missing': 'no Secret',
  'secret-unclear': 'Secret unclear',
  'port-missing': 'no such port',
  'no-endpoints': 'no endpoints',
  'server-unreachable': 'unreachable',
  'server-http2-only': 'HTTP/2 only',
  'server-tls-error': 'TLS error',
  'apiservice-unavailable': 'unavailable',
  'server-not-reloaded': 'not reloaded',
  'server-not-public': 'private CA',
};

const NOT_PROBED_NOTE = 'To also check the certificates that the servers present, add --probe=auto.';

/** A row stands for all the entries that call one Service or URL. */
interface Row {
  destination: string;
  isService: boolean;
  entries: EntryReport[];
  /** The findings to print below the table. */
  findings: Finding[];
  level: Level;
  /** The first of the most severe findings, which the column STATUS shows. */
  worst: Finding | undefined;
}

export function overviewText(report: Report, options: TextOptions): TextReport {
  const { width, probed, usesManifests } = options;
  const rows = rowsOf(report);
  const newRemedyOf = createRemedyFilter();
  const lines = rows.length > 0 ? [...tableLines(rows, options), ''] : [];

  for (const { destination, level, findings } of rows) {
    if (findings.length === 0) continue;
    lines.push(colourize(escapeControls(destination), level, options));
    const oneForEachProblem = mergeFindings(findings, ({ problem }) => problem);
    for (const finding of mergePodFindings(oneForEachProblem))
      lines.push(...findingLines(`  ${problemWithEntries(finding)}`, newRemedyOf(finding), width));
    lines.push('');
  }
  for (const finding of findingsOutsideRows(report)) {
    const prefix = finding.severity === 'error' ? 'Error' : 'Note';
    lines.push(...findingLines(`${prefix}: ${finding.problem}`, newRemedyOf(finding), width));
  }
  if (!probed && !usesManifests && report.entries.some(({ basis }) => basis !== 'server'))
    lines.push(...wrapText(NOT_PROBED_NOTE, width, ''));
  return { lines, conclusion: conclusionOf(report, rows, usesManifests) };
}

function findingsOutsideRows({ findings }: Report): Finding[] {
  return findings.filter(({ targetEntries }) => !targetEntries);
}

/** Returns the rows, the most urgent first. */
function rowsOf({ entries, findings }: Report): Row[] {
  const findingsByDestination = groupBy(
    findings,
    ({ targetEntries }) => targetEntries?.[0] && destinationOf(targetEntries[0].entry),
  );
  const entriesByDestination = groupBy(entries, ({ entry }) => destinationOf(entry));
  const rows = [...entriesByDestination].map(([destination, group]) =>
    rowOf(destination, group, findingsByDestination.get(destination)),
  );
  return rows.sort((a, b) => rankOf(a) - rankOf(b) || (a.destination < b.destination ? -1 : 1));
}

function rowOf(destination: string, entries: EvaluatedEntry[], mergedFindings: Finding[] | undefined): Row {
  const entryFindings = entries.flatMap(({ findings }) => findings);
  const worst = entryFindings.find(({ severity }) => severity === 'error') ?? entryFindings[0];
  return {
    destination,
    isService: entries.some(({ entry }) => entry.service),
    entries: entries.map(entryReport),
    findings: mergedFindings ?? entryFindings,
    level: worst?.severity ?? 'ok',
    worst,
  };
}

/** Ranks a row by its level, then by whether its calls still work, and then by whether a failed call is ignored. */
function rankOf({ level, entries }: Row): number {
  const callsStillWork = entries.every(({ healthy, verdict }) => healthy || verdict === 'expires-soon');
  const failsOpen = level !== 'ok' && entries.every(({ failurePolicy }) => failurePolicy === 'Ignore');
  return LEVELS.indexOf(level) * 4 + Number(callsStillWork) * 2 + Number(failsOpen);
}

function destinationOf({ service, host = '', port }: Entry): string {
  if (service) return `${service.namespace}/${service.name}`;
  return `https://${formatHostPort({ host, port }).replace(/:443$/, '')}`;
}

function tableLines(rows: Row[], options: TextOptions): string[] {
  let cells = [HEADINGS, ...rows.map(cellsOf)];
  if (options.width < MIN_WIDTH_FOR_ALL_COLUMNS) cells = cells.map((row) => row.toSpliced(1, 2));
  const [heading = '', ...body] = formatTable(cells, options.tableWidth);
  // Colour is added after the layout, because its escape codes would count as width.
  const statusStart = heading.indexOf('STATUS');
  const colouredBody = body.map(
    (line, index) =>
      line.slice(0, statusStart) + colourize(line.slice(statusStart), rows[index]?.level ?? 'ok', options),
  );
  return [heading, ...colouredBody];
}

function cellsOf({ destination, entries, worst }: Row): string[] {
  const [firstExpiry] = entries.flatMap(({ expires }) => expires ?? []).sort();
  return [
    destination,
    String(entries.length),
    joinDistinct(entries.map(({ secret }) => secret?.replace(/^.*?\//, ''))),
    entries.some(({ failurePolicy }) => failurePolicy === 'Fail') ? 'Fail' : 'Ignore',
    joinDistinct(entries.map(({ basis }) => BASIS_LABELS[basis])),
    firstExpiry?.slice(0, 'YYYY-MM-DD'.length) ?? '-',
    worst ? `${worst.severity}: ${STATUS_LABELS[worst.code] ?? worst.code.replaceAll('-', ' ')}` : 'ok',
  ].map(escapeControls);
}

function joinDistinct(values: (string | undefined)[]): string {
  return [...new Set(values.filter(Boolean))].join(',') || '-';
}

function conclusionOf(report: Report, rows: Row[], usesManifests: boolean): string {
  const otherErrors = findingsOutsideRows(report).filter(({ severity }) => severity === 'error');
  if (rows.length === 0 && otherErrors.length === 0) return 'Found no webhooks to check.';

  const checked = `Checked ${countDestinations(rows)}${usesManifests ? ' in the manifests' : ''}`;
  if (otherErrors.length === 0 && rows.every(({ level }) => level === 'ok')) return `${checked}. No problems found.`;

  const sentences = [
    rows.length > 0 ? `${checked}: ${formatTotals(rows.map(({ level }) => level))}.` : 'No webhook was checked.',
  ];
  if (otherErrors.length > 0)
    sentences.push(`Found ${pluralize(otherErrors.length, rows.length > 0 ? 'other error' : 'error')}.`);
  if (!isComplete(report.findings)) sentences.push('The check is incomplete.');
  return sentences.join(' ');
}

/** Returns a phrase such as "2 Services and 1 URL". */
function countDestinations(rows: Row[]): string {
  const groups = groupBy(rows, ({ isService }) => (isService ? 'Service' : 'URL'));
  const counts = (['Service', 'URL'] as const).flatMap((noun) => {
    const group = groups.get(noun);
    return group ? pluralize(group.length, noun) : [];
  });
  return counts.join(' and ');
}

function colourize(text: string, level: Level, { colour }: TextOptions): string {
  return colour ? styleText(COLOURS[level], text, { validateStream: false }) : text;
}
