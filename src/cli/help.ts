// Help, and what to say of a command line that is not understood. A run that is understood never loads commander.
import { Command, CommanderError, Option } from 'commander';
import { Failure } from '../common/failure.ts';
import { VERSION } from '../common/version.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { COMMON } from './flags.ts';
import { flagOf, normalise } from './parse.ts';

const PROGRAM = 'webhook-certgen';

/** The text that was asked for, or else throws the usage error. */
export function helpFor(argv: readonly string[]): string {
  const { words, flags } = normalise(argv);
  let help = '';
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
    const subcommand = program.command(command).description(summary).addHelpText('before', examples(own));
    // Only the command in hand needs its flags.
    for (const name of words.includes(command) ? names : []) {
      const { short, value, help: description } = flagOf(name);
      const option = new Option(
        `${short ? `-${short}, ` : ''}--${name} ${value ? `<${value}>` : '[true]'}`,
        description,
      );
      option.helpGroup(name in COMMON ? 'Common flags:' : 'Flags:').hideHelp(!description || command === 'version');
      subcommand.addOption(option);
    }
  }

  try {
    program.parse([...words, ...flags], { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw usageFailure(error, words);
  }
  return help;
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
