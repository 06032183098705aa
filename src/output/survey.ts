// What `status --all` prints: a table to read at a glance, then what is wrong, then a count.

import { styleText } from 'node:util';
import { groupBy } from '../common/collections.ts';
import { counted, printable } from '../common/text.ts';
import { type Finding, type FindingCode, isComplete } from '../inspect/findings.ts';
import type { Row, Survey } from '../inspect/rows.ts';
import { nameOf } from '../kube/objects.ts';
import { eachOnce, placeOf, type Remedies } from './findings.ts';
import { table, wrapped } from './table.ts';

const WIDTH = 120;
const MOST_PLACES = 2;
const COLOURS = { error: 'red', warning: 'yellow', ok: 'green' } as const;

const VERDICTS: Partial<Record<FindingCode, string>> = {
  'bundle-missing': 'no caBundle',
  'bundle-untrusted': 'untrusted',
  'verification-skipped': 'not verified',
  'host-not-covered': 'wrong host',
  'service-missing': 'no Service',
  'port-missing': 'no such port',
  'no-endpoints': 'no endpoint',
  'server-unreachable': 'out of reach',
  'server-not-reloaded': 'not reloaded',
  'server-not-public': 'private CA',
};

export function surveyLines(survey: Survey, remedies: Remedies, colour: boolean): string[] {
  const { rows, general } = survey;
  const paint = (grade: Row['grade'], text: string): string =>
    colour ? styleText(COLOURS[grade], text, { validateStream: false }) : text;
  const remedyOf = eachOnce(remedies);

  const cells = rows.map(cellsOf);
  const [heading = '', ...body] = table(
    [['SERVICE OR URL', 'ENTRIES', 'FAILS', 'SECRET', 'EXPIRES', 'VERDICT'], ...cells],
    WIDTH,
  );
  const verdictAt = heading.indexOf('VERDICT');
  const painted = body.map(
    (line, index) => line.slice(0, verdictAt) + paint(rows[index]?.grade ?? 'ok', line.slice(verdictAt)),
  );
  const details = rows
    .filter(({ findings }) => findings.length > 0)
    .flatMap((row) => [paint(row.grade, printable(row.callee)), ...detailsOf(row.findings, remedyOf), '']);
  const notes = general.flatMap((finding) =>
    paragraph(finding.severity === 'error' ? 'Error:' : 'Note:', finding.problem, remedyOf(finding)),
  );
  return [...(rows.length > 0 ? [heading, ...painted, ''] : []), ...details, ...notes, totals(survey)];
}

function cellsOf({ callee, entries, findings, grade, expires }: Row): string[] {
  const policies = new Set(entries.map(({ report }) => (report.failurePolicy === 'Fail' ? 'closed' : 'open')));
  const secrets = new Set(entries.flatMap(({ secret }) => secret?.secret.metadata.name ?? []));
  const worst = findings.find(({ severity }) => severity === grade);
  const basis = entries.every(({ entry }) => !entry.bundle)
    ? ' (public CAs)'
    : entries.some(({ seen }) => seen)
      ? ''
      : ' (bundle only)';
  return [
    callee,
    String(entries.length),
    policies.size > 1 ? 'both' : [...policies].join(''),
    [...secrets].join(',') || '-',
    expires?.slice(0, 10) ?? '-',
    worst ? `${grade}: ${VERDICTS[worst.code] ?? worst.code.replaceAll('-', ' ')}` : `ok${basis}`,
  ].map(printable);
}

/** Entries with the same fault are named together. */
function detailsOf(findings: Finding[], remedyOf: Remedies): string[] {
  return [...groupBy(findings, ({ problem }) => problem)].flatMap(([problem, same]) => {
    const places = placesOf(same);
    return [...(places ? paragraph(' ', `${places}:`, '') : []), ...paragraph(' ', problem, remedyOf(same[0]))];
  });
}

function placesOf(findings: Finding[]): string {
  const ofEntries = findings.filter(({ entry }) => entry !== undefined);
  const places = [...groupBy(ofEntries, ({ ref }) => ref && nameOf(ref))].map(([target, same]) =>
    same.length === 1 ? placeOf(same[0]) : `${target} (${same.length} entries)`,
  );
  const more = places.length > MOST_PLACES ? ` and ${places.length - MOST_PLACES} more` : '';
  return places.slice(0, MOST_PLACES).join(', ') + more;
}

function paragraph(label: string, text: string, remedy: string): string[] {
  return [...wrapped(printable(`${label} ${text}`), WIDTH, '  '), ...(remedy ? remedyLines(remedy) : [])];
}

/** A command stays on one line, to be pasted. */
function remedyLines(remedy: string): string[] {
  const [advice = '', command] = printable(remedy).split(/(?<=:) (?=webhook-certgen |kubectl )/);
  return [...wrapped(`  ${advice}`, WIDTH, '  '), ...(command ? [`    ${command}`] : [])];
}

function totals({ rows, findings }: Survey): string {
  const count = (wanted: Row['grade']): number => rows.filter(({ grade }) => grade === wanted).length;
  const entries = rows.reduce((sum, row) => sum + row.entries.length, 0);
  const callees = counted(rows.length, 'Service or URL', 'Services and URLs');
  const gaps = isComplete(findings) ? '' : ' Not all could be read.';
  return `${callees}, ${counted(entries, 'entry', 'entries')}: ${count('error')} with errors, ${count('warning')} with warnings, ${count('ok')} ok.${gaps}`;
}
