import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { Failure } from '../../../common/failure.ts';

/** One document of a file, from its `---` line up to the next. */
export interface Source {
  file: string;
  /** Of its first line in the file. */
  line: number;
  text: string;
  /** If the text was cut out of a document: which, and where each offset is in that. */
  origin?: { source: Source; offsetOf(offset: number): number };
}

/** 64 MiB of very short documents would not fit in Node's heap. */
export const MOST_DOCUMENTS = 100_000;

/** What kubectl drops from the start of a document: the `---` line, then a byte order mark and a `---` line after it. */
const HEADER = /^(?:---[\s\u0085]*?(?:#[^\n]*)?\n)?(?:\ufeff(?:---[ \t\r]*\n)?)?/;

export function headerLength(text: string): number {
  return HEADER.exec(text)?.[0].length ?? 0;
}

export function startsWithSeparator(text: string): boolean {
  return /^---(?:[\s\u0085#]|$)/.test(text);
}

/** Honours a byte order mark, as kubectl does. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Cuts where kubectl does: at each `---` line, or between JSON objects that follow one another. */
export function splitDocuments(file: string, content: string): Source[] {
  // YAML takes a lone CR for a line break; the parser does not.
  const text = content.replace(/\r(?!\n)/g, '\n');
  const starts: number[] = [];
  for (const start of /^\s*\{\s*"/.test(text) && !text.includes('\n---') ? jsonStarts(text) : yamlStarts(text)) {
    if (starts.push(start) >= MOST_DOCUMENTS) {
      throw new Failure(
        'input',
        `${file} has more than ${MOST_DOCUMENTS} documents.`,
        'Pass only the Secret and its targets.',
      );
    }
  }
  let line = 1;
  return [0, ...starts].map((start, index) => {
    const part = text.slice(start, starts[index]);
    const source = { file, line, text: part === '' || part.endsWith('\n') ? part : `${part}\n` };
    line += countLines(part);
    return source;
  });
}

function* yamlStarts(text: string): Generator<number> {
  for (const { index } of text.matchAll(/\n---/g)) {
    if (startsWithSeparator(text.slice(index + 1))) yield index + 1;
  }
}

function* jsonStarts(text: string): Generator<number> {
  const first = text.indexOf('{');
  let depth = 0;
  let inString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && token === '}') depth--;
    else if (!inString && token === '{' && depth++ === 0 && index > first) yield index;
  }
}

export function countLines(text: string): number {
  let count = 0;
  for (let index = text.indexOf('\n'); index >= 0; index = text.indexOf('\n', index + 1)) count++;
  return count;
}

/** As FILE:LINE:COLUMN. */
export function placeAt({ file, line, text, origin }: Source, offset: number): string {
  if (origin) return placeAt(origin.source, origin.offsetOf(offset));
  const before = text.slice(0, offset);
  return `${file}:${line + countLines(before)}:${offset - before.lastIndexOf('\n')}`;
}

export function failureAt(source: Source, offset: number, problem: string, remedy = 'Correct the file.'): Failure {
  return new Failure('input', `${placeAt(source, offset)}: ${problem}.`, remedy);
}
