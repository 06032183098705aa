// Probes every server that may present one of the Secret's certificates. Only a handshake proves what a server presents.

import { isFailure } from '../../common/failure.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { issuersOf } from '../../pki/trust.ts';
import { type Probe, servesCertificate } from '../../probe/result.ts';
import {
  callsApiServer,
  readServices,
  routeWithNotReady,
  runningEndpointIds,
  type ServiceSnapshot,
} from '../../probe/routes.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { type Target, type TargetEntry, targetEntriesOf } from '../../targets/selection.ts';
import type { StepContext } from '../step/index.ts';
import { type ProbeHistory, withEarlierProbes } from './probe-history.ts';

export type ProbesByEntry = ReadonlyMap<Entry, Probe[]>;

/** Entries with the same address call the same servers. */
export function addressOf({ host, port }: Entry): string {
  return `${host}:${port}`;
}

/**
 * Returns the probes of each entry's servers, whether those are ready or not. A probe for which `isOutdated` is true goes
 * into the returned history, and counts until that server presents another certificate or is gone.
 */
export async function probeAllServers(
  context: StepContext,
  targetEntries: TargetEntry[],
  earlier: ProbeHistory,
  isOutdated: (probe: Probe) => boolean,
): Promise<{ probes: ProbesByEntry; history: ProbeHistory }> {
  const { cluster, clock } = context;
  const probes = new Map<Entry, Probe[]>();
  const history = new Map(earlier);
  if (!cluster) return { probes, history };

  // With --live, the Services that count are those of the cluster, not those of the manifests.
  const onCluster = { ...context, store: cluster, usesManifests: false };
  const serviceSnapshots = await readServiceSnapshots(onCluster, targetEntries);
  const probesOf = await context.probeServers(onCluster, targetEntries, serviceSnapshots, routeWithNotReady);
  clock.signal.throwIfAborted();

  // The API server ignores the caBundle of a webhook that it serves itself.
  for (const targetEntry of targetEntries.filter((candidate) => !callsApiServer(candidate))) {
    const { entry } = targetEntry;
    const address = addressOf(entry);
    const running = runningEndpointIds(entry, serviceSnapshots.get(entry.service?.namespace ?? ''));
    const latest = probesOf(targetEntry).map(withReadyPodNeverAbsent);
    const all = withEarlierProbes(latest, history.get(address) ?? [], running);
    const outdated = all.filter((probe) => probe.outcome === 'certificate' && isOutdated(probe));
    probes.set(entry, all);
    history.set(address, outdated);
  }
  return { probes, history };
}

/** Some network plugins enforce a NetworkPolicy by refusing the connection, so a ready pod that refuses may well work. */
function withReadyPodNeverAbsent(probe: Probe): Probe {
  return probe.outcome === 'absent' && probe.endpoint?.conditions?.ready ? { ...probe, outcome: 'unknown' } : probe;
}

/** Returns the Secret's CAs that have signed a certificate which one of the targets' servers presents. */
export async function findCasInUse(
  context: StepContext,
  { live, bundle }: SecretState,
  targets: Target[],
  earlier: ProbeHistory,
): Promise<{ cas: Certificate[]; history: ProbeHistory }> {
  if (targets.length === 0) return { cas: [], history: earlier };
  const isOutdated = (probe: Probe): boolean => !servesCertificate(probe, live.chain[0]);
  const { probes, history } = await probeAllServers(context, targetEntriesOf(targets), earlier, isOutdated);
  const cas = [...new Set([...probes.values()].flat())].flatMap(({ chain }) => issuersOf(chain, bundle.cas));
  return { cas, history };
}

/** Returns the certificates that the targets' servers present, as far as the probes show them. */
export async function findServedCertificates(context: StepContext, targets: Target[]): Promise<Certificate[]> {
  const { probes } = await probeAllServers(context, targetEntriesOf(targets), new Map(), () => false);
  return [...probes.values()].flat().flatMap(({ chain }) => chain[0] ?? []);
}

async function readServiceSnapshots(
  context: StepContext,
  targetEntries: TargetEntry[],
): Promise<Map<string, ServiceSnapshot>> {
  const serviceSnapshots = new Map<string, ServiceSnapshot>();
  for (const namespace of new Set(targetEntries.flatMap(({ entry }) => entry.service?.namespace ?? []))) {
    const serviceSnapshot = await readServices(context, namespace);
    // Retry transient errors instead of skipping the probe.
    for (const list of Object.values(serviceSnapshot)) if (isFailure(list, 'unavailable', 'timeout')) throw list;
    serviceSnapshots.set(namespace, serviceSnapshot);
  }
  return serviceSnapshots;
}
