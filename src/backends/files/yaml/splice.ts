// Places in a document's text.
import { isMap, isScalar, isSeq, type Pair, type ParsedNode } from 'yaml';

export type ParsedPair = Pair<ParsedNode, ParsedNode | null>;

export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** Insertions at one place keep their order. */
export function spliced(text: string, splices: Splice[]): string {
  let result = '';
  let position = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(position, splice.start) + splice.text;
    position = Math.max(position, splice.end);
  }
  return result + text.slice(position);
}

export function isBlockScalar(node: unknown): boolean {
  return isScalar(node) && node.type?.startsWith('BLOCK') === true;
}

/** Just past a node's last value: before any comment or line break after it. */
export function endOf(text: string, node: ParsedNode): number {
  if (isSeq(node) && !node.flow) return endOf(text, node.items.at(-1) as ParsedNode);
  if (isMap(node) && !node.flow) return endOfPair(text, node.items.at(-1) as ParsedPair);
  let end = node.range[1];
  // Blank lines at the end of a block scalar may be part of it.
  if (isBlockScalar(node)) return end - (/\r?\n$/.exec(text.slice(end - 2, end))?.[0].length ?? 0);
  while (/\s/.test(text[end - 1] ?? '')) end--;
  return end;
}

export function endOfPair(text: string, { key, value }: ParsedPair): number {
  return endOf(text, value ?? key);
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

/** A document's text always ends in a line break. */
export function nextLine(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1;
}

/** In a flow collection: the comma that follows the offset, past blanks and comments. */
export function commaAfter(text: string, offset: number): Splice[] {
  const gap = /(?:\s|#[^\n]*\n)*,/y;
  gap.lastIndex = offset;
  return gap.test(text) ? [{ start: gap.lastIndex - 1, end: gap.lastIndex, text: '' }] : [];
}
