// Repeats a step until a signal arrives. Between two steps, the loop sleeps until its timer or a watch wakes it.

import { sleepUnlessAborted } from '../common/deadline.ts';
import { MINUTE, SECOND } from '../common/time.ts';

export interface LoopClock {
  /** Returns a time in milliseconds that never goes backwards. */
  now(): number;
  /** Resolves after the given time, or as soon as the signal aborts. */
  sleep(milliseconds: number, signal: AbortSignal): Promise<void>;
}

export const SYSTEM_CLOCK: LoopClock = {
  now: () => performance.now(),
  sleep: (milliseconds, signal) => sleepUnlessAborted(milliseconds, signal).catch(() => {}),
};

export interface LoopSettings {
  /** The longest time from the start of one step to the start of the next. */
  intervalMs: number;
  /** The time after which a step aborts itself. */
  timeoutMs: number;
  clock: LoopClock;
  /** Ends the loop. */
  signal: AbortSignal;
}

/** This many steps may follow each other at once. After that, wake-ups start one step a second. */
const BURST = 3;
/** A loop that is this late with its next step counts as stuck. A busy node can delay a process for many seconds. */
const STUCK_AFTER = MINUTE;

export class Loop {
  #sleep = new AbortController();
  #expectedBy: number;
  /** The time at which the steps so far would have finished if they had started one a second. */
  #rateLimitTime = Number.NEGATIVE_INFINITY;

  constructor(private readonly settings: LoopSettings) {
    this.#expectedBy = settings.clock.now();
    settings.signal.addEventListener('abort', () => this.wake());
  }

  /** `step` must not throw. It may return a pause after which it wants to run again, if that is sooner than the interval. */
  async run(step: () => Promise<number | undefined>): Promise<void> {
    const { intervalMs, timeoutMs, clock, signal } = this.settings;
    while (!signal.aborted) {
      const start = clock.now();
      this.#rateLimitTime = Math.max(this.#rateLimitTime, start) + SECOND;
      this.#sleep = new AbortController();
      this.#expectedBy = start + timeoutMs;
      const wantedPause = (await step()) ?? intervalMs;

      const wakeAt = Math.min(start + intervalMs, clock.now() + wantedPause);
      this.#expectedBy = Math.max(wakeAt, clock.now());
      await clock.sleep(Math.max(0, wakeAt - clock.now()), this.#sleep.signal);
      const earliestStart = this.#rateLimitTime - (BURST - 1) * SECOND;
      if (clock.now() < earliestStart) await clock.sleep(earliestStart - clock.now(), signal);
    }
  }

  /** Ends the current sleep. If a step is running, the next one follows it without a sleep. */
  wake(): void {
    this.#sleep.abort();
  }

  get isStuck(): boolean {
    return this.settings.clock.now() > this.#expectedBy + STUCK_AFTER;
  }
}
