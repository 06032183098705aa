// Turns the API server's errors and warnings into messages that say what happened and what to do next.

import { Failure } from '../../common/failure.ts';
import { stringAt } from '../../common/json.ts';
import { SECOND } from '../../common/time.ts';
import { CERT_MANAGER_GROUPS, KINDS } from '../../kube/kinds.ts';
import { displayName, type ObjectRef } from '../../kube/objects.ts';
import type { ReadOptions, RequestOptions } from '../../kube/store.ts';
import { type Connection, isAdmissionDenial } from './connection.ts';
import type { HttpResponse } from './transport.ts';

export interface ApiRequest extends RequestOptions, ReadOptions {
  verb: 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete';
  ref: ObjectRef;
  query?: Record<string, string>;
  body?: unknown;
  /** The maximum size of the response body, in bytes. */
  maxResponseBytes?: number | undefined;
}

/** Matches the reason that an authorizer adds to a 403, such as the name of a Role that is bound but does not exist. */
const AUTHORIZER_REASON = /(?:in the namespace "[^"]*"|at the cluster scope): (.+)/s;

/** A pod's token belongs to one ServiceAccount object, and the kubelet replaces the token only when it nears its expiry. */
const DELETE_POD_REMEDY =
  "If the pod's ServiceAccount was deleted and created again, delete the pod, so that its replacement gets a new token.";

/** Returns the Failure for a response whose status is not 2xx. `responseBody` is its parsed JSON, if any. */
export function apiFailure(
  { verb, ref }: ApiRequest,
  response: HttpResponse,
  responseBody: unknown,
  connection: Connection,
): Failure {
  const { status } = response;
  // Only the message of a Status object is quoted, because a proxy's error page may echo the request.
  const message = stringAt(responseBody, 'kind') === 'Status' ? stringAt(responseBody, 'message') : undefined;
  const detail = message ? `: ${sanitizeMessage(message, connection)}` : '';
  const object = ref.name === '' ? `${ref.kind}s` : displayName(ref);
  const rejected = (): Failure =>
    new Failure(
      'rejected',
      `The API server refused to ${verb} ${object} (${status})${detail}.`,
      'Fix the cause that the API server reports.',
    );

  if (isAdmissionDenial(message)) return rejected();
  if (status === 429 || status === 408 || status >= 500) {
    const webhook = failedWebhookName(message);
    const remedy = webhook
      ? 'The API server cannot call that admission webhook. Fix the webhook, or exempt this object from it.'
      : 'Run the command again when the API server has recovered, or increase --timeout.';
    const retryAfterHeader = response.headers['retry-after'] ?? '';
    const retryAfterMs = /^\d{1,6}$/.test(retryAfterHeader) ? Number(retryAfterHeader) * SECOND : 0;
    // Retrying cannot fix a webhook's expired certificate, so that failure is not reported as transient.
    const code = webhook && message?.includes('x509: certificate has expired') ? 'connection' : 'unavailable';
    return new Failure(code, `The API server at ${connection.address} returned HTTP ${status}${detail}.`, remedy, {
      retryAfterMs,
      webhook,
    });
  }
  if (status === 401) {
    const reason = message === 'Unauthorized' ? '' : detail;
    return new Failure(
      'unauthorized',
      `The API server at ${connection.address} does not accept the credentials of ${connection.identity} (401)${reason}.`,
      connection.inCluster
        ? DELETE_POD_REMEDY
        : `The credentials may have expired. Sign in again, or check --kubeconfig and --context.`,
    );
  }
  // If the CRD is not installed, the API server answers in plain text.
  if (status === 404 && CERT_MANAGER_GROUPS.includes(KINDS[ref.kind].group))
    return new Failure('missing', `${displayName(ref)} does not exist.`);
  if (message === undefined) return notApiServerFailure(connection, response);
  if (status === 403 && /cannot impersonate/.test(message)) {
    return new Failure(
      'unauthorized',
      `The API server denied the impersonation${detail}.`,
      'Check the "as" fields of the user in the kubeconfig.',
    );
  }
  if (status === 403 && /cannot \w+ resource/.test(message)) {
    const { group, resource } = KINDS[ref.kind];
    const user = /User ("[^"]*")/.exec(message)?.[1] ?? connection.identity;
    const resourceName = `${group ? `${resource}.${group}` : resource}${ref.name && ` "${ref.name}"`}`;
    const role = ref.namespace ? `a Role in the namespace ${ref.namespace}` : 'a ClusterRole';
    const reason = AUTHORIZER_REASON.exec(message)?.[1];
    return new Failure(
      'denied',
      `RBAC does not let ${user} ${verb} ${resourceName} (403)${reason ? `: ${sanitizeMessage(reason, connection)}` : ''}.`,
      `Add the verb "${verb}" for ${resource} to ${role}, and bind that role to the user. If a role has that verb already, check that its binding still exists and names this user. ${resourceNamesHint(verb, ref)}`,
    );
  }
  if (status === 404) return notFoundFailure({ verb, ref }, responseBody) ?? notApiServerFailure(connection, response);
  // A 410 means that a list took so long that its continue token expired.
  if (status === 409 || status === 410) {
    return new Failure(
      'conflict',
      `Another client modified ${object} at the same time.`,
      'If this keeps happening, find the controller or tool that writes the object.',
    );
  }
  return rejected();
}

