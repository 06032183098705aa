import { setImmediate } from 'node:timers/promises';
import { Composer, type CST, Lexer, type ParsedNode, Parser, type YAMLError } from 'yaml';
import type { Failure } from '../../../common/failure.ts';
import { failureAt, type Source } from './source.ts';
import { DEEPEST_NESTING, toValue } from './values.ts';

export interface Parsed {
  root: ParsedNode | null;
  /** What kubectl makes of it. Null for an empty document. */
  value: unknown;
  hasAliases: boolean;
}

/** Parsing is slow, and signals and the progress line wait for a turn. */
const TOKENS_PER_TURN = 50_000;
let tokensEver = 0;
/** 64 MiB of very short values would not fit in Node's heap. */
const MOST_TOKENS = 10_000_000;

export async function parseDocument(source: Source): Promise<Parsed> {
  const fail = (offset: number, problem: string): Failure => failureAt(source, offset, problem);
  if (source.text.length > MOST_TOKENS) checkTokens(source);
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(source.text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (tokens.at(-1)?.type === 'error') break;
    if (parser.stack.length > DEEPEST_NESTING)
      throw fail(parser.offset, `it nests more than ${DEEPEST_NESTING} levels deep`);
    if (++tokensEver % TOKENS_PER_TURN === 0) await setImmediate();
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

/** Counting alone is many times quicker than parsing up to the limit. */
function checkTokens(source: Source): void {
  const lexemes = new Lexer().lex(source.text);
  for (let count = 0; count <= MOST_TOKENS; count++) if (lexemes.next().done) return;
  throw failureAt(source, 0, `this document has more than ${MOST_TOKENS} tokens`, 'Split it into several.');
}

/** What comes along when a manifest is copied from a page, and the parser's message would not name. */
const PASTE_ARTIFACTS: [RegExp, string][] = [
  [/^```/m, 'Remove the Markdown fence (```).'],
  [/^[ \t]*\/\//m, 'A comment starts with "#", not with "//".'],
  [/[:-]\u00a0|^ *\u00a0/m, 'Replace the no-break spaces with plain ones.'],
];

function syntaxFailure(source: Source, { pos: [offset], message }: YAMLError): Failure {
  // The message may go on to quote the text, which may be a key.
  const problem = `YAML syntax error: ${message.replace(/(?<=\w): .*/s, '')}`;
  return failureAt(source, offset, problem, PASTE_ARTIFACTS.find(([pattern]) => pattern.test(source.text))?.[1]);
}
