// Writes the log as text or JSON, and shows a progress line on a terminal.

import { escapeControls, escapedJson } from './text.ts';
import { SECOND } from './time.ts';

export type LogDetails = Record<string, string | string[] | undefined>;
export type Verb = keyof typeof PAST_TENSE;

/** Except at the debug level, each distinct message is logged once per run, however often a retry repeats it. */
export interface Log {
  debug(message: string): void;
  /**
   * A process that repeats its work does not log the same message in every pass. If a message quotes another program, whose
   * text may vary, pass an `identity` to compare instead.
   */
  info(message: string, identity?: string): void;
  warn(message: string, identity?: string): void;
  error(message: string, identity?: string): void;
  /** Sets the current activity. It is shown only on a terminal and outside a pipeline, once the run has lasted a second. */
  progress(activity: string): void;
  /** Logs a change to the object, such as "Created <what>", or "Would create <what>" in a dry run. */
  changed(object: string, verb: Verb, what: string, details?: LogDetails): void;
  /** Logs that the object needs no change, unless the run has already reported on it. */
  unchanged(object: string, message: string, details?: LogDetails): void;
}

type Level = 'error' | 'warning' | 'info' | 'debug';

// The levels panic and fatal rank the same as error, so that no level hides why a run failed.
const LEVEL_RANKS = { panic: 0, fatal: 0, error: 0, warn: 1, warning: 1, info: 2, debug: 3, trace: 3 };
export const LOG_LEVELS = Object.keys(LEVEL_RANKS) as (keyof typeof LEVEL_RANKS)[];
const PREFIXES: Record<Level, string> = { error: 'Error: ', warning: 'Warning: ', info: '', debug: 'debug: ' };
export const PAST_TENSE = {
  create: 'Created',
  recreate: 'Recreated',
  replace: 'Replaced',
  update: 'Updated',
  stage: 'Staged',
  promote: 'Promoted',
  discard: 'Discarded',
  drop: 'Dropped',
  patch: 'Patched',
  restart: 'Restarted',
  write: 'Wrote',
};
const CLEAR_LINE = '\r\x1b[K';

export interface LogOptions {
  level: keyof typeof LEVEL_RANKS;
  json: boolean;
  dryRun: boolean;
  write(text: string): void;
  /** The width of the terminal. If it is undefined, no progress line is shown. */
  columns: number | undefined;
}

/** The controls of the log that only the command line and the loop need. */
export interface ProcessLog extends Log {
  unchanged(object: string, message: string, details?: LogDetails, level?: 'info' | 'debug'): void;
  /** Lets every message be logged again. */
  forgetMessages(): void;
  /** Removes the progress line for good. */
  close(): void;
}

export function createLog(options: LogOptions): ProcessLog {
  const { level: threshold, json, dryRun, write, columns } = options;
  const logged = new Set<string>();
  const reportedObjects = new Set<string>();
  const showsProgress = !json && LEVEL_RANKS[threshold] >= LEVEL_RANKS.info;
  const progress = showsProgress && columns ? createProgressLine(write, columns) : undefined;

  function emit(level: Level, message: string, details: LogDetails = {}, jsonFields: object = {}): void {
    if (LEVEL_RANKS[level] > LEVEL_RANKS[threshold]) return;
    const definedDetails = Object.entries(details).filter(([, value]) => value !== undefined);
    const lines = [PREFIXES[level] + message, ...definedDetails.filter(([key]) => key !== 'reason').map(formatDetail)];
    const text = lines.map((line) => `${escapeControls(line)}\n`).join('');
    if (logged.has(text)) return;
    if (level !== 'debug') logged.add(text);
    progress?.clear();
    if (json)
      write(`${escapedJson({ time: new Date().toISOString(), level, msg: message, ...jsonFields, ...details })}\n`);
    else write(text);
  }

  return {
    debug: (message) => emit('debug', message),
    info: (message) => emit('info', message),
    warn: (message) => emit('warning', message),
    error: (message) => emit('error', message),
    changed(object, verb, what, details) {
      reportedObjects.add(object);
      emit('info', `${dryRun ? `Would ${verb}` : PAST_TENSE[verb]} ${what}`, details, {
        object,
        action: verb,
        ...(dryRun && { dryRun }),
      });
    },
    unchanged(object, message, details, level = 'info') {
      if (!reportedObjects.has(object)) emit(level, message, details, { object, action: 'none' });
      reportedObjects.add(object);
    },
    progress: (activity) => progress?.show(activity),
    forgetMessages() {
      logged.clear();
      reportedObjects.clear();
    },
    close: () => progress?.stop(),
  };
}

function formatDetail([key, value]: [string, LogDetails[string]]): string {
  const label = `${key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`)}:`;
  return `  ${label.padEnd(9)} ${[value].flat().join(', ')}`;
}

function createProgressLine(
  write: (text: string) => void,
  columns: number,
): { show(activity: string): void; clear(): void; stop(): void } {
  let activity = 'Working';
  let visible = false;
  const timer = setInterval(() => {
    const seconds = Math.floor(performance.now() / SECOND);
    if (seconds < 1) return;
    write(CLEAR_LINE + escapeControls(`[${seconds}s] ${activity}`).slice(0, columns - 1));
    visible = true;
  }, 200).unref();
  const clear = (): void => {
    if (visible) write(CLEAR_LINE);
    visible = false;
  };
  return {
    show(next) {
      activity = next;
    },
    clear,
    stop() {
      clearInterval(timer);
      clear();
    },
  };
}
