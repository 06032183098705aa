// Explains why the API server cannot connect to a pod.

import type { Probe } from '../../probe/result.ts';
import type { RoutesByProbe } from '../collect/api-server-routes.ts';
import { error, type Finding, type RemedyStep, warning } from '../findings.ts';
import type { EntryContext } from './entry-context.ts';
import { kubectl } from './remedies.ts';

/** Returns undefined unless the API server's own connection to the probed pod has failed. */
export function routeFailureFinding(
  { workspace, entry, apiServerRoutes }: EntryContext,
  probe: Probe,
): Finding | undefined {
  const route = apiServerRoutes.get(probe);
  const { server, endpoint, outcome } = probe;
  const { service } = entry;
  if (!endpoint || !service) return undefined;
  const { port } = endpoint.address;
  const ref = { kind: 'Service', ...service } as const;
  const editService = kubectl(workspace, service.namespace, 'edit', `service/${service.name}`);
  // Some servers accept both TLS and plain HTTP on one port.
  if (route === 'plain-http' && outcome !== 'certificate') {
    const problem = `Port ${port} of ${server} answers in plain HTTP, but the API server calls it over TLS. Calls to this pod fail.`;
    const advice = "Set the Service's targetPort to the port on which the server uses TLS";
    return error('server-tls-error', problem, [{ advice, command: editService }], ref);
  }
  if (route !== 'refused' && route !== 'blocked') return undefined;

  const cause = route === 'refused' ? 'the connection is refused' : 'the connection gets no answer';
  const problem = `The API server cannot connect to port ${port} of ${server}, because ${cause}. Calls to this pod fail.`;
  return error('server-unreachable', problem, routeRemedy(route, port, outcome === 'certificate', editService), ref);
}

/** `isListening` is true if a port-forward has reached the server, which shows that the Service's targetPort is correct. */
function routeRemedy(
  route: 'refused' | 'blocked',
  port: number,
  isListening: boolean,
  editService: string,
): RemedyStep[] {
  const openPort = `Allow TCP connections from the control plane to port ${port} of the pods, in every firewall and NetworkPolicy.`;
  if (isListening && route === 'blocked') return [{ advice: openPort }];
  if (isListening) return [{ advice: `${openPort} Also check that the server does not listen only on localhost.` }];
  const checkPort = {
    advice: `Check that the server listens on port ${port}. If it does not, correct the Service's targetPort`,
    command: editService,
  };
  if (route === 'refused') return [checkPort];
  return [{ advice: `${openPort} If that is allowed already, the server may be hanging.` }, checkPort];
}

export function uncheckedRouteFindings(routes: RoutesByProbe): Finding[] {
  const results = new Set(routes.values());
  if (!results.has('denied') && !results.has('unknown')) return [];
  const cause = results.has('denied')
    ? 'RBAC does not grant get on pods/proxy'
    : 'a request to pods/proxy got an unexpected response';
  const problem = `Whether the API server can reach the pods was not checked, because ${cause}. A firewall could still block its calls.`;
  return [warning('not-checked', problem)];
}
