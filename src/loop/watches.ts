// Wakes the loop when the Secret or a target changes. A watch only ends the sleep: each pass reads fresh copies. So a
// watch that is denied, broken or hanging leaves a loop that polls at its interval.

import type { Connection } from '../backends/cluster/connection.ts';
import { type WatchEvent, watchMetadata } from '../backends/cluster/watch.ts';
import { groupBy } from '../common/collections.ts';
import { Failure } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { SECOND } from '../common/time.ts';
import { displayName, type ObjectRef } from '../kube/objects.ts';
import type { LoopClock } from './loop.ts';

/**
 * Up to this many objects of one kind get a watch each, so that the API server sends nothing about other objects. Each
 * watch takes a connection, so more objects share one watch of their whole kind.
 */
const MAX_NAMED_WATCHES = 8;
const FIRST_RETRY_PAUSE = SECOND;
const MAX_RETRY_PAUSE = 30 * SECOND;

export interface WatchDependencies {
  /** Returns a connection whose requests end when the signal aborts. */
  connect(signal: AbortSignal): Promise<Connection>;
  /** Is called for each change of an object of a watched kind. */
  onEvent(ref: ObjectRef, event: WatchEvent): void;
  /** Is called when a watch opens for the first time or after a failure, and so may have missed a change. */
  onGap(): void;
  clock: LoopClock;
  log: Pick<Log, 'debug' | 'info'>;
}

/** Returns the watches that cover the objects. A reference with an empty name stands for a whole kind. */
export function planWatches(refs: ObjectRef[]): ObjectRef[] {
  const unique = new Map(refs.map((ref) => [displayName(ref), ref]));
  return [...groupBy(unique.values(), ({ kind }) => kind)].flatMap(([kind, ofKind]) =>
    ofKind.length > MAX_NAMED_WATCHES || ofKind.some(({ name }) => name === '') ? { kind, name: '' } : ofKind,
  );
}

export class Watches {
  readonly #running = new Map<string, AbortController>();
  #hasLoggedFailure = false;

  constructor(private readonly dependencies: WatchDependencies) {}

  /** Starts the watches that these objects need, and stops all others. */
  follow(refs: ObjectRef[]): void {
    const wanted = new Map(planWatches(refs).map((ref) => [displayName(ref), ref]));
    for (const [key, controller] of this.#running) {
      if (wanted.has(key)) continue;
      controller.abort();
      this.#running.delete(key);
    }
    for (const [key, ref] of wanted) {
      if (this.#running.has(key)) continue;
      const controller = new AbortController();
      this.#running.set(key, controller);
      void this.#keepWatching(ref, controller.signal);
    }
  }

  async #keepWatching(ref: ObjectRef, stop: AbortSignal): Promise<void> {
    const { connect, onEvent, onGap, clock } = this.dependencies;
    let hasGap = true;
    let pause = FIRST_RETRY_PAUSE;
    while (!stop.aborted) {
      const start = clock.now();
      let hasOpened = false;
      const attempt = new AbortController();
      const endAttempt = (): void => attempt.abort();
      stop.addEventListener('abort', endAttempt);
      try {
        await watchMetadata(await connect(attempt.signal), ref, {
          onOpen() {
            hasOpened = true;
            if (hasGap) onGap();
          },
          onEvent: (event) => onEvent({ ...ref, name: event.name }, event),
        });
        hasGap = clock.now() - start < MAX_RETRY_PAUSE;
      } catch (error) {
        hasGap = true;
        if (!stop.aborted) this.#logFailure(ref, error, pause === MAX_RETRY_PAUSE);
      } finally {
        stop.removeEventListener('abort', endAttempt);
        endAttempt();
      }
      // A watch that has worked for a moment is replaced at once, because a proxy may end every watch early.
      if (hasOpened && clock.now() - start >= FIRST_RETRY_PAUSE) {
        pause = FIRST_RETRY_PAUSE;
      } else {
        await clock.sleep(pause, stop);
        pause = Math.min(2 * pause, MAX_RETRY_PAUSE);
      }
    }
  }

  #logFailure(ref: ObjectRef, error: unknown, keepsFailing: boolean): void {
    const { log } = this.dependencies;
    // The message of an unexpected error may quote a token.
    const failure = error instanceof Failure ? error : undefined;
    log.debug(`The watch of ${displayName(ref).trim()} has ended. ${failure?.problem ?? ''}`.trim());
    if (!failure || !(keepsFailing || failure.code === 'denied') || this.#hasLoggedFailure) return;
    this.#hasLoggedFailure = true;
    log.info(
      `Some changes are noticed only at the next --interval, because they cannot be watched. ${failure.message}`,
    );
  }
}
