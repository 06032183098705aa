// The log of one run does not contradict itself, however many attempts the run takes.

import { beforeEach, expect, test } from 'vitest';
import { MINUTE } from '../../src/common/time.ts';
import { type Gate, HOST, justBefore } from '../support/model.ts';
import { webhooks } from '../support/objects.ts';
import {
  addServer,
  denying,
  ensure,
  install,
  RESTART,
  rollOut,
  SERVICE,
  stage,
  timeOut,
  world,
} from '../support/rotation.ts';

beforeEach(install);

const whileWaiting =
  (change: () => unknown): Gate =>
  (step) =>
    step.startsWith('sleep') && step !== 'sleep 2000' && change();

function expectOnly(outcome: string, contradiction: string | RegExp): void {
  expect(world.said).toContain(outcome);
  expect(world.said).not.toMatch(contradiction);
}

test('a run that drops after a rollout does not first say that there is nothing to do', async () => {
  addServer();
  await ensure(RESTART);
  rollOut();
  await ensure(`--renew ${RESTART} --drop-previous`, whileWaiting(rollOut));
  expectOnly('Dropped 1 previous CA', 'No CA was dropped');
  await ensure(`${RESTART} --drop-previous`);
  expect(world.said).toContain('No CA was dropped');
});

test('a target that is patched after a wait is not reported as unchanged', async () => {
  addServer();
  await ensure(`--renew ${RESTART}`);
  await ensure(`${RESTART} --drop-previous`, whileWaiting(rollOut));
  expectOnly('Patched', 'already has the CA bundle');
});

test('a certificate that is promoted after a wait is not reported as staged', async () => {
  addServer();
  await ensure(`--client-auth ${RESTART}`);
  const later = () => {
    world.now += 5 * MINUTE;
    rollOut();
  };
  await ensure(`${RESTART} --drop-previous`, whileWaiting(later));
  expectOnly('Promoted', /has a staged certificate/);
});

test('a host that a later attempt adds is not reported as failing', async () => {
  await stage();
  world.put(webhooks('Validating', 'b', { ...SERVICE, name: 'other' }));
  await ensure(
    '',
    justBefore(/^update tls/, () => world.run(`create --host ${HOST} --renew`)),
  );
  expectOnly('Promoted', 'will fail');
});

test('an owner that appears during a wait is not reported as missing', async () => {
  const deploy = () => {
    addServer();
    world.put(webhooks('Validating', 'late', SERVICE));
  };
  await ensure('--validating-name late --owner deployment/server', whileWaiting(deploy));
  expectOnly('with an owner reference', 'was not set as the owner');
});

test('a refused renewal does not warn about the lifetime of the new certificate', async () => {
  await ensure('--validity 12m', denying(/^update tls/));
  expectOnly('could not be renewed', 'shortens');
});

test('a run that fails still logs the warnings of its last attempt', async () => {
  await expect(ensure('--validating-name late --owner deployment/server', timeOut)).rejects.toThrow('Gave up');
  expect(world.said).toContain('was not set as the owner');
});
