// A chart that grants delete, but not update, expects a Secret of the wrong type to be recreated.

import { beforeEach, expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { withValue } from '../../../src/common/json.ts';
import { HOST, justBefore } from '../../support/model.ts';
import { denying, install, object, world } from '../../support/rotation.ts';

beforeEach(install);

const TYPE = 'example.com/tls';

/** Runs `create` without the permission to update the Secret. */
function changeType(gate = (_step: string): unknown => undefined) {
  return world.run(`create --host ${HOST} --secret-type ${TYPE}`, async (step) => {
    denying(/^update/)(step);
    await gate(step);
  });
}

test('the recreated Secret has the new type and the same data', async () => {
  const { data } = object('tls');
  await changeType();
  expect(object('tls')).toMatchObject({ type: TYPE, data });
});

test('a Secret with finalizers is not deleted, because it could not be created again', async () => {
  const before = world.put(withValue(object('tls'), ['metadata', 'finalizers'], ['example.com/backup']));
  const { steps } = await changeType();
  expect(steps).not.toContain('delete tls');
  expect(object('tls')).toBe(before);
});

test.each(['create', 'delete'])('the Secret stays if RBAC denies %s', async (verb) => {
  const before = object('tls');
  const { warnings } = await changeType(denying(new RegExp(`^${verb}`)));
  expect(object('tls')).toBe(before);
  expect(warnings).toEqual([expect.stringContaining('The type of a Secret is immutable')]);
});

test('a Secret that changes just before the deletion is read again, and keeps the change', async () => {
  await changeType(justBefore(/^delete/, () => world.damage({ extra: 'value' })));
  expect([object('tls').type, world.values.extra]).toEqual([TYPE, 'value']);
});

/** Returns a gate that calls `work` when the run, having deleted the Secret, tries to create it for the first time. */
function whileDeleted(work: () => void) {
  let isDone = false;
  return (step: string) => {
    if (isDone || step !== 'create tls' || world.objects.has('tls')) return;
    isDone = true;
    work();
  };
}

test('an outage after the deletion does not lose the key', async () => {
  const { data } = object('tls');
  await changeType(
    whileDeleted(() => {
      throw new Failure('unavailable', 'Unavailable.');
    }),
  );
  expect(object('tls')).toMatchObject({ type: TYPE, data });
});

test('a creation whose response was lost counts as done', async () => {
  const before = object('tls');
  await changeType(whileDeleted(() => world.put({ ...withValue(before, ['metadata', 'uid'], 'new'), type: TYPE })));
  expect(object('tls')).toMatchObject({ type: TYPE, data: before.data });
});

test('the run fails, and names the lost keys, if another client creates the Secret first', async () => {
  const other = { kind: 'Secret', type: TYPE, metadata: { name: 'tls', namespace: 'app' } };
  await expect(changeType(whileDeleted(() => world.put(other)))).rejects.toThrow('these keys are lost: "ca"');
});

test('the run fails, and says that the Secret may be gone, if the creation is refused', async () => {
  await expect(changeType(whileDeleted(() => denying(/./)('create')))).rejects.toThrow('may no longer exist');
});

test('the run fails, and says that the Secret may be gone, if it is deleted again after a conflict', async () => {
  const conflict = whileDeleted(() => {
    throw new Failure('conflict', 'Conflict.');
  });
  await expect(changeType(conflict)).rejects.toThrow('may no longer exist');
});

test('a Secret of the old type that another client restores meanwhile does not count as the new one', async () => {
  const restored = withValue(object('tls'), ['metadata', 'uid'], 'new');
  await expect(changeType(whileDeleted(() => world.put(restored)))).rejects.toThrow('another client recreated it');
});

test('the creation that checks the permission is a dry run', async () => {
  const creations: unknown[] = [];
  await world.run(`create --host ${HOST} --secret-type ${TYPE}`, (step, options) => {
    denying(/^update/)(step);
    if (step === 'create tls') creations.push(options?.serverDryRun);
  });
  expect(creations).toEqual([true, undefined]);
});