function resourceNamesHint(verb: ApiRequest['verb'], { name }: ObjectRef): string {
  if (verb === 'create' || verb === 'list' || !name)
    return `Also check that the rule has no resourceNames, which cannot be used with "${verb}".`;
  return `Also check that any resourceNames of the rule include "${name}".`;
}

function notFoundFailure({ verb, ref }: ApiRequest, responseBody: unknown): Failure | undefined {
  if (verb === 'create' && stringAt(responseBody, 'details', 'kind') === 'namespaces') {
    return new Failure(
      'input',
      `The namespace ${ref.namespace} does not exist.`,
      `Check --namespace, or run "kubectl create namespace ${ref.namespace}".`,
    );
  }
  // A 404 that names no object means that the API path is unknown.
  if (!stringAt(responseBody, 'details', 'name')) return undefined;
  return new Failure(
    verb === 'get' || verb === 'delete' ? 'missing' : 'conflict',
    `${displayName(ref)} does not exist.`,
  );
}

export function notApiServerFailure({ address }: Connection, { status }: HttpResponse): Failure {
  return new Failure(
    'connection',
    `${address} returned HTTP ${status}, but the response is not from a Kubernetes API server.`,
    'Check the scheme, port and path of the server address. If you use a proxy, check that too.',
  );
}

/** Returns the name of the webhook that the API server could not call. */
function failedWebhookName(message = ''): string | undefined {
  return /failed calling webhook "([^"]+)"/.exec(message)?.[1];
}

const MAX_MESSAGE_LENGTH = 600;

/**
 * Returns a server's message, redacted and truncated for the log. An admission webhook may quote the Secret that it
 * reviews, and a proxy may quote the token.
 */
export function sanitizeMessage(message: string, connection: Connection): string {
  const redacted = connection
    .redact(message)
    .replace(/-----BEGIN.*/s, '[redacted]')
    .replace(/[A-Za-z0-9+/]{64,}=*/g, '[redacted]');
  return redacted.length > MAX_MESSAGE_LENGTH
    ? `${redacted.slice(0, MAX_MESSAGE_LENGTH)}...`
    : redacted.replace(/\.$/, '');
}

/**
 * Matches one warning: CODE AGENT "TEXT", with an optional quoted date. The pattern is sticky, so parsing of a header
 * stops at the first malformed warning.
 */
const WARNING = /\s*(\d{3}) [^ ]+ "((?:[^"\\\p{Cc}]|\\\P{Cc})*)"\s*(?:"[^"]*"\s*)?(?:,|$)/guy;
/** Kubernetes sends all warnings with this code. The other codes belong to HTTP caches. */
const KUBERNETES_WARN_CODE = '299';

/** Returns a log message for each warning in the response. The Warning headers are parsed as client-go does. */
export function warningsOf({ warningHeaders }: HttpResponse, connection: Connection): string[] {
  return warningHeaders
    .flatMap(parseWarnings)
    .map((text) => `The API server warns: ${sanitizeMessage(text, connection)}.`);
}

function parseWarnings(header: string): string[] {
  // Node decodes header bytes as Latin-1, but the API server writes UTF-8.
  const decoded = Buffer.from(header, 'latin1').toString();
  const texts: string[] = [];
  for (const [, code, text] of decoded.matchAll(WARNING)) {
    if (code === KUBERNETES_WARN_CODE && text) texts.push(text.replace(/\\(.)/gs, '$1'));
  }
  return texts;
}
