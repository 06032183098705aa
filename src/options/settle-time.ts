// Checks that a run has enough time for the wait before a promotion.

import { Failure } from '../common/failure.ts';
import { formatDuration, MINUTE } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import type { Options } from './flags.ts';
import { secretRefOf, settleTimeOf, timeoutOf } from './options.ts';

/** Throws if every run would time out while it waits for --settle, and so could never promote. */
export function checkSettleFitsTimeout(options: Options): void {
  const settleMs = settleTimeOf(options);
  const timeoutMs = timeoutOf(options);
  if (options.promote === false || settleMs < timeoutMs) return;
  throw new Failure(
    'usage',
    `A run for ${displayName(secretRefOf(options))} could never promote a renewed certificate. It would wait ${formatDuration(settleMs)} for --settle, but time out after ${formatDuration(timeoutMs)}.`,
    `Set --timeout=${formatDuration(settleMs + 2 * MINUTE)} or more.`,
  );
}
