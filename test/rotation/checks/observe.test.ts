// Which runs look at the servers, and what they make of a server that has not loaded a renewed certificate.

import { beforeEach, describe, expect, test } from 'vitest';
import { withValue } from '../../../src/common/json.ts';
import { DAY, MINUTE } from '../../../src/common/time.ts';
import { ALL, HOST } from '../../support/model.ts';
import { webhooks } from '../../support/objects.ts';
import { scratch } from '../../support/process.ts';
import {
  addServer,
  denying,
  ensure,
  firstCert,
  install,
  object,
  RESTART,
  rollOut,
  SERVICE,
  timeOut,
  world,
} from '../../support/rotation.ts';

describe('a server that', () => {
  /** Renews on day 60, with a server that still has the first certificate, and moves on to `day`. */
  async function renewAndWait(flags: string, day = 75): Promise<void> {
    world.now += 60 * DAY;
    await ensure(flags);
    world.now += (day - 60) * DAY;
    world.probeCount = 0;
  }
  beforeEach(async () => {
    await install();
    addServer();
    world.served = firstCert;
  });

  test('does not reload fails the run from the middle of the window, and also after the expiry', async () => {
    await renewAndWait('');
    world.now -= 1;
    await ensure();
    world.now += 1;
    await expect(ensure()).rejects.toThrow(/which expires at 2030-04-01T00:00:00Z: server\..*--restart is not set/);
    world.now += 20 * DAY;
    await expect(ensure('--drop-previous-after 7d')).rejects.toThrow('which expired at');
    await expect(ensure('--drop-previous-after 7d')).rejects.toThrow('which expired at');
  });

  test.each([
    ['has reloaded', () => world.values.cert],
    ['cannot be probed', () => ''],
  ])('%s does not fail the run', async (_name, served) => {
    await renewAndWait('');
    world.served = served();
    expect([(await ensure()).warnings, world.probeCount]).toEqual([[], 1]);
  });

  test('has the certificate of a deleted Secret fails the run too', async () => {
    world.objects.delete('tls');
    await ensure();
    world.now += 75 * DAY;
    await expect(ensure()).rejects.toThrow('still present a previous certificate');
  });

  test.each([
    [['spec', 'paused'], true, 'kubectl rollout resume deployment/server --namespace=app'],
    [['spec', 'updateStrategy'], { type: 'OnDelete' }, 'its update strategy is OnDelete'],
    [['spec', 'updateStrategy'], { rollingUpdate: { partition: 1 } }, 'has a partition'],
    [['status', 'conditions'], [{ reason: 'ProgressDeadlineExceeded' }], 'exceeded its progress deadline'],
    [
      ['spec', 'updateStrategy'],
      { rollingUpdate: { partition: 0 } },
      /^Gave up.*Deployment app\/server has not finished/,
    ],
  ])('is in a rollout with %j = %j gets that cause', async (path, value, cause) => {
    await renewAndWait(RESTART);
    const status = { observedGeneration: object('server').metadata.generation, replicas: 2 };
    world.objects.set('server', withValue({ ...object('server'), status }, path, value));
    await expect(ensure(RESTART, timeOut)).rejects.toThrow(cause);
  });

  test('is not part of the restarted workload gets that cause', async () => {
    await renewAndWait(RESTART);
    rollOut();
    await expect(ensure(RESTART)).rejects.toThrow('belong to another workload');
  });

  test('is the last old pod of a rollout that has only just finished does not fail the run', async () => {
    await renewAndWait(RESTART);
    rollOut();
    const { warnings } = await ensure(RESTART, (step) => {
      if (step === 'sleep 2000') world.served = world.values.cert;
    });
    expect([warnings, world.probeCount]).toEqual([[], 2]);
  });

  test('is restarted by this run is waited for', async () => {
    await renewAndWait('');
    const { writes } = await ensure(RESTART, (step) => {
      if (step.startsWith('sleep')) world.served = world.values.cert;
    });
    expect([writes, world.probeCount]).toEqual([['update server'], 2]);
  });

  test('could not be restarted gets that cause', async () => {
    await renewAndWait('');
    await expect(ensure(RESTART, denying(/^update server/))).rejects.toThrow('2 steps failed');
    expect(world.said).toMatch('Deployment app/server has not been restarted');
  });

  test('reads the files of --cert-dir causes only a warning', async () => {
    await renewAndWait('');
    expect((await ensure(`--cert-dir ${scratch()}`)).warnings).toEqual([expect.stringContaining('still present')]);
  });

  test('has a later certificate, which is not the live one either, has until the middle of its window', async () => {
    await renewAndWait('');
    world.served = world.values.cert;
    await ensure('--renew');
    world.now += DAY;
    expect([(await ensure()).warnings, world.probeCount > 0]).toEqual([[], true]);
  });

  test('has reloaded is not overdue when the live certificate itself is', async () => {
    await renewAndWait('', 140);
    world.served = world.values.cert;
    await expect(ensure('--promote=false')).resolves.toBeDefined();
    expect(world.probeCount).toBe(1);
  });

  test('was given a certificate that had been staged for long still has three minutes to load it', async () => {
    await renewAndWait('--promote=false', 80);
    await ensure();
    world.now += 3 * MINUTE - 1;
    await ensure();
    world.now += 1;
    await expect(ensure()).rejects.toThrow('still present a previous certificate');
  });

  test('is not probed with --probe none, or on a first install', async () => {
    await renewAndWait('');
    await ensure('--probe none');
    world.put(webhooks('Validating', 'c', SERVICE));
    await world.run('ensure --validating-name c --secret-name new');
    expect(world.probeCount).toBe(0);
  });

  test('is not probed in a round that is going to be repeated', async () => {
    await expect(ensure('--validating-name late', timeOut)).rejects.toThrow('does not exist');
    expect(world.probeCount).toBe(0);
  });

  test('is called by a target that a late promotion has left out keeps failing the run', async () => {
    const leaveOutB = () => world.run('ensure --validating-name a');
    world.mayList = true;
    world.now += 60 * DAY;
    await expect(leaveOutB()).rejects.toThrow('was not promoted');
    world.now += 23 * DAY;
    await expect(leaveOutB()).rejects.toThrow('was promoted');
    world.served = world.values.cert;
    await expect(leaveOutB()).rejects.toThrow(/do not trust the live certificate.*--validating-name=b/);
    await ensure();
    await leaveOutB();
  });

  test('does not reload is not probed by a run on manifests', async () => {
    await renewAndWait('');
    await ensure('-f - --live');
    expect(world.probeCount).toBe(0);
  });

  test('does not reload costs create and patch no probe', async () => {
    await renewAndWait('');
    await world.run(`create --host ${HOST}`);
    await world.run(`patch ${ALL} --promote`);
    expect(world.probeCount).toBe(0);
  });
});
