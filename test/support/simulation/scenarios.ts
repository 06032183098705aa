// Generates the set-ups and the sequences of events that the simulation runs. Each list starts with its simplest value,
// which is what a failing scenario shrinks to.

import fc from 'fast-check';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export interface SetUp {
  /** A `job` runs `ensure` with each deploy, and `hooks` run `create` and `patch --promote` instead. */
  runners: ('job' | 'hooks' | 'cronjob' | 'loop')[];
  lifetime: number;
  /** The value of --renew-before, as a share of the lifetime. */
  window?: number;
  /** The time between two runs of the CronJob, as a share of the renewal window. 0.43 is a daily run with a lifetime of 7d. */
  cronPeriod: number;
  /** More flags for a Job that runs with each deploy, unless something else renews too. */
  jobFlags?: '--renew' | '--drop-previous' | '--renew --drop-previous';
  /** The value of --drop-previous-after, as a share of the time between two renewals. Without it, the default applies. */
  dropAfter?: number;
  /** True if the pods reload a mounted Secret. They do so 60 to 90 seconds after it changes. */
  reloads: boolean;
  /** True if the flags include --restart. */
  restart: boolean;
  /** True if `ensure` has --promote=false, so that it leaves the promotion to a person. */
  onlyStages: boolean;
  /** True if the pods call each other with the certificate. */
  clientAuth: boolean;
  /** True if the flags include --ca-secret. */
  ownCa: boolean;
  /** Who has written the Secret at the start. Another tool renews its own Secret, unless that is `abandoned`. */
  secret: 'ours' | 'none' | 'kube-webhook-certgen' | 'managed' | 'abandoned' | 'adopted';
  /** The age of the first certificate, as a share of its lifetime. */
  age: number;
  /** True if the pods read tls.crt and tls.key instead of cert and key. */
  tlsKeys: boolean;
  /** What the second target calls. */
  second: 'same Service' | 'second Service' | 'second workload';
}

export const DEFAULT_SET_UP: SetUp = {
  runners: ['cronjob'],
  lifetime: 90 * DAY,
  cronPeriod: 0.22,
  reloads: true,
  restart: false,
  onlyStages: false,
  clientAuth: false,
  ownCa: false,
  secret: 'ours',
  age: 0,
  tlsKeys: false,
  second: 'same Service',
};

/** Time passes only in `wait` and `jump`, so the loop reacts to a series of other events all at once. */
export type SimulatedEvent =
  /** Lets this share of the lifetime pass. A share of 0 is one second. */
  | ['wait', number]
  /** Moves the clock by this share of the lifetime, or by this many minutes if negative, while nothing runs. */
  | ['jump', number]
  | ['deploy' | 'run the CronJob' | 'restart the loop' | 'restart the servers' | 'restart the first server']
  /** The Job of a Certificate that had no target when it was printed. */
  | ['run a Job without targets']
  /** A person runs `create --renew` with a short lifetime or a wrong host, or `patch --promote`. */
  | ['stage by hand' | 'stage for a wrong host' | 'promote by hand']
  | ['delete the Secret' | 'empty the Secret' | 'replace the Secret' | 'toggle immutable']
  /** The number says how far back the backup was taken, as a share of the object's versions. */
  | ['restore the Secret', number]
  | ['delete' | 'wipe' | 'replace' | 'remove the webhooks of', string]
  | ['restore', string, number]
  | ['add a target' | 'toggle edits' | 'rename the Service' | 'toggle the Service']
  | ['select', 'every target' | 'only a' | 'a mistyped name' | 'a target without webhooks']
  /** Pods that have crashed are not ready, and come back with the certificate that they had, as with a subPath mount. */
  | ['toggle pause' | 'toggle hidden' | 'toggle crash']
  | ['toggle a bad image']
  /** The user's CA gets a new root. Its ca.crt may go on listing the old one. */
  | ['replace the CA', 'at once' | 'keeping the old root']
  | ['deny', 'nothing' | 'everything' | 'updating the Secret' | 'updating b' | 'reading b' | 'listing targets']
  /** Kills the next run that gets as far as this step. */
  | ['kill', number]
  /** Makes the event happen when a run next begins to wait for --settle. */
  | ['during --settle', SimulatedEvent];

