// Checks that unattended runs can renew a certificate before it expires. The loop of --interval needs no schedule check,
// because it wakes when a renewal is due.

import { memoize } from '../common/collections.ts';
import { Failure } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { DAY, formatDuration } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import { longestGapsBetweenRuns } from '../kube/schedule-gaps.ts';
import { CLIENT_AUTH_DELAY, DEFAULT_VALIDITY } from '../secret/plan.ts';
import type { Options } from './flags.ts';
import { secretRefOf } from './options.ts';

/** Returns the longest possible wait for the next one, two, three and four runs of a schedule. */
const maxWaitsOf = memoize((schedule) => longestGapsBetweenRuns(schedule, [1, 2, 3, 4]));

/** Returns the length that a renewal window must exceed to contain the runs of one renewal, plus `spareRuns` more. */
function minRenewalWindow({ schedule = '', clientAuth }: Options, spareRuns: 0 | 1 | 2): number {
  // A client certificate takes two runs: one stages it, and a later one promotes it.
  const runs = (clientAuth ? 2 : 1) + spareRuns;
  const wait = maxWaitsOf(schedule)[runs - 1] ?? 0;
  return clientAuth ? wait + CLIENT_AUTH_DELAY : wait;
}

function renewalWindowOf({ validity = DEFAULT_VALIDITY, renewBefore }: Options): number {
  return renewBefore ?? validity / 3;
}

/** Throws if the certificate could expire before the schedule renews it. Warns if one failed run could cause that. */
export function checkScheduleFitsWindow(options: Options, log: Log): void {
  const { schedule, validity = DEFAULT_VALIDITY } = options;
  const window = renewalWindowOf(options);
  if (!schedule || window > minRenewalWindow(options, 1)) return;

  const safeWindow = minRenewalWindow(options, 2);
  if (!Number.isFinite(safeWindow))
    throw new Failure('usage', `The schedule "${schedule}" never runs.`, 'Check its day and month fields.');
  const unitHint = validity < DAY ? ' In a duration, "m" means minutes. Write a month as 30d.' : '';
  const remedy = `Use a more frequent schedule, or set ${flagsForWindow(options, safeWindow)}.${unitHint}`;

  const minWindow = minRenewalWindow(options, 0);
  const secret = displayName(secretRefOf(options));
  const explanation = `Its certificate is valid for ${formatDuration(validity)}, and is renewed only in the last ${formatDuration(window)}. With the schedule "${schedule}", a renewal can take up to ${formatDuration(minWindow)}.`;
  if (window <= minWindow)
    throw new Failure('usage', `${secret} could expire before it is renewed.`, `${explanation} ${remedy}`);
  log.warn(`${secret} could expire if one run fails. ${explanation} ${remedy}`);
}

/** Returns the flags that give a renewal window of this length, without making it more than half of the lifetime. */
function flagsForWindow({ validity = DEFAULT_VALIDITY, renewBefore }: Options, window: number): string {
  const renewBeforeFlag = `--renew-before=${formatDuration(window)}`;
  if (2 * window <= validity) return renewBeforeFlag;
  const validityFlag = `--validity=${formatDuration(3 * window)}`;
  return renewBefore === undefined ? validityFlag : `${validityFlag} ${renewBeforeFlag}`;
}

/**
 * Returns the `renewBefore` to use for a Certificate. cert-manager renews on time however short the window is, but a
 * schedule can miss it. Such a window is widened, as far as the certificate's lifetime allows.
 */
export function widenWindowForSchedule(options: Options): number | undefined {
  const { schedule, validity = DEFAULT_VALIDITY, renewBefore } = options;
  if (!schedule) return renewBefore;
  const minWindow = minRenewalWindow(options, 0);
  if (renewalWindowOf(options) > minWindow || validity <= minWindow) return renewBefore;
  return Math.min(minRenewalWindow(options, 2), (minWindow + validity) / 2);
}
