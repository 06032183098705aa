import { expect, test } from 'vitest';
import { ChangeDetector } from '../../src/loop/change-detector.ts';

const REF = { kind: 'Secret', name: 'tls', namespace: 'app' } as const;
const at = (resourceVersion: string) => ({ kind: 'Secret', metadata: { ...REF, resourceVersion } });

test.each([
  ['the version that the pass read', 'MODIFIED', '1', false],
  ['the version that the pass wrote', 'MODIFIED', '2', false],
  ['a later version', 'MODIFIED', '3', true],
  ['a deletion', 'DELETED', '2', true],
])('an event with %s wakes the loop: %s %s, %s', async (_name, type, resourceVersion, wakes) => {
  for (const arrives of ['during the pass', 'after the pass']) {
    let woke = false;
    const detector = new ChangeDetector(() => (woke = true));
    const store = detector.wrap({ get: async () => at('1'), update: async () => at('2') });
    const send = () => detector.onEvent(REF, { type, name: 'tls', resourceVersion });
    await detector.during(async () => {
      if (arrives === 'during the pass') send();
      await store.update(await store.get(REF));
    });
    if (arrives === 'after the pass') send();
    expect(woke, arrives).toBe(wakes);
  }
});

test('the creation of an object that the pass did not find wakes the loop', async () => {
  let woke = false;
  const detector = new ChangeDetector(() => (woke = true));
  expect(await detector.during(() => detector.wrap({ get: async () => undefined }).get(REF))).toBeUndefined();
  detector.onEvent(REF, { type: 'ADDED', name: 'tls', resourceVersion: '1' });
  expect(woke).toBe(true);
});

test.each([
  ['before the wait', '2', true],
  ['during the wait', '2', true],
  ['before the wait', '1', false],
  ['during the wait', '1', false],
])('an event %s with the version %s, after the pass has read version 1, ends the wait: %s', async (...row) => {
  const [when, resourceVersion, endsWait] = row;
  const detector = new ChangeDetector(() => {});
  const ref = { kind: 'APIService', name: 'a' };
  const notify = () => detector.onEvent(ref, { type: 'MODIFIED', resourceVersion });
  const store = detector.wrap({
    get: async () => ({ kind: 'APIService', metadata: { name: 'a', resourceVersion: '1' } }),
  });
  const wasEnded = await detector.during(async () => {
    await store.get(ref);
    if (when === 'before the wait') notify();
    return detector.untilChange(async (change) => {
      if (when === 'during the wait') notify();
      return change.aborted;
    });
  });
  expect(wasEnded).toBe(endsWait);
});
