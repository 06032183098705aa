// What earlier probes have shown about each server. A drop that waits probes again and again, and one failed probe must
// not erase what the others saw.

import { type Probe, servesCertificate } from '../probe/result.ts';
import { endpointId } from '../probe/routes.ts';

export class ProbeHistory {
  /** For each address that entries call, the last probes that showed an outdated certificate. */
  readonly #outdated = new Map<string, Probe[]>();

  /**
   * Records the latest probes of the servers behind `hostPort`. Returns them, together with any earlier probe that showed
   * an outdated certificate and still counts. `running` holds the IDs of the endpoints that are not terminating, or is
   * undefined if those are not known.
   */
  update(
    hostPort: string,
    latest: Probe[],
    running: ReadonlySet<string> | undefined,
    isOutdated: (probe: Probe) => boolean,
  ): Probe[] {
    const stillCounts = (earlier: Probe): boolean => {
      const id = serverId(earlier);
      const again = latest.filter((probe) => serverId(probe) === id);
      const isReplaced = again.length > 0 && again.every(({ outcome }) => outcome === 'certificate');
      // If the server has shown the same certificate again, `latest` already holds that probe.
      const isRepeated = again.some((probe) => servesCertificate(probe, earlier.chain[0]));
      const isGone = running !== undefined && !running.has(id);
      return !isReplaced && !isRepeated && !isGone;
    };
    const probes = [...latest, ...(this.#outdated.get(hostPort) ?? []).filter(stillCounts)];
    const outdated = probes.filter((probe) => probe.outcome === 'certificate' && isOutdated(probe));
    this.#outdated.set(hostPort, outdated);
    return probes;
  }
}

function serverId({ endpoint, server }: Probe): string {
  return endpoint ? endpointId(endpoint) : server;
}
