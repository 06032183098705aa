// Asks the API server to connect to a pod's port, which shows whether its calls to a webhook in that pod can get through.

import { catchFailure, Failure } from '../../common/failure.ts';
import { parseJson, stringAt } from '../../common/json.ts';
import type { ObjectRef } from '../../kube/objects.ts';
import type { Connection } from './connection.ts';
import { type HttpResponse, ResponseTimeout } from './transport.ts';

/**
 * - `open`: the API server has made a TCP connection.
 * - `refused`: nothing listens on the port, or a firewall rejects the connection.
 * - `blocked`: the connection got no answer, or there is no route to the pod.
 * - `plain-http`: the pod has answered the request, so it does not use TLS on that port.
 * - `denied`: RBAC does not allow the request.
 */
export type RouteResult = 'open' | 'refused' | 'blocked' | 'plain-http' | 'denied' | 'unknown';

const MAX_RESPONSE_BYTES = 64 * 1024;
const PROXY_ERROR = 'error trying to reach service';

/**
 * The request uses plain HTTP, so it ends at the server's TLS layer and never reaches a handler. A Go server answers with
 * status 400, and a Node server closes the connection.
 */
export async function checkRouteToPod(
  connection: Connection,
  pod: ObjectRef,
  port: number,
  timeoutMs: number,
): Promise<RouteResult> {
  const [namespace, name] = [pod.namespace ?? '', pod.name].map(encodeURIComponent);
  const path = `/api/v1/namespaces/${namespace}/pods/http:${name}:${port}/proxy/`;
  const request = { method: 'GET', path, headers: {}, maxResponseBytes: MAX_RESPONSE_BYTES, timeoutMs };
  const response = await catchFailure(connection.send(request), 'unavailable', 'connection', 'rejected', 'timeout');
  if (response instanceof Failure) return response instanceof ResponseTimeout ? 'blocked' : 'unknown';

  const body = parseJson(response.body.toString());
  // The API server's own errors are Status objects.
  if (stringAt(body, 'kind') !== 'Status') return classifyOtherResponse(response);
  if (response.status === 403) return 'denied';
  const message = stringAt(body, 'message') ?? '';
  if (!message.includes(PROXY_ERROR)) return 'unknown';
  if (message.includes('connection refused')) return 'refused';
  if (/no route to host|network is unreachable|i\/o timeout|timed out|No agent available/.test(message))
    return 'blocked';
  return /EOF|connection reset|malformed HTTP/.test(message) ? 'open' : 'unknown';
}

/** The API server adds an audit ID to the pod's response. A response without one may come from a gateway in front of it. */
function classifyOtherResponse({ status, headers }: HttpResponse): RouteResult {
  if (status === 400) return 'open';
  return headers['audit-id'] && status < 500 ? 'plain-http' : 'unknown';
}
