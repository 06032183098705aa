import { expect, test } from 'vitest';
import { podsToProbeByDefault } from '../../../src/status/collect/default-probe.ts';
import { summarizeSecret } from '../../../src/status/collect/secrets.ts';
import { entriesOf } from '../../../src/targets/entries.ts';
import { hook, service, slice, tls } from '../../support/status-files.ts';

const WRITTEN = '2030-01-01T00:00:00Z';
const pod = (delay: number, mounts = 'tls') => ({
  name: 'a',
  startTime: Date.parse(WRITTEN) + delay,
  secrets: [{ name: mounts }],
});

test.each([
  ['started a second after the last write', { pods: [pod(1000)] }, false],
  ['started in the same second', { pods: [pod(0)] }, true],
  ['has no start time', { pods: [pod(Number.NaN)] }, true],
  ['mounts no certificate for the host', { pods: [pod(1000, 'other')] }, true],
  ['cannot be listed', { pods: undefined }, true],
  ['has a Secret that cannot be listed', { pods: [pod(1000)], certificates: undefined }, true],
  ['has a Secret without managedFields', { pods: [pod(1000)], certificates: summarizeSecret(tls).certificates }, true],
  ['cannot be found', { slices: undefined }, false],
])('a pod that %s is probed by default', (_name, fields, isProbed) => {
  const managedFields = [{ time: '2020-01-01T00:00:00Z' }, { time: WRITTEN }];
  const { certificates } = summarizeSecret({ ...tls, metadata: { ...tls.metadata, managedFields } });
  const snapshot = { services: [service], slices: [slice(['a'])], certificates, ...fields };
  expect(podsToProbeByDefault(entriesOf(hook(''))[0], snapshot).length > 0).toBe(isProbed);
});