export interface Scenario {
  setUp: SetUp;
  events: SimulatedEvent[];
}

const oneOf = fc.constantFrom;
const sometimes = oneOf(false, false, false, true);

const setUps = fc.record({
  runners: oneOf(
    ['cronjob'],
    ['loop'],
    ['job'],
    ['job', 'cronjob'],
    ['job', 'loop'],
    ['cronjob', 'loop'],
    ['loop', 'loop'],
    ['hooks'],
    ['hooks', 'cronjob'],
  ),
  lifetime: oneOf(90 * DAY, 90 * DAY, 90 * DAY, HOUR, DAY, 7 * DAY, 365 * DAY, 36_500 * DAY),
  window: oneOf(undefined, undefined, undefined, undefined, 0.1, 0.5, 2 / 3, 0.9, 0.01),
  cronPeriod: oneOf(0.22, 0.43, 0.95),
  jobFlags: oneOf(undefined, '--renew', '--drop-previous', '--renew --drop-previous'),
  dropAfter: oneOf(undefined, undefined, 0.25, 0, 2),
  reloads: oneOf(true, false),
  restart: oneOf(false, true),
  onlyStages: oneOf(...Array(9).fill(false), true),
  clientAuth: sometimes,
  ownCa: sometimes,
  secret: oneOf('ours', 'ours', 'ours', 'none', 'kube-webhook-certgen', 'managed', 'abandoned', 'adopted'),
  age: oneOf(0, 0.5, 0.7, 0.93, 0.99),
  tlsKeys: oneOf(false, true),
  second: oneOf('same Service', 'second Service', 'second workload'),
});

/** A window under five minutes is a usage error. */
const withAllowedWindow = (setUp: SetUp) =>
  setUp.window ? { ...setUp, window: Math.max(setUp.window, (5 * MINUTE) / setUp.lifetime) } : setUp;

const event = (...parts: unknown[][]) => fc.tuple(...parts.map((values) => oneOf(...values)));
const BACKUP_AGES = [1, 0.2, 0.4, 0.7];

const changes = fc.oneof(
  event(['delete the Secret', 'empty the Secret', 'replace the Secret', 'toggle immutable']),
  event(['restore the Secret'], BACKUP_AGES),
  event(['replace the CA'], ['at once', 'keeping the old root']),
  event(['wipe', 'delete', 'replace', 'remove the webhooks of'], ['a', 'b']),
  event(['restore'], ['a', 'b'], BACKUP_AGES),
  event(['add a target', 'toggle edits', 'rename the Service', 'toggle the Service']),
  event([
    'toggle pause',
    'toggle hidden',
    'toggle crash',
    'toggle a bad image',
    'restart the servers',
    'restart the first server',
  ]),
  event(['deny'], ['nothing', 'everything', 'updating the Secret', 'updating b', 'reading b', 'listing targets']),
);

const events = fc.oneof(
  { weight: 8, arbitrary: event(['wait'], [0, 0, 0.05, 0.2, 0.4, 0.7]) },
  { weight: 10, arbitrary: changes },
  {
    weight: 2,
    arbitrary: event([
      'deploy',
      'run the CronJob',
      'run a Job without targets',
      'restart the loop',
      'stage by hand',
      'stage for a wrong host',
      'promote by hand',
    ]),
  },
  {
    weight: 2,
    arbitrary: event(['select'], ['every target', 'only a', 'a mistyped name', 'a target without webhooks']),
  },
  { weight: 1, arbitrary: event(['kill'], [3, 4, 5, 6, 7, 9, 11, 13, 14, 15, 17]) },
  { weight: 1, arbitrary: event(['jump'], [-2, -10, 0.3, 0.9, 1.5]) },
  { weight: 1, arbitrary: fc.tuple(fc.constant('during --settle'), changes) },
);

export const scenarios = fc.record({
  setUp: setUps.map(withAllowedWindow),
  events: fc.array(events, { maxLength: 20, size: 'max' }),
}) as fc.Arbitrary<Scenario>;
