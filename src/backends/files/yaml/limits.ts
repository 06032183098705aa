// How much may be parsed. Running out of heap cannot be caught, so it has to be seen coming.
import { getHeapStatistics } from 'node:v8';
import { Lexer } from 'yaml';
import { countLines, failureAt, type Source } from './source.ts';

/** The most that a token was seen to take while its document is being changed, with room for the input. */
const BYTES_PER_TOKEN = 1500;
const TOKENS_THAT_FIT = Math.round(getHeapStatistics().heap_size_limit / BYTES_PER_TOKEN / 10_000) * 10_000;
/** More than the largest object that a cluster stores. */
const TOKENS_WORTH_WAITING_FOR = 1_000_000;
const MOST_TOKENS = Math.min(TOKENS_THAT_FIT, TOKENS_WORTH_WAITING_FOR);
/** In a run, which keeps only the values. */
export const MOST_TOKENS_IN_ALL = 10 * MOST_TOKENS;
export const SMALL_HEAP_REMEDY =
  MOST_TOKENS < TOKENS_WORTH_WAITING_FOR ? ' Or give Node more memory: NODE_OPTIONS=--max-old-space-size=2048.' : '';

/** Gives their number. Counting is many times quicker than parsing up to the limit. */
export function checkTokens(source: Source): number {
  // The parser takes a string apart into lines and characters, so those count too.
  const weight = countLines(source.text) + Math.floor(source.text.length / 10);
  const lexemes = new Lexer().lex(source.text);
  for (let count = weight; count <= MOST_TOKENS; count++) if (lexemes.next().done) return count;
  const remedy = `Leave it out, or if it is a List, split it into documents.${SMALL_HEAP_REMEDY}`;
  throw failureAt(source, 0, `this is too large to read: it has more than ${MOST_TOKENS} tokens`, remedy);
}
