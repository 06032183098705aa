// The log of a process that repeats its work. Every change is logged, but other messages are not repeated in each pass.

import type { Log, ProcessLog, Verb } from '../common/log.ts';
import { HOUR } from '../common/time.ts';

/** A write that a pass has made. `what` follows the verb in a sentence. */
export interface Change {
  object: string;
  verb: Verb;
  what: string;
}

export interface PassLog extends Log {
  startPass(now: number): void;
  /** The changes since the start of the pass. */
  changes: Change[];
}

/** A message that recurs in every pass is logged when it first appears, and then once an hour. */
export function createPassLog(log: ProcessLog): PassLog {
  // These map each message of the current and of the previous pass to the time of the pass that last wrote it.
  let current = new Map<string, number>();
  let previous = new Map<string, number>();
  let passStart = 0;

  const unlessRecent =
    (level: 'info' | 'warn' | 'error') =>
    (message: string, identity = message) => {
      if (current.has(identity)) return;
      const lastWritten = previous.get(identity) ?? Number.NEGATIVE_INFINITY;
      const isRecent = passStart - lastWritten < HOUR;
      current.set(identity, isRecent ? lastWritten : passStart);
      if (!isRecent) log[level](message);
    };

  const passLog: PassLog = {
    changes: [],
    debug: log.debug,
    info: unlessRecent('info'),
    warn: unlessRecent('warn'),
    error: unlessRecent('error'),
    progress: () => {},
    unchanged: (object, message, details) => log.unchanged(object, message, details, 'debug'),
    changed(object, verb, what, details) {
      passLog.changes.push({ object, verb, what });
      log.forgetMessages();
      log.changed(object, verb, what, details);
    },
    startPass(now) {
      log.close();
      log.forgetMessages();
      passLog.changes = [];
      passStart = now;
      previous = current;
      current = new Map();
    },
  };
  return passLog;
}
