// The judgement, as a table over what the servers present, the rollout and the time.

import { beforeEach, describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../../src/common/time.ts';
import { parseCertificates } from '../../../src/pki/certificate.ts';
import { judge } from '../../../src/rotation/checks/judgement.ts';
import { parseSecret } from '../../../src/secret/state.ts';
import { targetOf } from '../../../src/targets/selection.ts';
import { commandOf, words } from '../../support/cli.ts';
import { HOST } from '../../support/model.ts';
import { webhooks } from '../../support/objects.ts';
import { ensure, firstCert, install, object, SERVICE, stage, world } from '../../support/rotation.ts';

/** The first certificate is issued at this time, and is valid for 90 days. */
let start: number;
/** The Secret before its last renewal. */
let beforeRenewal: object;

beforeEach(async () => {
  await install();
  start = world.now;
});

async function renewAt(age: number, flags = ''): Promise<void> {
  world.now = start + age;
  beforeRenewal = object('tls');
  await ensure(`--renew ${flags}`);
}

const ROLLOUTS = {
  finished: { spec: {}, status: { replicas: 1, updatedReplicas: 1, availableReplicas: 1 } },
  ordinary: { spec: {}, status: { replicas: 2, updatedReplicas: 1 } },
  paused: { spec: { paused: true }, status: { replicas: 1, updatedReplicas: 0 } },
  'paused without old pods': { spec: { paused: true }, status: { replicas: 1, updatedReplicas: 1 } },
  'with an unavailable replica': {
    spec: {},
    status: { replicas: 1, updatedReplicas: 1, conditions: [{ reason: 'ProgressDeadlineExceeded' }] },
  },
};

const NO_SERVICE = { outcome: 'absent', cause: 'no-service' };

interface Situation {
  /** The certificate that the server presents, or the outcome of a probe that saw none. */
  shows?: 'first' | 'live' | 'unknown' | 'absent' | 'broken' | 'no-service';
  flags?: string;
  rollout?: keyof typeof ROLLOUTS;
  /** True if the last renewal was made by the run that is judged. */
  hasRenewed?: boolean;
  wasReported?: boolean;
  isRenewer?: boolean;
}

function judgeAt(
  age: number,
  { shows = 'live', flags = '', rollout, hasRenewed, wasReported, isRenewer = true }: Situation,
) {
  const { options } = commandOf(words(`ensure -n app --secret-name tls --validating-name a ${flags}`));
  const secret = parseSecret(object('tls'));
  const chain = parseCertificates({ first: firstCert, live: secret.live.cert }[shows] ?? '');
  const probes = new Map([
    [
      `${object('a').webhooks[0].clientConfig.service.name}.app.svc:443`,
      [
        {
          server: 'server',
          outcome: chain[0] ? 'certificate' : shows,
          chain,
          ...(shows === 'no-service' && NO_SERVICE),
        },
      ],
    ],
  ]);
  const { spec, status } = ROLLOUTS[rollout] ?? {};
  const metadata = { name: 'server', namespace: 'app', generation: 1 };
  const workloads = rollout
    ? [{ kind: 'Deployment', metadata, spec, status: { ...status, observedGeneration: 1 } }]
    : [];
  return judge(
    { options, cliOptions: options, writesToCluster: true, clock: { now: () => start + age, authoritative: true } },
    {
      secret,
      targets: [{ ...targetOf({ kind: object('a').kind, name: 'a' }, object('a')), updates: [] }],
      servers: { probes, workloads },
      isRenewer,
      firstRead: hasRenewed ? parseSecret(beforeRenewal) : secret,
    },
    {
      failingProbes: wasReported ? probes : new Map(),
      restarts: new Map([['Deployment app/server', secret.live.chain[0].fingerprint]]),
    },
  );
}

/** Returns the codes of the problems, with "(warning)" after one that does not fail a single run, and "info" for a log line. */
function verdictAt(age: number, situation: Situation): string {
  const notices = judgeAt(age, situation).notices.filter(({ type }) => type !== 'warning');
  return notices.map(({ type, code, failure }) => (code ? `${code}${failure ? '' : ' (warning)'}` : type)).join();
}

describe('after a renewal on day 60', () => {
  test.each<[number, Situation, string]>([
    [80 * DAY, { shows: 'live' }, ''],
    [75 * DAY - 1, { shows: 'first' }, ''],
    [75 * DAY, { shows: 'first' }, 'server-not-reloaded'],
    [85 * DAY - 1, { shows: 'first', flags: '--renew-before 10d' }, ''],
    [85 * DAY, { shows: 'first', flags: '--renew-before 10d' }, 'server-not-reloaded'],
    [75 * DAY - 1, { shows: 'first', flags: '--renew-before 33y' }, ''],
    [75 * DAY, { shows: 'first', flags: '--cert-dir certs' }, 'server-not-reloaded (warning)'],
    [91 * DAY, { shows: 'first' }, 'server-not-reloaded'],
    [75 * DAY - 1, { shows: 'unknown', rollout: 'paused' }, ''],
    [75 * DAY, { shows: 'unknown', rollout: 'paused' }, 'server-not-reloaded'],
    [75 * DAY, { shows: 'broken', rollout: 'paused' }, 'server-not-reloaded'],
    [75 * DAY, { shows: 'unknown' }, 'info'],
    [75 * DAY, { shows: 'unknown', rollout: 'finished' }, 'info'],
    [75 * DAY, { shows: 'unknown', rollout: 'ordinary' }, 'info'],
    [75 * DAY, { shows: 'unknown', rollout: 'paused without old pods' }, 'info'],
    [75 * DAY, { shows: 'unknown', rollout: 'with an unavailable replica' }, 'info'],
    [75 * DAY, { shows: 'absent', rollout: 'paused' }, ''],
    [75 * DAY, { shows: 'no-service', rollout: 'paused' }, 'server-not-reloaded'],
    [75 * DAY, { shows: 'live', rollout: 'paused' }, ''],
  ])('at %i ms, %j gives "%s"', async (age, situation, expected) => {
    await renewAt(60 * DAY);
    expect(verdictAt(age, situation)).toBe(expected);
  });

  test.each<[Situation, number]>([
    [{ shows: 'first' }, 75 * DAY],
    [{ shows: 'unknown' }, 75 * DAY],
    [{ shows: 'live' }, 120 * DAY - 5 * MINUTE],
  ])('with %j, the next work is at %i ms', async (situation, expected) => {
    await renewAt(60 * DAY);
    expect(judgeAt(60 * DAY, situation).nextWorkAt - start).toBe(expected);
  });
});

describe('a server that still presents the first certificate after a renewal on day 80', () => {
  test.each<[number, Situation, string]>([
    [3 * MINUTE - 1, {}, ''],
    [3 * MINUTE, {}, 'server-not-reloaded'],
    [0, { wasReported: true }, 'server-not-reloaded'],
    [3 * MINUTE, { hasRenewed: true }, 'server-not-reloaded (warning)'],
    [15 * SECOND - 1, { flags: '--renew-before 1m' }, ''],
  ])('%i ms later, with %j, gives "%s"', async (wait, situation, expected) => {
    await renewAt(80 * DAY);
    expect(verdictAt(80 * DAY + wait, { shows: 'first', ...situation })).toBe(expected);
  });

  test('gets no new allowance from the next renewal, and fails the run that makes it', async () => {
    await renewAt(80 * DAY);
    await renewAt(81 * DAY);
    expect(verdictAt(81 * DAY, { shows: 'first', hasRenewed: true })).toBe('server-not-reloaded');
  });
});

test.each<[Situation, string]>([
  [{ shows: 'first' }, 'server-not-reloaded'],
  [{ shows: 'first', hasRenewed: true }, 'server-not-reloaded (warning)'],
  [{ shows: 'live' }, ''],
  [{ shows: 'unknown' }, ''],
])('after the Service is renamed, %j gives "%s"', async (situation, expected) => {
  world.put(webhooks('Validating', 'a', { ...SERVICE, name: 'renamed' }));
  await renewAt(0);
  expect(verdictAt(0, situation)).toBe(expected);
});

test('an entry that rejects the live certificate is a problem, unless the API server never calls it', () => {
  const wiped = webhooks('Validating', 'a', SERVICE);
  world.put(wiped);
  expect(verdictAt(0, {})).toBe('renewal-overdue');
  wiped.webhooks[0].rules = [];
  expect(verdictAt(0, {})).toBe('');
});

describe('a live certificate that has not been renewed', () => {
  const makeForeign = () => world.put({ ...object('tls'), metadata: { name: 'tls', namespace: 'app' } });

  test.each<[string, number, Situation, string]>([
    ['ours', 75 * DAY - 1, {}, ''],
    ['ours', 75 * DAY, {}, 'renewal-overdue'],
    ['ours', 75 * DAY, { isRenewer: false }, ''],
    ['foreign', 90 * DAY - 12 * HOUR - 1, {}, ''],
    ['foreign', 90 * DAY - 12 * HOUR, {}, 'renewal-overdue'],
    ['foreign', 75 * DAY - 1, { flags: '--validity 90d' }, ''],
    ['foreign', 75 * DAY, { flags: '--validity 90d' }, 'renewal-overdue'],
    ['foreign', 85 * DAY, { flags: '--renew-before 10d' }, 'renewal-overdue'],
    ['staged', 75 * DAY, {}, 'renewal-overdue'],
    ['staged', 75 * DAY, { flags: '--promote=false' }, 'renewal-overdue'],
    ['staged', 75 * DAY, { flags: '--promote=false --probe none' }, 'renewal-overdue (warning)'],
    ['staged', 75 * DAY, { flags: '--promote=false', hasRenewed: true }, 'renewal-overdue (warning)'],
  ])('in a Secret that is %s, at %i ms with %j, gives "%s"', async (kind, age, situation, expected) => {
    if (kind === 'foreign') makeForeign();
    beforeRenewal = object('tls');
    if (kind === 'staged') await stage();
    expect(verdictAt(age, situation)).toBe(expected);
  });

  test.each([
    [54 * MINUTE - 1, ''],
    [54 * MINUTE, 'renewal-overdue'],
  ])('by another tool that issues it for an hour gives, at %i ms, "%s"', async (age, expected) => {
    await world.run(`create --host ${HOST} --validity 1h --immediate`);
    makeForeign();
    expect(verdictAt(age, { shows: 'absent' })).toBe(expected);
  });
});
