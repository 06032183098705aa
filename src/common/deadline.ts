// Aborts a run at --timeout, SIGTERM or SIGINT.

import { setMaxListeners } from 'node:events';
import { Failure } from './failure.ts';
import { type Clock, formatDuration, SECOND } from './time.ts';

/** Uninterruptible work may delay an abort this long, which fits in the 30 s between a pod's SIGTERM and SIGKILL. */
const MAX_ABORT_DELAY = 25 * SECOND;
/** After an abort, the run has this long to say what it was waiting for, or to print an incomplete report. */
const ABORT_GRACE_MS = SECOND;
const SIGNALS = ['SIGTERM', 'SIGINT'];

/**
 * Runs `work` with an AbortSignal that aborts at SIGTERM or SIGINT. A container's PID 1 receives a signal only if it has
 * a handler. The handlers are removed afterwards, so that a signal can end a process that is blocked on writing to stdout.
 */
export async function withSignalHandlers<T>(work: (interrupt: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  for (const name of SIGNALS) {
    process.on(name, () =>
      controller.abort(
        new Failure('interrupted', `Stopped by ${name}.`, 'Run the command again to continue where it stopped.'),
      ),
    );
  }
  try {
    return await work(controller.signal);
  } finally {
    for (const name of SIGNALS) process.removeAllListeners(name);
  }
}

/**
 * Runs `work` with a clock whose signal aborts after `timeoutMs`, or when `interrupt` does. The signal also aborts when
 * the work is done, which ends any of its requests that are still in flight.
 */
export async function withDeadline<T>(
  timeoutMs: number,
  interrupt: AbortSignal,
  work: (clock: Clock) => Promise<T>,
): Promise<T> {
  const { clock, requestAbort, close } = createClock(timeoutMs);
  const onInterrupt = (): void => requestAbort(interrupt.reason);
  interrupt.addEventListener('abort', onInterrupt);
  const timer = setTimeout(() => {
    const problem = `Timed out after ${formatDuration(timeoutMs)}.`;
    requestAbort(new Failure('timeout', problem, 'Run the command again with a longer --timeout.'));
  }, timeoutMs);
  // This rejects soon after the abort, so that work which ignores the AbortSignal cannot prolong the run.
  const overdue = new Promise<never>((_resolve, reject) => {
    clock.signal.addEventListener('abort', () => setTimeout(reject, ABORT_GRACE_MS, clock.signal.reason));
  });
  try {
    return await Promise.race([work(clock), overdue]);
  } finally {
    clearTimeout(timer);
    interrupt.removeEventListener('abort', onInterrupt);
    close();
  }
}

function createClock(timeoutMs: number): { clock: Clock; requestAbort(reason: Failure): void; close(): void } {
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);
  const expiresAt = performance.now() + timeoutMs;
  let uninterruptible = false;
  let abortReason: Failure | undefined;

  const clock: Clock = {
    signal,
    now: Date.now,
    authoritative: false,
    timeLeft: () => expiresAt - performance.now(),
    sleep: (milliseconds) => sleepUnlessAborted(milliseconds, signal),
    async uninterrupted(work) {
      signal.throwIfAborted();
      uninterruptible = true;
      try {
        return await work();
      } finally {
        uninterruptible = false;
        if (abortReason) controller.abort(abortReason);
      }
    },
  };
  return {
    clock,
    requestAbort(reason) {
      abortReason ??= reason;
      if (uninterruptible) setTimeout(() => controller.abort(reason), MAX_ABORT_DELAY);
      else controller.abort(reason);
    },
    close: () => controller.abort(new Failure('interrupted', 'The run has ended.')),
  };
}

/** Rejects with the signal's reason as soon as the signal aborts. */
export function sleepUnlessAborted(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const onAbort = (): void => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(() => {
      signal.removeEventListener('abort', onAbort);
      resolve();
    }, milliseconds);
    signal.addEventListener('abort', onAbort, { once: true });
  });
}
