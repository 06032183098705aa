import { Command, CommanderError, Option } from 'commander';
import { Failure } from '../common/failure.ts';
import { VERSION } from '../common/version.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { COMMON, FLAGS, type Flag, type FlagName, namesOf, type Typed } from './flags.ts';
import { parseBoolean } from './readers.ts';

export type CommandLine = { command: CommandName; typed: Typed } | { help: string };

const PROGRAM = 'webhook-certgen';
const flagOf = (name: FlagName): Flag => FLAGS[name];

/**
 * Go's way with flags in a form that commander reads alike: the command first, and every known flag as --name=value, so
 * that a boolean never swallows the next word.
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
    } else if (arg.startsWith('-')) {
      // Without its value, or commander would suggest no near name.
      if (arg !== '--') flags.push(arg.replace(/=.*/s, ''));
    } else if (arg.trim() !== '') {
      words.push(arg);
    }
  }
  return { words, flags, stray };
}

export function parse(argv: readonly string[]): CommandLine {
  const { words, flags, stray } = normalise(argv);
  if (stray) throw stray;
  let help = '';
  let commandLine: CommandLine | undefined;
  const program = new Command(PROGRAM)
    .description('Makes, injects and renews the TLS certificates of Kubernetes webhooks.')
    .version(`${PROGRAM} ${VERSION}`, '--version', 'Print the version.')
    .helpOption('-h, --help', 'Show this help.')
    .helpCommand('help [command]', 'Show the flags of a command.')
    .addHelpText(
      'before',
      examples(
        Object.values(COMMANDS)
          .slice(0, -1)
          .map((command) => command.examples[0] ?? ''),
      ),
    )
    .configureHelp({ optionTerm: (option) => option.flags.replace(/ \[true\]$/, '') })
    .configureOutput({ writeOut: (text) => (help += text), writeErr: () => {} })
    .enablePositionalOptions()
    .exitOverride();

  for (const command of Object.keys(COMMANDS) as CommandName[]) {
    const { summary, flags: names, examples: own } = COMMANDS[command];
    const typed: Typed = {};
    const subcommand = program.command(command).description(summary).addHelpText('before', examples(own));
    subcommand.action(() => {
      commandLine = { command, typed };
    });
    // Only the command in hand needs its flags.
    for (const name of words.includes(command) ? names : []) {
      const { short, value, help: description } = flagOf(name);
      const option = new Option(
        `${short ? `-${short}, ` : ''}--${name} ${value ? `<${value}>` : '[true]'}`,
        description,
      );
      option.helpGroup(name in COMMON ? 'Common flags:' : 'Flags:').hideHelp(!description || command === 'version');
      subcommand.addOption(option).on(`option:${name}`, (given: string) => {
        typed[name] ??= [];
        typed[name].push(given);
      });
    }
  }

  try {
    program.parse([...words, ...flags], { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw usageFailure(error, words);
  }
  return commandLine ?? { help };
}

function examples(lines: string[]): string {
  return `Examples:\n${lines.map((line) => `  ${PROGRAM} ${line}\n`).join('')}`;
}

function usageFailure({ code, message }: CommanderError, [command, word]: string[]): Failure {
  const commands = `The commands are ${Object.keys(COMMANDS).join(', ')} and help.`;
  if (command === undefined) return new Failure('usage', 'No command was given.', commands);
  if (!Object.hasOwn(COMMANDS, command))
    return new Failure('usage', `"${command === 'help' ? word : command}" is not a command.`, commands);
  if (code === 'commander.excessArguments') {
    return new Failure(
      'usage',
      `"${word}" is a stray word.`,
      'Each value follows its flag, a list takes commas, and a boolean is written --flag=false.',
    );
  }
  const [, flag] = /unknown option '([^=']*)/.exec(message) ?? [];
  const [, likely] = /\((Did you mean .*\?)\)$/.exec(message) ?? [];
  return new Failure('usage', flag ? `${flag} is not a flag of "${command}".` : message, likely);
}
