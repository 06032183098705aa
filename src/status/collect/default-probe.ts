// Chooses the pods that `status` probes without --probe. A Secret shows what a pod serves only if the pod started after
// the Secret was last written, because many servers read their certificate only once.

import { listAt, stringAt } from '../../common/json.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { coversHost } from '../../pki/hosts.ts';
import { type Endpoint, isListed, routeOf } from '../../probe/routes.ts';
import type { Entry } from '../../targets/entries.ts';
import type { NamespaceSnapshot } from './namespace.ts';
import { mountsSecret } from './pods.ts';

/** Returns the entry's pods, except those that are known to have started with their Secret's current certificate. */
export function podsToProbeByDefault(entry: Entry, snapshot: NamespaceSnapshot | undefined): Endpoint[] {
  const route = routeOf(entry, snapshot);
  if (!snapshot || !Array.isArray(route)) return [];
  const pods = isListed(snapshot.pods) ? snapshot.pods : [];
  const certificates = isListed(snapshot.certificates) ? snapshot.certificates : [];
  const forHost = certificates.filter(({ leaf }) => coversHost(leaf.hosts, entry.host ?? ''));

  function startedWithCurrentSecret(podName: string): boolean {
    const pod = pods.find(({ name }) => name === podName);
    if (!pod) return false;
    const mounted = forHost.filter(({ secret }) => mountsSecret(pod, secret));
    return mounted.length > 0 && mounted.every(({ secret }) => pod.startTime > lastWriteTime(secret));
  }
  return route.filter(({ pod }) => pod && !startedWithCurrentSecret(pod.name));
}

/**
 * Every tool's writes are dated in managedFields, and so is a restore from a backup. Returns NaN, which compares as
 * false, if the Secret has no such dates.
 */
function lastWriteTime(secret: KubeObject): number {
  const times = listAt(secret, 'metadata', 'managedFields').map((entry) => Date.parse(stringAt(entry, 'time') ?? ''));
  return times.length > 0 ? Math.max(...times) : Number.NaN;
}
