// Whether a workload with old pods is stuck, as a table over its kind and the time since its template was written.

import { beforeEach, expect, test } from 'vitest';
import { DAY, MINUTE } from '../../../src/common/time.ts';
import { whyOldPodsStay } from '../../../src/rotation/servers/index.ts';
import { withStuckWorkloads } from '../../../src/secret/live-annotation.ts';
import { parseSecret } from '../../../src/secret/state.ts';
import { ensure, install, object, world } from '../../support/rotation.ts';

beforeEach(install);

const OLD_PODS = { replicas: 2, updatedReplicas: 1, currentNumberScheduled: 2, updatedNumberScheduled: 1 };

interface Situation {
  status?: object;
  renewBefore?: number;
  /** True if the Deployment was stuck at the promotion. */
  wasStuck?: boolean;
  /** The time that the previous certificate had left at the promotion. */
  timeLeft?: number;
  /** The time from the write of the pod template to the last progress. */
  lastProgress?: number;
  /** The time from the promotion to the last write of the pod template. */
  writtenAfter?: number;
}

test.each<[string, number, Situation, boolean]>([
  ['StatefulSet', 7.5 * DAY - 1, {}, false],
  ['StatefulSet', 7.5 * DAY, {}, true],
  ['DaemonSet', 7.5 * DAY, {}, true],
  ['Deployment', 7.5 * DAY, {}, true],
  ['Deployment', 7.5 * DAY, { lastProgress: DAY }, false],
  ['StatefulSet', 2 * MINUTE - 1, { renewBefore: 8 * MINUTE }, false],
  ['StatefulSet', 2 * MINUTE, { renewBefore: 8 * MINUTE }, true],
  ['StatefulSet', DAY - 1, { timeLeft: 2 * DAY }, false],
  ['StatefulSet', DAY, { timeLeft: 2 * DAY }, true],
  ['StatefulSet', DAY, { timeLeft: 2 * DAY, writtenAfter: MINUTE }, false],
  ['StatefulSet', 10 * MINUTE - 1, { timeLeft: MINUTE }, false],
  ['StatefulSet', 10 * MINUTE, { timeLeft: MINUTE }, true],
  ['StatefulSet', 8 * DAY, { status: { replicas: 2, updatedReplicas: 2 } }, false],
  ['StatefulSet', 8 * DAY, { status: { ...OLD_PODS, currentRevision: 'a', updateRevision: 'a' } }, false],
  ['StatefulSet', 8 * DAY, { status: { ...OLD_PODS, currentRevision: 'a', updateRevision: 'b' } }, true],
  ['StatefulSet', 0, { wasStuck: true }, false],
  ['Deployment', 0, { wasStuck: true }, true],
  ['Deployment', 0, { wasStuck: true, writtenAfter: MINUTE - 1 }, true],
  ['Deployment', 0, { wasStuck: true, writtenAfter: MINUTE }, false],
])('a %s, %i ms after its template was written, with %j, is stuck: %s', async (kind, age, situation, expected) => {
  const { status = OLD_PODS, renewBefore, wasStuck = false, writtenAfter = 0 } = situation;
  const { timeLeft = 30 * DAY, lastProgress = 0 } = situation;
  world.now += 90 * DAY - timeLeft;
  await ensure('--renew --settle 0s');
  const writtenAt = world.now + writtenAfter;
  const managedFields = [
    { time: new Date(writtenAt).toISOString(), fieldsV1: { 'f:spec': { 'f:template': {} } } },
    { time: new Date(writtenAt + age).toISOString(), fieldsV1: { 'f:status': {} } },
  ];
  const conditions = [{ type: 'Progressing', lastUpdateTime: new Date(writtenAt + lastProgress).toISOString() }];
  const workload = {
    kind,
    metadata: { name: 'server', namespace: 'app', managedFields },
    spec: {},
    status: { ...status, conditions },
  };
  const secret = parseSecret(withStuckWorkloads(object('tls'), wasStuck ? ['Deployment app/server'] : []));
  expect(whyOldPodsStay(workload, { secret, renewBefore, now: writtenAt + age }) !== undefined).toBe(expected);
});
