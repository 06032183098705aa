// The entry point. It runs one command, prints the output or the error, and exits.

import { fstatSync, statSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { isatty } from 'node:tty';
import type { CommandResult } from '../backends/workspace.ts';
import { withDeadline, withSignalHandlers } from '../common/deadline.ts';
import { describeSystemError, EXIT, errorCode, Failure, isFailure } from '../common/failure.ts';
import { createLog, LOG_LEVELS, type Log, type LogOptions, type ProcessLog } from '../common/log.ts';
import { VERSION } from '../common/text.ts';
import { parseBoolean } from '../options/codecs.ts';
import type { OptionName } from '../options/flags.ts';
import { flagSpelling, timeoutOf } from '../options/options.ts';
import { COMMANDS } from './commands.ts';
import { type Arguments, normalizeArguments, parse } from './parse.ts';
import { stackFrames } from './stack-trace.ts';
import { checkUsage } from './usage.ts';

/** V8's default of 10 frames often ends inside a library. */
const MAX_STACK_FRAMES = 50;

export async function main(argv: string[]): Promise<never> {
  Error.stackTraceLimit = MAX_STACK_FRAMES;
  // Without a listener, writing to a closed pipe would crash the process.
  process.stderr.on('error', () => {});
  const args = normalizeArguments(argv);
  const log = createLog(logOptions(args));
  let exitCode: number | undefined;
  const fail = (error: unknown): void => {
    log.error(describeError(error, args, log));
    log.close();
    exitCode = isFailure(error, 'usage') ? EXIT.usage : EXIT.failed;
  };
  // Without a listener, Node would print an error from a callback with all of its properties, which may hold a key.
  process.on('uncaughtException', (error) => {
    fail(error);
    void flushAndExit(exitCode);
  });
  try {
    const result = await runCommand(args, log);
    log.close();
    for (const text of result.output) await writeStdout(text);
    // An uncaught exception may already have set the exit code.
    exitCode ??= result.exitCode ?? EXIT.done;
  } catch (error) {
    fail(error);
  }
  return flushAndExit(exitCode);
}

async function flushAndExit(exitCode: number | undefined): Promise<never> {
  await new Promise((resolve) => process.stderr.write('', resolve));
  // The exit is explicit, because a pending timer would keep the process running.
  process.exit(exitCode);
}

async function runCommand(args: Arguments, log: ProcessLog): Promise<CommandResult> {
  const parsed = parse(args);
  if (typeof parsed === 'string') return { output: [parsed] };
  const { command, options } = parsed;
  if (command !== 'version') checkUsage(command, options);
  return withSignalHandlers(async (interrupt) => {
    const { run, runAtInterval } = COMMANDS[command];
    if (!runAtInterval || !options.interval)
      return withDeadline(timeoutOf(options), interrupt, (clock) => run({ command, options, log, clock }));
    await runAtInterval({ options, log, interrupt, describeError: (error) => describeError(error, args, log) });
    return { output: [] };
  });
}

/** Reads the log flags before the others and ignores invalid values, so that usage errors get the right format too. */
function logOptions({ flags }: Arguments): LogOptions {
  const valuesOf = (name: OptionName): string[] => {
    const prefix = `${flagSpelling(name)}=`;
    return flags.filter((flag) => flag.startsWith(prefix)).map((flag) => flag.slice(prefix.length));
  };
  const lastValue = (name: OptionName): string => (valuesOf(name).at(-1) ?? '').trim().toLowerCase();
  const isTerminal = isatty(2);
  // The process at the other end of a pipe may write to the same terminal, in the middle of a progress line.
  const showsProgress = isTerminal && ![0, 1, ...valuesOf('filename')].some(isPipe);
  const format = lastValue('logFormat');
  return {
    level: LOG_LEVELS.find((level) => level === lastValue('logLevel')) ?? 'info',
    json: format === 'json' || (format !== 'text' && !isTerminal),
    dryRun: parseBoolean(lastValue('dryRun')) ?? false,
    write: (text) => process.stderr.write(text),
    columns: showsProgress ? process.stderr.columns || 80 : undefined,
  };
}

/** Takes a file descriptor or a path. Some shells build their pipelines from sockets. */
function isPipe(file: number | string): boolean {
  try {
    const stats = typeof file === 'number' ? fstatSync(file) : statSync(file);
    return stats.isFIFO() || stats.isSocket();
  } catch {
    // A bad path is reported when the file is read.
    return false;
  }
}

function describeError(error: unknown, args: Arguments, log: Log): string {
  return error instanceof Failure ? describeFailure(error, args) : describeUnexpectedError(error, log);
}

function describeFailure({ code, message, remedy }: Failure, { positionals: [command] }: Arguments): string {
  return code === 'usage' && !remedy ? `${message} See "webhook-certgen help ${command}".` : message;
}

/**
 * Returns the type of an error and where it was thrown, and logs its stack trace at the debug level. Its message is left
 * out, because Node and the libraries quote the values that they reject, and such a value may be a key or a token.
 */
function describeUnexpectedError(error: unknown, log: Log): string {
  const type = error instanceof Error ? error.name : typeof error;
  const code = errorCode(error) ? ` [${errorCode(error)}]` : '';
  const frames = stackFrames(error);
  const ownFrame = frames.find((frame) => /(^|[ (])src\//.test(frame)) ?? frames[0];
  const location = ownFrame ? ` at ${ownFrame}` : '';
  for (const frame of frames) log.debug(`    at ${frame}`);
  return `Unexpected error: ${type}${code}${location}. This is a bug in webhook-certgen ${VERSION}. Please run the command again with --log-level=debug, and report the stack trace that it prints.`;
}

/** Writes all of `text` to stdout, or throws a Failure that says why it could not. */
async function writeStdout(text: string): Promise<void> {
  try {
    // Pipes and terminals are Sockets, and need the stream because only it can wait until they have room. Files are
    // written directly, because Node's stream for a file ignores a short write.
    if (process.stdout instanceof Socket) await writeToSocket(process.stdout, text);
    else writeFileSync(1, text);
  } catch (error) {
    throw new Failure(
      'input',
      `Could not write all of the output to stdout: ${describeSystemError(error)}.`,
      'Check the command or the file that receives the output.',
    );
  }
}

function writeToSocket(socket: Socket, text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    // A failed write also emits an event, which would crash the process without a listener.
    socket.once('error', reject);
    socket.write(text, (error) => {
      if (error) return reject(error);
      socket.off('error', reject);
      resolve();
    });
  });
}
