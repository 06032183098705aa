// The targets of one round, and the failures that the round gathers on its way.
import { Failure, type FailureCode } from '../common/failure.ts';
import { readTargets } from '../inspect/read-targets.ts';
import type { Selection, Target } from '../targets/selection.ts';
import type { Run } from './run.ts';

/** These pass, or may. */
const TRANSIENT: FailureCode[] = ['conflict', 'missing', 'unavailable'];
/** These concern one target, so the others are still patched. */
export const OF_ONE_TARGET: FailureCode[] = [...TRANSIENT, 'denied', 'rejected'];

export interface Selected {
  targets: Target[];
  /** Of the targets that could not be read. */
  failures: Failure[];
}

export async function readSelected(run: Run, selection: Selection): Promise<Selected> {
  const { targets, unread, emptyGroups } = await readTargets(run, selection, OF_ONE_TARGET);
  for (const group of emptyGroups) run.report({ type: 'empty-group', group });
  const failures = unread.map(({ ref, failure }) => failure ?? run.failure('missing', { type: 'target-missing', ref }));
  for (const failure of failures) logIfLasting(run, failure);
  return { targets, failures };
}

export function logIfLasting({ log }: Run, failure: Failure): void {
  if (!TRANSIENT.includes(failure.code)) log.error(failure.message);
}

/** Lasting failures are in the log already. While any may pass, the round is worth another try. */
export function combined(run: Run, failures: Failure[]): Failure {
  if (failures[0] && failures.length === 1) return failures[0];
  const transient = failures.filter(({ code }) => TRANSIENT.includes(code));
  const waits = transient.filter(({ code }) => code !== 'conflict');
  const causes = waits.length > 0 ? waits : transient;
  if (!causes[0]) return run.failure('rejected', { type: 'steps-failed', count: failures.length });

  const join = (sentences: string[]): string => [...new Set(sentences)].join(' ');
  return new Failure(
    causes[0].code,
    join(causes.map(({ problem }) => problem)),
    join(causes.map(({ remedy }) => remedy)),
    { retryAfter: Math.max(...causes.map(({ retryAfter }) => retryAfter)) },
  );
}
