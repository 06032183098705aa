// How the endpoints of a Service change what a probe proves.

import { beforeEach, expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { ALL, justBefore, TARGETS } from '../../support/model.ts';
import { cas, ensure, firstCert, install, renew, stage, trusting, world } from '../../support/rotation.ts';

const DROP = '--drop-previous-after 0';
const endpoint = (ready: boolean) => ({ address: { host: '10.0.0.1', port: 443 }, conditions: { ready } });

beforeEach(async () => {
  await install();
  await renew();
});

test.each([
  ['refuses the connection', true, false],
  ['refuses the connection', false, true],
  ['has the live certificate', true, true],
])('a pod that %s, and whose readiness is %s, allows a drop: %s', async (state, ready, drops) => {
  Object.assign(world, {
    served: state.startsWith('refuses') ? 'absent' : world.values.cert,
    endpoint: endpoint(ready),
  });
  await ensure(DROP);
  expect(trusting(firstCert)).toEqual(drops ? [] : TARGETS);
});

test('a server that had the old certificate still blocks a drop while its Service is missing', async () => {
  const pass = world.loop(`${ALL} ${DROP}`);
  world.served = firstCert;
  await pass();
  Object.assign(world, { served: 'absent', mayList: true });
  await pass();
  expect(trusting(firstCert)).toEqual(TARGETS);
});

test('an outage while the Services are listed is retried, and no server is probed without them', async () => {
  Object.assign(world, { served: world.values.cert, mayList: true });
  const outage = justBefore(/^list Service/, () => Promise.reject(new Failure('unavailable', 'Down.')));
  const { steps } = await ensure(`${DROP} --probe none`, outage);
  expect(steps.filter((step) => step === 'list Service')).toHaveLength(2);
});

test('a full bundle keeps the CA of a server that a loop has seen, although its later probes fail', async () => {
  const pass = world.loop(ALL);
  for (let renewal = 0; renewal < 6; renewal++) await renew();
  for (const [index, served] of [firstCert, ''].entries()) {
    world.served = served;
    world.damage({ key: `broken ${index}` });
    await pass();
  }
  expect([cas().length, trusting(firstCert)]).toEqual([8, TARGETS]);
});

test.each([
  ['presents it', true],
  ['presents another one', false],
])('the CA of a staged certificate that is discarded stays if a server %s: %s', async (_name, isServed) => {
  await stage('--validity 30d');
  const staged = world.values['next.crt'];
  world.served = isServed ? staged : world.values.cert;
  await ensure('--renew');
  expect(trusting(staged)).toEqual(isServed ? TARGETS : []);
});
