import { setImmediate } from 'node:timers/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { Composer, type CST, Lexer, type ParsedNode, Parser, type YAMLError } from 'yaml';
import { Failure } from '../failure.ts';
import { DEEPEST_NESTING, toValue } from './values.ts';

/** One document of a file, from its `---` line up to the next. */
export interface Source {
  file: string;
  /** Of its first line in the file. */
  line: number;
  text: string;
}

export interface Parsed {
  root: ParsedNode | null;
  /** What kubectl makes of it. Null for an empty document. */
  value: unknown;
  hasAliases: boolean;
}

/** Parsing is slow, and signals and the progress line wait for a turn. */
const TOKENS_PER_TURN = 50_000;
let tokensThisTurn = 0;

/** Honours a byte order mark, as kubectl does. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Cuts where kubectl does: at each `---` line, or between JSON objects that follow one another. */
export function splitDocuments(file: string, content: string): Source[] {
  // YAML takes a lone CR for a line break; the parser does not.
  const text = content.replace(/\r(?!\n)/g, '\n');
  const starts = jsonStarts(text) ?? [...text.matchAll(/\n(?=---(?:\s|$))/g)].map(({ index }) => index + 1);
  let line = 1;
  return [0, ...starts].map((start, index) => {
    const part = text.slice(start, starts[index]);
    const source = { file, line, text: part === '' || part.endsWith('\n') ? part : `${part}\n` };
    line += countLines(part);
    return source;
  });
}

function jsonStarts(text: string): number[] | undefined {
  if (!/^\s*\{\s*"/.test(text) || text.includes('\n---')) return undefined;
  const starts: number[] = [];
  let depth = 0;
  let inString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && token === '}') depth--;
    else if (!inString && token === '{' && depth++ === 0) starts.push(index);
  }
  return starts.slice(1);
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

export async function parseDocument(source: Source): Promise<Parsed> {
  const fail = (offset: number, problem: string): Failure => failureAt(source, offset, problem);
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(source.text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (tokens.at(-1)?.type === 'error') break;
    if (parser.stack.length > DEEPEST_NESTING)
      throw fail(parser.offset, `it nests more than ${DEEPEST_NESTING} levels deep`);
    if (++tokensThisTurn % TOKENS_PER_TURN === 0) await setImmediate();
  }
  tokens.push(...parser.end());

  // Scalars stay text, to be typed by Go's rules. kubectl lets a key repeat, and charts rely on that.
  const composer = new Composer({
    schema: 'failsafe',
    resolveKnownTags: false,
    uniqueKeys: false,
    prettyErrors: false,
  });
  const [document, another] = composer.compose(tokens, true, source.text.length);
  const [error] = document?.errors ?? [];
  if (error) throw syntaxFailure(source, error);
  if (another) throw fail(another.range[0], 'another document starts here without a "---" line');
  const root = document?.contents ?? null;
  return { root, ...toValue(root, source.text.length, fail) };
}

/** What comes along when a manifest is copied from a page, and the parser's message would not name. */
const STOWAWAYS: [RegExp, string][] = [
  [/^```/m, 'Remove the Markdown fence (```).'],
  [/^[ \t]*\/\//m, 'A comment starts with "#", not with "//".'],
  [/[:-]\u00a0|^ *\u00a0/m, 'Replace the no-break spaces with plain ones.'],
];

function syntaxFailure(source: Source, { pos: [offset], message }: YAMLError): Failure {
  // The message may go on to quote the text, which may be a key.
  const problem = `YAML syntax error: ${message.replace(/(?<=\w): .*/s, '')}`;
  return failureAt(source, offset, problem, STOWAWAYS.find(([pattern]) => pattern.test(source.text))?.[1]);
}
