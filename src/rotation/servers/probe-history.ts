// What earlier probes have shown about each server. A drop that waits probes again and again, and one failed probe must
// not erase what the others saw.

import type { Probe } from '../../probe/result.ts';
import { endpointId } from '../../probe/routes.ts';

/** For each address that entries call, the last probes that showed an outdated certificate. */
export type ProbeHistory = ReadonlyMap<string, Probe[]>;

/**
 * Returns the latest probes of the servers behind one address, together with the earlier probes that still count.
 * `running` holds the IDs of the endpoints that are not terminating, or is undefined if those are not known.
 */
export function withEarlierProbes(
  latest: Probe[],
  earlierProbes: Probe[],
  running: ReadonlySet<string> | undefined,
): Probe[] {
  const stillCounts = (earlier: Probe): boolean => {
    const id = serverId(earlier);
    const again = latest.filter((probe) => serverId(probe) === id);
    const isSeenAgain = again.some(({ outcome }) => outcome === 'certificate');
    const isGone = running !== undefined && !running.has(id);
    return !isSeenAgain && !isGone;
  };
  return [...latest, ...earlierProbes.filter(stillCounts)];
}

function serverId({ endpoint, server }: Probe): string {
  return endpoint ? endpointId(endpoint) : server;
}
