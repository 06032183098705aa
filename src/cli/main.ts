import { isatty } from 'node:tty';
import { Failure, isFailure, messageOf } from '../common/failure.ts';
import { VERSION } from '../common/version.ts';
import { createLog, LOG_LEVELS, type LogOptions, type OutcomeLog } from '../output/log.ts';
import { startDeadline } from './deadline.ts';
import { execute } from './execute.ts';
import { readFlags } from './flags.ts';
import { timeoutOf } from './options.ts';
import { normalise, parse } from './parse.ts';
import { parseBoolean } from './readers.ts';
import { EXIT, type Result } from './result.ts';
import { writeStdout } from './stdout.ts';
import { checkUsage } from './usage.ts';

export async function main(argv: string[]): Promise<never> {
  // Without a listener, a closed pipe would be a stack trace.
  process.stderr.on('error', () => {});
  const log = createLog(logOptions(argv));
  let exit: number;
  try {
    const outcome = await dispatch(argv, log);
    log.close();
    for (const text of outcome.output) await writeStdout(text);
    exit = outcome.exit;
  } catch (error) {
    log.error(explanation(error, argv));
    log.close();
    exit = isFailure(error, 'usage') ? EXIT.usage : EXIT.failed;
  }
  await new Promise((resolve) => process.stderr.write('', resolve));
  // Kept-alive sockets and the deadline's timer would keep the process up.
  process.exit(exit);
}

async function dispatch(argv: string[], log: OutcomeLog): Promise<Result> {
  const commandLine = parse(argv);
  if (!commandLine) return { exit: EXIT.done, output: [(await import('./help.ts')).helpFor(argv)] };
  const { command, typed } = commandLine;
  const flags = readFlags(typed);
  if (command === 'version') return { exit: EXIT.done, output: [`webhook-certgen ${VERSION}\n`] };
  checkUsage(command, flags);
  const deadline = startDeadline(timeoutOf(flags));
  try {
    return await Promise.race([execute({ command, flags, typed, log, deadline }), deadline.overdue]);
  } finally {
    deadline.release();
  }
}

/** Read leniently and ahead of the rest, so that a usage error is logged in the right format too. */
function logOptions(argv: string[]): LogOptions {
  const { flags } = normalise(argv);
  const given = (name: string): string =>
    flags
      .findLast((flag) => flag.startsWith(`--${name}=`))
      ?.slice(name.length + 3)
      .trim() ?? '';
  const format = given('log-format').toLowerCase();
  const terminal = isatty(2);
  return {
    level: LOG_LEVELS.find((level) => level === given('log-level').toLowerCase()) ?? 'info',
    json: format === 'json' || (format !== 'text' && !terminal),
    dryRun: parseBoolean(given('dry-run')) ?? false,
    write: (text) => process.stderr.write(text),
    columns: terminal ? process.stderr.columns || 80 : undefined,
  };
}

function explanation(error: unknown, argv: string[]): string {
  if (!(error instanceof Failure))
    return `Unexpected fault: ${messageOf(error)}. This is a bug in webhook-certgen ${VERSION}; please report it.`;
  const [command] = normalise(argv).words;
  return error.code === 'usage' && !error.remedy
    ? `${error.message} See "webhook-certgen help ${command}".`
    : error.message;
}
