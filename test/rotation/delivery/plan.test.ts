// The decision to restart a workload, as a table over the targets and the time.

import { beforeEach, expect, test } from 'vitest';
import { Failure } from '../../../src/common/failure.ts';
import { DAY } from '../../../src/common/time.ts';
import { parseCertificates } from '../../../src/pki/certificate.ts';
import { planDelivery } from '../../../src/rotation/delivery/plan.ts';
import { parseSecret } from '../../../src/secret/state.ts';
import { targetEntriesOf, targetOf } from '../../../src/targets/selection.ts';
import { makeCa } from '../../support/openssl.ts';
import { deployment, ensure, fingerprintOf, install, object, world } from '../../support/rotation.ts';

// The Secret is recreated on day 1, so the entries keep the CA of the first certificate, which expires on day 90.
beforeEach(async () => {
  await install();
  world.now += DAY;
  world.objects.delete('tls');
  await ensure('--validity 1y');
});

interface Situation {
  keepsOtherCas?: boolean;
  hasUnselected?: boolean;
  hasEntries?: boolean;
  failedTarget?: string;
  wasRestarted?: boolean;
  age?: number;
  served?: string;
}

async function decide(situation: Situation): Promise<string> {
  const {
    keepsOtherCas = true,
    hasUnselected,
    hasEntries = true,
    failedTarget,
    wasRestarted,
    age = 0,
    served = '',
  } = situation;
  const [a, b] = ['a', 'b'].map((name) => targetOf({ kind: object(name).kind, name }, object(name)));
  const targets = hasEntries ? [{ ...a, updates: [{ kept: keepsOtherCas ? ['ca'] : [] }] }] : [];
  const failed = failedTarget ? [{ ref: b.ref, failure: new Failure(failedTarget, 'Failed.') }] : [];
  const plan = await planDelivery(
    {
      secret: parseSecret(object('tls')),
      selected: { targets, failed },
      workloads: [deployment(1)],
      restarts: new Map(wasRestarted ? [['Deployment app/server', fingerprintOf(world.values.cert)]] : []),
      time: { now: () => world.now + age, authoritative: true },
    },
    {
      findBrokenEntries: async () => ({ targetEntries: targetEntriesOf(hasUnselected ? [b] : []), isComplete: true }),
      findServedCertificates: async () => parseCertificates(served),
    },
  );
  if (plan.toRestart.length > 0) return 'restart';
  return plan.obstacle?.code ?? plan.whyNoRestart ?? `${plan.upToDate.length} up to date`;
}

test.each<[Situation, string]>([
  [{}, 'restart'],
  [{ wasRestarted: true, hasUnselected: true }, '1 up to date'],
  [{ hasEntries: false }, 'does not cover any host'],
  [{ age: 366 * DAY }, 'expired'],
  [{ hasUnselected: true, keepsOtherCas: false }, 'restart'],
  [{ hasUnselected: true, age: 81.5 * DAY - 1 }, 'unselected-entries'],
  [{ hasUnselected: true, age: 81.5 * DAY }, 'restart'],
  [{ failedTarget: 'missing' }, 'restart'],
  [{ failedTarget: 'denied', keepsOtherCas: false }, 'failed-target'],
])('%j gives "%s"', async (situation, expected) => {
  expect(await decide(situation)).toContain(expected);
});

test('the deadline is that of the certificate which the servers present', async () => {
  const served = makeCa('/CN=server', undefined, 36_500).cert;
  expect(await decide({ hasUnselected: true, age: 85 * DAY, served })).toBe('unselected-entries');
});
