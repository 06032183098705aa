// Counts how often another writer has undone one piece of this process's work.

import { MINUTE } from '../../common/time.ts';

/** Flux undoes a change every ten minutes by default, and that must count as one continuing conflict. */
export const CONFLICT_QUIET_TIME = 15 * MINUTE;

export interface Conflict {
  /** How often this process has redone its work. */
  redoCount: number;
  lastRedone: number;
  lastSeen: number;
  /** The field manager of the other writer, or the difference between the two certificates. */
  detail: string | undefined;
}

/** Returns the conflict, unless it has been quiet for long enough to be forgotten. */
export function currentConflict(conflict: Conflict | undefined, now: number): Conflict | undefined {
  return conflict && now - conflict.lastSeen < CONFLICT_QUIET_TIME ? conflict : undefined;
}

/** Returns the conflict after this process has redone its work once more. */
export function withRedo(conflict: Conflict | undefined, now: number, detail?: string): Conflict {
  const redoCount = (currentConflict(conflict, now)?.redoCount ?? 0) + 1;
  return { redoCount, lastRedone: now, lastSeen: now, detail };
}

/** Returns the conflict after this process has seen its work undone, and has left it that way. */
export function withSighting(conflict: Conflict, now: number, detail: string): Conflict {
  return { ...conflict, lastSeen: now, detail };
}
