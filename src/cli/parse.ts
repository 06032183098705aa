import { Failure } from '../common/failure.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { FLAGS, type Flag, type FlagName, namesOf, type Typed } from './flags.ts';
import { parseBoolean } from './readers.ts';

export interface CommandLine {
  command: CommandName;
  typed: Typed;
}

export const flagOf = (name: FlagName): Flag => FLAGS[name];

/**
 * Go's way with flags in one form: the command first, and every known flag as --name=value, so that a boolean never
 * swallows the next word.
 */
export function normalise(argv: readonly string[]): { words: string[]; flags: string[]; stray: Failure | undefined } {
  const words: string[] = [];
  const flags: string[] = [];
  let stray: Failure | undefined;
  let bareBoolean: string | undefined;
  for (let index = 0; index < argv.length; index++) {
    const arg = argv[index] ?? '';
    const [, long, longValue, short, shortValue] = /^--([^=]+)(?:=(.*))?$|^-([^-])(?:=(.*)|.+)?$/s.exec(arg) ?? [];
    const name = namesOf(FLAGS).find((candidate) => (short ? flagOf(candidate).short === short : candidate === long));
    const attached = longValue ?? shortValue ?? (short && arg.length > 2 ? arg.slice(2) : undefined);
    const before = bareBoolean;
    bareBoolean = name && !flagOf(name).value && attached === undefined ? arg : undefined;
    if (name) {
      const value = attached ?? (bareBoolean ? 'true' : argv[++index]);
      if (value === undefined || (attached === undefined && /^--[a-z]/.test(value))) {
        stray ??= new Failure(
          'usage',
          `${arg} has no value.`,
          `Write --${name}=${flagOf(name).value}, or --${name}= for none.`,
        );
      }
      flags.push(`--${name}=${value ?? ''}`);
    } else if (before && parseBoolean(arg) !== undefined) {
      stray ??= new Failure('usage', `"${arg}" after ${before} is a stray word.`, `Write ${before}=${arg}.`);
    } else if (/^-./s.test(arg)) {
      // Without its value, or commander would suggest no near name.
      if (arg !== '--') flags.push(arg.replace(/(?<=[^-])=.*/s, ''));
    } else if (arg.trim() !== '') {
      words.push(arg);
    }
  }
  return { words, flags, stray };
}

/** Undefined unless it is a command with flags of its own. The rest asks for help or is a mistake, and is for help.ts. */
export function parse(argv: readonly string[]): CommandLine | undefined {
  const { words, flags, stray } = normalise(argv);
  if (stray) throw stray;
  const command = (Object.keys(COMMANDS) as CommandName[]).find((name) => name === words[0]);
  if (!command || words.length > 1) return undefined;

  const typed: Typed = {};
  for (const flag of flags) {
    const name = COMMANDS[command].flags.find((candidate) => flag.startsWith(`--${candidate}=`));
    if (!name) return undefined;
    typed[name] ??= [];
    typed[name].push(flag.slice(`--${name}=`.length));
  }
  return { command, typed };
}
