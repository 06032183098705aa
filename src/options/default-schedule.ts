// Chooses the schedule of the CronJob that `manifests` prints, so that no short-lived certificate is left without renewal.

import { Failure } from '../common/failure.ts';
import { DAY, formatDuration, YEAR } from '../common/time.ts';
import { DEFAULT_VALIDITY } from '../secret/plan.ts';
import type { Options } from './flags.ts';
import { caSecretRefOf } from './options.ts';
import { NO_SCHEDULE } from './value-parsers.ts';

const DEFAULT_SCHEDULE = '@daily';
/** A certificate with this lifetime outlasts the cluster, so nothing needs to renew it. */
const LONG_LIFETIME = 10 * YEAR;
/** The default renewal window of this lifetime still has room for one failed daily run. */
const MIN_LIFETIME_FOR_DEFAULT = 7 * DAY;

/**
 * Returns options whose `schedule` is set only if a CronJob is to be printed. Throws if the user has to choose, with a message
 * that starts with `explanation`.
 */
export function withResolvedSchedule(options: Options, explanation = ''): Options {
  const { schedule, interval, validity = DEFAULT_VALIDITY } = options;
  if (schedule === NO_SCHEDULE) return { ...options, schedule: undefined };
  if (schedule || interval) return options;
  const isShort = validity < LONG_LIFETIME;
  // The user's CA may expire or be replaced, so even a long-lived certificate from that CA needs a schedule.
  if (!isShort && !caSecretRefOf(options))
    return options.adopt && !options.validity ? { ...options, ...longLifetimeFlags(options) } : options;
  const remedy = remedyIfNoDefault(options, validity);
  const certificate = isShort ? `that is valid for ${formatDuration(validity)}` : 'when your CA is replaced or expires';
  if (remedy) throw new Failure('usage', `${explanation}Nothing would renew a certificate ${certificate}.`, remedy);
  return { ...options, schedule: DEFAULT_SCHEDULE };
}

/**
 * Returns the flags for a certificate that nothing renews. An adopted certificate would otherwise keep its own short lifetime.
 * The window is roughly the default for 100 years, but only an explicit window makes such a certificate due for renewal.
 */
export function longLifetimeFlags({ renewBefore = 33 * YEAR }: Options): Pick<Options, 'validity' | 'renewBefore'> {
  return { validity: DEFAULT_VALIDITY, renewBefore };
}

function remedyIfNoDefault({ renew, dropPrevious, hook }: Options, validity: number): string | undefined {
  const orNone = 'If something else renews the certificate, add --schedule=none.';
  if (renew || dropPrevious)
    return `A CronJob cannot run with ${renew ? '--renew' : '--drop-previous'}, so print the CronJob with a separate command, and add --schedule=none to this one.`;
  if (validity < MIN_LIFETIME_FOR_DEFAULT)
    return `The default daily CronJob needs a lifetime of at least 7d, so set --schedule. ${orNone} In a duration, "m" means minutes.`;
  if (hook)
    return `Add --schedule=${DEFAULT_SCHEDULE} to print a CronJob. The hooks' RBAC objects then stay after an uninstall, because the CronJob uses them. ${orNone}`;
  return undefined;
}
