import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { Failure } from '../../../common/failure.ts';

/** One document of a file, from its `---` line up to the next. */
export interface Source {
  file: string;
  /** Of its first line in the file. */
  line: number;
  text: string;
}

/** 64 MiB of very short documents would not fit in Node's heap. */
const MOST_DOCUMENTS = 100_000;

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
  for (const { index } of text.matchAll(/\n(?=---(?:\s|$))/g)) yield index + 1;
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

function countLines(text: string): number {
  let count = 0;
  for (let index = text.indexOf('\n'); index >= 0; index = text.indexOf('\n', index + 1)) count++;
  return count;
}

export function failureAt(
  { file, line, text }: Source,
  offset: number,
  problem: string,
  remedy = 'Correct the file.',
): Failure {
  const before = text.slice(0, offset);
  return new Failure(
    'input',
    `${file}:${line + countLines(before)}:${offset - before.lastIndexOf('\n')}: ${problem}.`,
    remedy,
  );
}
