import { expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { HOUR, MINUTE } from '../../src/common/time.ts';
import { EventRecorder } from '../../src/loop/events.ts';

const PROBLEM = { code: 'target-missing', object: 'x', message: 'Missing.', remedy: 'Apply it.' };

function recorder() {
  const events = new EventRecorder();
  const state = { uid: 'a', hasExpired: false };
  /** Records one pass, and returns the writes that follow it. */
  async function pass(now: number, changes: object[], problems: object[]): Promise<string[]> {
    const writes: string[] = [];
    const note = (verb: string, event) => writes.push(`${verb} ${event.type} ${event.reason} ${event.count}`) && event;
    const store = {
      create: async (event) => note('create', event),
      // The printed RBAC allows a patch of an Event, but not an update.
      update: async (_before, event, { jsonPatch }) =>
        state.hasExpired ? Promise.reject(new Failure('conflict', '')) : note(jsonPatch ? 'patch' : 'update', event),
    };
    events.record(changes, problems, now);
    for (const write of events.takeDueWrites(now)) await write(store, { kind: 'Secret', name: 'tls', uid: state.uid });
    return writes;
  }
  return { pass, state };
}

test('each issue, promotion, restart and drop is a Normal Event, but a patch is not', async () => {
  const changes = ['stage', 'patch', 'promote', 'restart', 'drop'].map((verb) => ({ verb, what: 'it.' }));
  const reasons = ['Issued', 'Promoted', 'Restarted', 'Dropped'];
  expect(await recorder().pass(0, changes, [])).toEqual(reasons.map((reason) => `create Normal ${reason} 1`));
});

test('a problem that lasts is one Event, whose count is written every five minutes', async () => {
  const { pass } = recorder();
  const writes = [];
  for (const now of [0, 1, 5 * MINUTE - 1, 5 * MINUTE]) writes.push(await pass(now, [], [PROBLEM]));
  writes.push(await pass(20 * MINUTE, [], []));
  expect(writes).toEqual([['create Warning TargetMissing 1'], [], [], ['patch Warning TargetMissing 4'], []]);
});

test.each([{ hasExpired: true }, { uid: 'b' }])('after %j, a repeated Event is created again', async (change) => {
  const { pass, state } = recorder();
  await pass(0, [], [PROBLEM]);
  Object.assign(state, change);
  expect(await pass(5 * MINUTE, [], [PROBLEM])).toEqual(['create Warning TargetMissing 2']);
});

test('a problem whose message quotes the time is still one Event', async () => {
  const { pass } = recorder();
  const writes = [];
  for (const now of [0, 1, 5 * MINUTE]) writes.push(await pass(now, [], [{ ...PROBLEM, message: `At ${now}.` }]));
  expect(writes).toEqual([['create Warning TargetMissing 1'], [], ['patch Warning TargetMissing 3']]);
});

test('five hundred problems cause ten writes', async () => {
  const problems = Array.from({ length: 500 }, (_, index) => ({ ...PROBLEM, object: `${index}` }));
  expect(await recorder().pass(0, [], problems)).toHaveLength(10);
});

test.each([
  [HOUR, 'patch Warning TargetMissing 2'],
  [HOUR + 1, 'create Warning TargetMissing 1'],
])('a problem that returns after %i ms causes "%s"', async (time, write) => {
  const { pass } = recorder();
  await pass(0, [], [PROBLEM]);
  expect(await pass(time, [], [PROBLEM])).toEqual([write]);
});
