import { Failure } from './failure.ts';
import type { Log } from './log.ts';
import type { Clock } from './time.ts';

const INITIAL_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 2000;

/**
 * Calls `attempt` until it succeeds, with jittered exponential backoff. It gives up when `shouldRetry` returns false or
 * the run's deadline passes.
 */
export async function retryWithBackoff<T>(
  { log, clock }: { log: Pick<Log, 'debug' | 'info' | 'progress'>; clock: Clock },
  attempt: () => Promise<T>,
  shouldRetry: (failure: Failure) => boolean,
): Promise<T> {
  let lastFailure: Failure | undefined;
  for (let backoff = INITIAL_BACKOFF_MS; ; backoff = Math.min(backoff * 1.6, MAX_BACKOFF_MS)) {
    try {
      const jittered = backoff * (0.5 + Math.random() / 2);
      if (lastFailure) await clock.sleep(Math.max(lastFailure.retryAfterMs, jittered));
      return await attempt();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      // A timeout does not say what the run was waiting for, so the previous failure is added to it.
      if (error.code === 'timeout' && lastFailure && !error.cause) {
        throw new Failure('timeout', `${error.problem} ${lastFailure.problem}`, lastFailure.remedy, {
          cause: lastFailure,
          webhook: lastFailure.webhook,
        });
      }
      if (!shouldRetry(error)) throw error;
      lastFailure = error;
      if (error.code === 'conflict') log.debug(`Retrying after a conflict: ${error.problem}`);
      else log.info(`Waiting: ${error.problem}`, `Waiting: ${error.code}`);
      log.progress(`Waiting: ${error.problem}`);
    }
  }
}
