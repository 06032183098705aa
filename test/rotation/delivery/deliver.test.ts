// When --restart and --cert-dir hand the live certificate to the servers, although a target is missing or left out.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { fieldAt } from '../../../src/common/json.ts';
import { DAY } from '../../../src/common/time.ts';
import { ALL, HOST } from '../../support/model.ts';
import { scratch } from '../../support/process.ts';
import { addServer, denying, ensure, install, object, RESTART, renew, timeOut, world } from '../../support/rotation.ts';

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
  // The wait for a missing target begins when the certificate is staged, at the start of the renewal window.
  const stagedAt = Math.min(age, 60 * DAY);
  world.now += stagedAt;
  if (age > stagedAt) await world.run(`create --host ${HOST}`);
  Object.assign(world, { mayList, now: world.now + age - stagedAt });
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

test('--cert-dir alone does not get the certificate of a recreated Secret while a target is left out', async () => {
  const folder = scratch();
  await ensure(`--cert-dir ${folder}`);
  const { cert } = world.values;
  deleteSecret();
  world.mayList = true;
  await expect(world.run(`ensure --validating-name a --cert-dir ${folder}`)).rejects.toThrow('was not passed on');
  expect(readFileSync(join(folder, 'cert'), 'utf8')).toBe(cert);
});

test('files that are up to date cost no list of the targets, although the entries keep another CA', async () => {
  const line = `ensure ${ALL} --cert-dir ${scratch()} --probe none`;
  deleteSecret();
  world.mayList = true;
  await world.run(line);
  expect((await world.run(line)).steps).toEqual(['get a', 'get b', 'get tls']);
});

test('a restart after a promotion costs no list of the targets', async () => {
  await renew();
  world.mayList = true;
  expect((await ensure(`${RESTART} --probe none`)).steps).toEqual([
    'get a',
    'get b',
    'get tls',
    'get server',
    'update server',
  ]);
});

test('a target that may not be patched holds back the restart, and is the only failure', async () => {
  deleteSecret();
  await expect(ensure(RESTART, denying(/^update b/))).rejects.toThrow(/^Denied\.$/);
  expect(object('server').spec).toEqual({});
});

test('with -f, no file is written before the manifests are printed', async () => {
  const folder = scratch();
  await ensure(`-f - --cert-dir ${folder}`);
  expect(existsSync(join(folder, 'cert'))).toBe(false);
});
