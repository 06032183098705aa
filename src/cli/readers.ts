// Turning what was typed for a flag into a value. An empty value counts as not given.
import { Failure } from '../common/failure.ts';
import { formatDuration, parseDuration } from '../common/time.ts';

/** Is given every occurrence of the flag. */
export type Reader<T> = (typed: readonly string[], flag: string) => T;
/** Is given one value, trimmed and not empty. */
export type Parser<T> = (text: string, flag: string) => T;

export function invalid(flag: string, text: string, expected: string): Failure {
  const shown = JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}...` : text);
  if (!/\$\(.*\)/.test(text.slice(0, 1000))) return new Failure('usage', `--${flag} ${shown} is not ${expected}.`);
  return new Failure(
    'usage',
    `--${flag} ${shown} holds an unexpanded variable.`,
    'Define it in the container\'s "env".',
  );
}

export function last<T>(parse: Parser<T>): Reader<T | undefined> {
  return (typed, flag) => {
    const text = typed.at(-1)?.trim();
    return text ? parse(text, flag) : undefined;
  };
}

export function items(typed: readonly string[]): string[] {
  return typed.flatMap((text) => text.split(/[,\n]/).map((item) => item.trim())).filter(Boolean);
}

export function list<T>(parse: Parser<T>): Reader<T[]> {
  return (typed, flag) => [...new Set(items(typed).map((item) => parse(item, flag)))];
}

export const text: Parser<string> = (value) => value;

export function matching(test: (text: string) => boolean, expected: string): Parser<string> {
  return (value, flag) => {
    if (!test(value)) throw invalid(flag, value, expected);
    return value;
  };
}

export function oneOf<const T extends string>(choices: readonly T[]): Parser<T> {
  return (value, flag) => {
    const choice = choices.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
    if (!choice) throw invalid(flag, value, choices.length === 1 ? `${choices[0]}` : `one of ${choices.join(', ')}`);
    return choice;
  };
}

/** As Go's strconv.ParseBool. */
export function parseBoolean(value: string): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(value)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(value) ? false : undefined;
}

export const boolean: Reader<boolean | undefined> = last((value, flag) => {
  const parsed = parseBoolean(value);
  if (parsed === undefined) throw invalid(flag, value, 'true or false');
  return parsed;
});

export function duration(least: number, most: number): Parser<number> {
  return (value, flag) => {
    const parsed = parseDuration(value);
    if (parsed === undefined) throw invalid(flag, value, 'a duration such as 90s, 1h30m, 90d or 1y');
    if (parsed < least || parsed > most)
      throw invalid(flag, value, `from ${formatDuration(least)} to ${formatDuration(most)}`);
    return parsed;
  };
}
