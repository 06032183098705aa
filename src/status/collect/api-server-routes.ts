// Checks the API server's own route to each pod. A port-forward goes through the kubelet, so it also works if a firewall
// keeps the API server from calling the pod.

import { checkRouteToPod, type RouteResult } from '../../backends/cluster/pod-proxy.ts';
import type { Workspace } from '../../backends/workspace.ts';
import { groupBy, mapConcurrently } from '../../common/collections.ts';
import { requestTimeoutOf } from '../../options/options.ts';
import { CONCURRENT_PROBES } from '../../probe/probe.ts';
import type { Probe } from '../../probe/result.ts';

export type RoutesByProbe = ReadonlyMap<Probe, RouteResult>;

/** The permission for this check reaches every port of every pod, so the accounts of pods and of the exporter never have it. */
export async function checkApiServerRoutes(
  { options, cluster, log }: Workspace,
  probes: Probe[],
): Promise<RoutesByProbe> {
  const routes = new Map<Probe, RouteResult>();
  if (options.probe !== 'auto' || options.interval || !cluster || cluster.connection.inCluster) return routes;
  // A server that does not speak TLS would pass the request to its handler, and has an error already.
  const ofReadyPods = probes.filter(({ endpoint, outcome }) => endpoint?.conditions?.ready && outcome !== 'broken');
  const byPort = groupBy(ofReadyPods, ({ server, endpoint }) => `${server}:${endpoint?.address.port}`);
  const checkOne = async (group: [Probe, ...Probe[]]): Promise<void> => {
    const { endpoint } = group[0];
    if (!endpoint?.pod) return;
    const result = await checkRouteToPod(
      cluster.connection,
      endpoint.pod,
      endpoint.address.port,
      requestTimeoutOf(options),
    );
    for (const probe of group) routes.set(probe, result);
  };
  await mapConcurrently(log, "Checking the API server's routes", [...byPort.values()], checkOne, CONCURRENT_PROBES);
  return routes;
}
