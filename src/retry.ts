import { Failure } from './failure.ts';
import type { Run } from './run.ts';

const FIRST_PAUSE = 50;
const LONGEST_PAUSE = 2000;

/** Tries again, with jittered backoff, for as long as `worthRetrying` says so and the clock allows. */
export async function retrying<T>(
  { log, clock }: Pick<Run, 'log' | 'clock'>,
  attempt: () => Promise<T>,
  worthRetrying: (failure: Failure) => boolean,
): Promise<T> {
  let last: Failure | undefined;
  for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 1.6, LONGEST_PAUSE)) {
    try {
      if (last) await clock.sleep(Math.max(last.retryAfter, pause * (0.5 + Math.random() / 2)));
      return await attempt();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.code === 'timeout' && last && !error.cause) {
        throw new Failure('timeout', `${error.problem} ${last.problem}`, last.remedy, { cause: last });
      }
      if (!worthRetrying(error)) throw error;
      last = error;
      if (error.code === 'conflict') log.debug(`Reading again: ${error.problem}`);
      else log.info(`Waiting: ${error.problem}`);
      log.progress(`Waiting: ${error.problem}`);
    }
  }
}

/** Repeats read, decide and write from the start until it goes through. */
export function untilDone<T>(run: Run, attempt: () => Promise<T>): Promise<T> {
  // Nothing comes late into a file, and a dry run is asked about the present.
  const waits = !run.offline && !run.dryRun;
  return retrying(
    run,
    attempt,
    ({ code }) => code === 'conflict' || code === 'unavailable' || (waits && code === 'missing'),
  );
}
