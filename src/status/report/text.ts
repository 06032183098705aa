// The parts that both text formats share.

import { groupBy } from '../../common/collections.ts';
import { escapeControls, joinList, pluralize } from '../../common/text.ts';
import { type Finding, isHealthy, problemWithEntries, type RemedyStep } from '../findings.ts';

export interface TextOptions {
  width: number;
  /** Names in a table are truncated only on a terminal, because another program may read a pipe. */
  tableWidth: number;
  colour: boolean;
  /** This is true with --probe or --wait. */
  probed: boolean;
  /** This is true if manifests were checked instead of a cluster. */
  usesManifests: boolean;
}

export interface TextReport {
  lines: string[];
  /** The last line of the report, before it is wrapped. */
  conclusion: string;
}

export const LEVELS = ['error', 'warning', 'ok'] as const;
export type Level = (typeof LEVELS)[number];
const LEVEL_LABELS = { error: 'with errors', warning: 'with warnings', ok: 'ok' };

export function levelOf(findings: Finding[]): Level {
  if (findings.length === 0) return 'ok';
  return isHealthy(findings) ? 'warning' : 'error';
}

/** Returns the totals that are not zero, such as "1 with errors, 2 ok". */
export function formatTotals(levels: Level[]): string {
  const totals = LEVELS.flatMap((level) => {
    const count = levels.filter((other) => other === level).length;
    return count > 0 ? `${count} ${LEVEL_LABELS[level]}` : [];
  });
  return totals.join(', ');
}

/** Replaces the findings that pods of one workload have in common with the first, which then names the other pods. */
export function mergePodFindings(findings: Finding[]): Finding[] {
  const groups = groupBy(findings, (finding) => podGroupKey(finding) ?? finding);
  return [...groups.values()].map(([first, ...others]) => {
    const names = others.flatMap(({ pod }) => pod?.name ?? []);
    if (names.length === 0) return first;
    const owner = first.pod?.workload ? ` of ${first.pod.workload}` : '';
    const sentence = `The same applies to ${pluralize(names.length, 'more pod')}${owner}: ${joinList(names)}.`;
    return { ...first, problem: `${first.problem} ${sentence}` };
  });
}

/** Two findings get the same key if their text and their remedy differ only in the pod's name and address. */
function podGroupKey(finding: Finding): string | undefined {
  const { pod, severity, remedy } = finding;
  if (!pod) return undefined;
  const text = JSON.stringify([severity, problemWithEntries(finding), remedy]);
  return `${pod.workload} ${text.replaceAll(pod.name, '').replaceAll(pod.address ?? '', '')}`;
}

/** Returns a finding's text and remedy, wrapped to `width`. A command stays on one line, so that it can be pasted. */
export function findingLines(text: string, steps: RemedyStep[], width: number): string[] {
  const wrap = (paragraph: string): string[] => wrapText(escapeControls(paragraph), width, '  ');
  const lines = wrap(text);
  for (const { advice, command, followUp } of steps) {
    lines.push(...wrap(`  ${advice}${command ? ':' : ''}`));
    if (!command) continue;
    lines.push(escapeControls(`    ${command}`));
    if (followUp) lines.push(...wrap(`  ${followUp}`));
  }
  return lines;
}

/** Breaks the text at spaces. Every line but the first starts with `indent`. */
export function wrapText(text: string, width: number, indent: string): string[] {
  const lines: string[] = [];
  const [firstWord = '', ...words] = text.split(' ');
  let line = firstWord;
  for (const word of words) {
    if (line.trim() && line.length + 1 + word.length > width) {
      lines.push(line);
      line = indent + word;
    } else {
      line += ` ${word}`;
    }
  }
  return [...lines, line];
}
