// When --restart and --cert-dir hand the live certificate to the servers, although a target is missing or left out.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { fieldAt } from '../../src/common/json.ts';
import { DAY } from '../../src/common/time.ts';
import { scratch } from '../support/process.ts';
import { addServer, install, object, RESTART, timeOut, world } from '../support/rotation.ts';

beforeEach(async () => {
  await install();
  addServer();
});

const deleteSecret = () => world.objects.delete('tls');
const deleteTarget = () => world.objects.delete('b');

test.each([
  ['a target was deleted', [deleteTarget], 'a,b', true, 60 * DAY, true, 'b does not exist'],
  ['a target was deleted', [deleteTarget], 'a,b', false, 82.5 * DAY - 1, false, 'was not passed on'],
  ['a target was deleted', [deleteTarget], 'a,b', false, 82.5 * DAY, true, 'b does not exist'],
  ['a target was deleted', [deleteTarget], 'a,b', false, 91 * DAY, true, 'b does not exist'],
  ['a target and the Secret were deleted', [deleteTarget, deleteSecret], 'a,b', true, 0, true, 'b does not exist'],
  [
    'the Secret was deleted and a name is mistyped',
    [deleteSecret],
    'a,bb',
    true,
    0,
    false,
    '--validating-name=b added',
  ],
  ['the Secret was deleted and a name is mistyped', [deleteSecret], 'a,bb', false, 0, false, 'may be a typo'],
  ['the Secret was deleted and a target is left out', [deleteSecret], 'a', true, 0, false, '--validating-name=b added'],
])('%s (%$), with the names %s. May list: %s. After %i ms, the servers switch: %s', async (...row) => {
  const [, changes, names, mayList, age, switches, message] = row;
  for (const change of changes) change();
  Object.assign(world, { mayList, now: world.now + age });
  const folder = scratch();
  const error = await world
    .run(`ensure --validating-name ${names} ${RESTART} --cert-dir ${folder}`, timeOut)
    .catch(String);
  expect(error + world.said).toContain(message);
  const restarted = fieldAt(object('server'), 'spec', 'template') !== undefined;
  expect([restarted, existsSync(join(folder, 'cert'))]).toEqual([switches, switches]);
});

test('a run with a missing target and nothing to pass on lists no targets', async () => {
  world.mayList = true;
  await world.run(`ensure --validating-name a,b ${RESTART}`);
  deleteTarget();
  const steps: string[] = [];
  await expect(
    world.run(`ensure --validating-name a,b ${RESTART}`, (step) => steps.push(step) && timeOut(step)),
  ).rejects.toThrow('b does not exist');
  expect(steps.filter((step) => step.startsWith('list'))).toEqual([]);
});
