// A Certificate that has no target gets a CronJob with `create --promote`. No entry calls its servers, so this simulation
// checks instead that their certificates are renewed in time, and that pods which call each other always trust each other.

import { expect, test } from 'vitest';
import { SimulatedCluster } from './support/simulation/cluster.ts';
import { withCryptoCache } from './support/simulation/crypto-cache.ts';
import { runOnce } from './support/simulation/runners.ts';
import { DAY, DEFAULT_SET_UP, SECOND } from './support/simulation/scenarios.ts';
import { Verifier } from './support/simulation/verifier.ts';

const SET_UPS = [7, 90].flatMap((days) =>
  ['', '--client-auth', '--ca-secret ca', '--client-auth --ca-secret ca', '--client-auth --renew-before 6d'].map(
    (flags) => [days, flags],
  ),
);

test.each(SET_UPS)('a daily CronJob keeps a certificate for %i days working with the flags "%s"', (days, flags) =>
  withCryptoCache(async () => {
    const cluster = new SimulatedCluster({ ...DEFAULT_SET_UP, lifetime: days * DAY });
    const { world } = cluster;
    const verifier = new Verifier(world);
    const served = new Set<string>();
    world.onWrite = (name) => cluster.onWrite(name, true);

    for (let day = 0; day < 3 * days; day++) {
      const nextRunAt = world.now + DAY;
      const line = `create --promote --host metrics.app.svc --validity ${days}d ${flags}`;
      expect(await runOnce(cluster, line, () => {})).toBeUndefined();
      // The CA changes while a certificate is live or staged, depending on the set-up.
      if (day === days + 3) cluster.putCa(true);

      while (world.now < nextRunAt) {
        world.now = Math.min(nextRunAt, Math.max(world.now + SECOND, cluster.nextChangeAt()));
        await cluster.catchUp();
        for (const { cert, ca } of cluster.pods) {
          served.add(cert);
          const peerBundles = flags.includes('--client-auth') ? cluster.pods.map((peer) => peer.ca) : [ca];
          expect(peerBundles.filter((bundle) => !verifier.trusts(bundle, cert))).toEqual([]);
        }
      }
    }
    expect(served.size).toBeGreaterThanOrEqual(4);
  }),
);
