// Runs the built program, and checks its exit code and its log.

import { expect } from 'vitest';
import { normalizeArguments, parse } from '../../src/cli/parse.ts';
import { type Exit, type Launch, launch } from './process.ts';
import { BIN } from './tools.ts';

export interface Result extends Exit {
  /** All log messages, one on each line. */
  said: string;
  warnings: string[];
  logs: { time: string; level: string; msg: string; [field: string]: unknown }[];
}

/** Returns the arguments of each command of ours that a report of "status" contains, as text or as JSON. */
function printedCommands(report: string): string[][] {
  const lines = [...report.matchAll(/^ {4}webhook-certgen (.*)$|^ {8}"webhook-certgen (.*)",?$/gm)];
  return lines.map(([, text, json]) => {
    const shellWords = (text ?? JSON.parse(`"${json}"`)).match(/(?:'[^']*'|\\.|[^\s'])+/g);
    return shellWords.map((word) => word.replace(/'([^']*)'|\\(.)/g, '$1$2'));
  });
}

/**
 * Parses the log, and expects it to hold no private key, token or stack trace. It also expects every command that "status"
 * advises to be valid as it is. Every run in every test passes here.
 */
export function checked(exit: Exit): Result {
  expect(exit.stderr).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTi|MIG[HE]AgEA|token-of-|eyJhbGciOi/);
  expect(exit.stderr).not.toMatch(/^\s+at .*:\d+|Unexpected error/m);
  for (const command of printedCommands(exit.stdout)) expect(() => commandOf(command), command.join(' ')).not.toThrow();
  const logs = exit.stderr.split('\n').flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : []));
  return {
    ...exit,
    logs,
    said: logs.length > 0 ? logs.map(({ msg }) => msg).join('\n') : exit.stderr,
    warnings: logs.filter(({ level }) => level === 'warning').map(({ msg }) => msg),
  };
}

export function startCli(args: string[], options?: Launch) {
  const { child, seen, exit } = launch(process.execPath, [BIN, ...args], options);
  return { child, seen, result: exit.then(checked) };
}

export function cli(args: string[], options?: Launch): Promise<Result> {
  return startCli(args, options).result;
}

export async function exits(run: Promise<Result>, code: number, message: string | RegExp): Promise<Result> {
  const result = await run;
  expect(result.said).toMatch(message);
  expect(result.code, result.stderr).toBe(code);
  return result;
}

export const succeeds = (run: Promise<Result>, message: string | RegExp = '') => exits(run, 0, message);
export const fails = (run: Promise<Result>, code: 1 | 2 | 3, message: string | RegExp) => exits(run, code, message);

export const words = (line: string): string[] => line.split(/\s+/).filter(Boolean);

/** Parses the arguments in this process, and returns the command and its options. */
export function commandOf(args: string[]) {
  const parsed = parse(normalizeArguments(args));
  if (typeof parsed === 'string') throw new Error('That asks for help.');
  return parsed;
}
