// Probes every server that may present one of the Secret's certificates. A flag or a finished rollout only says which
// certificate a server should have.

import { isFailure } from '../common/failure.ts';
import type { Certificate } from '../pki/certificate.ts';
import { issuersOf } from '../pki/trust.ts';
import { type Probe, servesCertificate } from '../probe/result.ts';
import {
  callsApiServer,
  readServices,
  routeWithNotReady,
  runningEndpointIds,
  type ServiceSnapshot,
} from '../probe/routes.ts';
import type { SecretState } from '../secret/state.ts';
import type { Entry } from '../targets/entries.ts';
import { type Target, type TargetEntry, targetEntriesOf } from '../targets/selection.ts';
import type { Run } from './run.ts';

export type ProbesByEntry = ReadonlyMap<Entry, Probe[]>;

/**
 * Returns the probes of each entry's servers, whether those are ready or not. A probe for which `isOutdated` is true is
 * also returned by later calls, until that server presents another certificate or is gone.
 */
export async function probeEntries(
  run: Run,
  targetEntries: TargetEntry[],
  isOutdated: (probe: Probe) => boolean,
): Promise<ProbesByEntry> {
  const { cluster, clock, memory } = run;
  const probes = new Map<Entry, Probe[]>();
  if (!cluster) return probes;

  // With --live, the Services that count are those of the cluster, not those of the manifests.
  const onCluster = { ...run, store: cluster, usesManifests: false };
  const serviceSnapshots = await readServiceSnapshots(onCluster, targetEntries);
  const probesOf = await run.probeServers(onCluster, targetEntries, serviceSnapshots, routeWithNotReady);
  clock.signal.throwIfAborted();

  // The API server ignores the caBundle of a webhook that it serves itself.
  for (const targetEntry of targetEntries.filter((candidate) => !callsApiServer(candidate))) {
    const { entry } = targetEntry;
    const running = runningEndpointIds(entry, serviceSnapshots.get(entry.service?.namespace ?? ''));
    probes.set(
      entry,
      memory.probeHistory.update(
        `${entry.host}:${entry.port}`,
        probesOf(targetEntry).map(doubtRefusal),
        running,
        isOutdated,
      ),
    );
  }
  return probes;
}

/** Some network plugins enforce a NetworkPolicy by refusing the connection, so a ready pod that refuses may well work. */
function doubtRefusal(probe: Probe): Probe {
  return probe.outcome === 'absent' && probe.endpoint?.conditions?.ready ? { ...probe, outcome: 'unknown' } : probe;
}

/** Returns the Secret's CAs that have signed a certificate which one of the targets' servers presents. */
export async function findCasInUse(run: Run, { live, bundle }: SecretState, targets: Target[]): Promise<Certificate[]> {
  const isOutdated = (probe: Probe): boolean => !servesCertificate(probe, live.chain[0]);
  const probes = await probeEntries(run, targetEntriesOf(targets), isOutdated);
  return [...new Set([...probes.values()].flat())].flatMap(({ chain }) => issuersOf(chain, bundle.cas));
}

async function readServiceSnapshots(run: Run, targetEntries: TargetEntry[]): Promise<Map<string, ServiceSnapshot>> {
  const serviceSnapshots = new Map<string, ServiceSnapshot>();
  for (const namespace of new Set(targetEntries.flatMap(({ entry }) => entry.service?.namespace ?? []))) {
    const serviceSnapshot = await readServices(run, namespace);
    // Retry transient errors instead of skipping the probe.
    for (const list of Object.values(serviceSnapshot)) if (isFailure(list, 'unavailable', 'timeout')) throw list;
    serviceSnapshots.set(namespace, serviceSnapshot);
  }
  return serviceSnapshots;
}
