// Implements the Store interface on the API server, with retries and pagination.

import { catchFailure, Failure, isFailure } from '../../common/failure.ts';
import { isObject, type JsonObject, listAt, stringAt } from '../../common/json.ts';
import type { Log } from '../../common/log.ts';
import { retryWithBackoff } from '../../common/retry.ts';
import { type Clock, SECOND } from '../../common/time.ts';
import { apiVersionOf, KINDS } from '../../kube/kinds.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../../kube/objects.ts';
import type { ListOptions, Store, WriteOptions } from '../../kube/store.ts';
import { type ApiRequest, apiFailure, notApiServerFailure, warningsOf } from './api-errors.ts';
import type { Connection } from './connection.ts';
import { ResponseTooLarge } from './transport.ts';
import { fromWire, toWire } from './wire.ts';

/**
 * The field manager has the same name as kube-webhook-certgen's, so that a chart sees no new owner of a caBundle. The API
 * server still keeps an entry that an old release made with server-side apply, because updates get an entry of their own.
 */
export const FIELD_MANAGER = 'kube-webhook-certgen';
/**
 * How long 401 and 403 are retried. A hook's RBAC objects are created just before its pod, and may not have reached
 * every API server yet.
 */
const RBAC_GRACE_PERIOD = 3 * SECOND;
const MAX_PAGE_ITEMS = 250;
/** A Secret or a CRD can be a megabyte in size, so the number of items per page adapts to stay below this limit. */
const MAX_PAGE_BYTES = 6_000_000;
const METHODS = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
};

export interface ApiStore extends Store {
  connection: Connection;
  /** Returns the time on the API server's clock, or the local time before the first response. */
  now(): number;
}

/**
 * Returns a store for the cluster. `retryTimeoutMs` is how long one request is retried before it fails, so that the
 * caller can go on with other objects. Zero disables retries.
 */
export function createApiStore(
  connection: Connection,
  run: { log: Log; clock: Clock },
  retryTimeoutMs: number,
): ApiStore {
  const { clock, log } = run;
  const serverClock = new ServerClock(clock.now);
  let firstDeniedAt: number | undefined;

  async function sendOnce(request: ApiRequest): Promise<{ responseBody: JsonObject; size: number }> {
    const { query = {}, body, maxResponseBytes } = request;
    const queryString = Object.keys(query).length > 0 ? `?${new URLSearchParams(query)}` : '';
    const path = pathOf(request) + queryString;
    const sentAt = clock.now();
    const response = await connection.send({
      method: METHODS[request.verb],
      path,
      headers: headersOf(request),
      body: body === undefined ? undefined : toWire(body),
      maxResponseBytes,
    });
    log.debug(`${METHODS[request.verb]} ${path}: ${response.status}`);
    for (const warning of warningsOf(response, connection)) log.warn(warning);
    const responseBody = fromWire(response.body);
    // The Date header counts only on a Kubernetes object, because an error page has the date of the proxy that made it.
    if (stringAt(responseBody, 'kind')) serverClock.observe(response.headers.date, sentAt);
    if (response.status < 200 || response.status > 299) throw apiFailure(request, response, responseBody, connection);
    if (!isObject(responseBody) || !stringAt(responseBody, 'kind')) throw notApiServerFailure(connection, response);
    return { responseBody, size: response.body.length };
  }

  function sendWithRetries(request: ApiRequest): ReturnType<typeof sendOnce> {
    const start = clock.now();
    return retryWithBackoff(
      run,
      () => sendOnce(request),
      ({ code }) => {
        if (code === 'unavailable') {
          // A restarted API server denies every request until it has loaded the roles, so the grace period starts
          // again.
          firstDeniedAt = undefined;
          return clock.now() - start < retryTimeoutMs;
        }
        const mayBeRbacDelay = code === 'unauthorized' || (code === 'denied' && !request.optional);
        if (retryTimeoutMs === 0 || !mayBeRbacDelay) return false;
        // The whole run shares one grace period, so that a hundred denied targets do not take three seconds each.
        firstDeniedAt ??= clock.now();
        return clock.now() - firstDeniedAt < RBAC_GRACE_PERIOD;
      },
    );
  }

  /** Yields the items of each page of a list. It restarts from the first page if the continue token has expired. */
  async function* listPages(ref: ObjectRef, options: ListOptions): AsyncIterable<unknown[]> {
    const { fieldSelector, optional, metadataOnly } = options;
    let limit = ref.kind === 'CustomResourceDefinition' && !metadataOnly ? 5 : MAX_PAGE_ITEMS;
    let continueToken: string | undefined;
    for (;;) {
      const query = {
        limit: String(limit),
        ...(fieldSelector && { fieldSelector }),
        ...(continueToken && { continue: continueToken }),
      };
      try {
        const { responseBody, size } = await sendWithRetries({
          verb: 'list',
          ref,
          query,
          optional,
          metadataOnly,
          maxResponseBytes: limit > 1 ? MAX_PAGE_BYTES : undefined,
        });
        yield listAt(responseBody, 'items');
        continueToken = stringAt(responseBody, 'metadata', 'continue');
        if (!continueToken) return;
        if (size < MAX_PAGE_BYTES / 4) limit = Math.min(limit * 2, MAX_PAGE_ITEMS);
      } catch (error) {
        if (error instanceof ResponseTooLarge) limit = Math.ceil(limit / 5);
        else if (continueToken && isFailure(error, 'conflict')) continueToken = undefined;
        else throw error;
      }
    }
  }

  async function write(
    verb: ApiRequest['verb'],
    object: KubeObject,
    body: unknown,
    options: WriteOptions = {},
  ): Promise<KubeObject> {
    const query = { fieldManager: FIELD_MANAGER, ...(options.serverDryRun && { dryRun: 'All' }) };
    return (await sendWithRetries({ verb, ref: refOf(object), query, body, optional: options.optional }))
      .responseBody as KubeObject;
  }

  return {
    connection,
    now: () => serverClock.now(),

    async get(ref, options) {
      const found = await catchFailure(sendWithRetries({ verb: 'get', ref, ...options }), 'missing');
      return found instanceof Failure ? undefined : (found.responseBody as KubeObject);
    },

    async *list(kind, options = {}) {
      const { namespace, filter = () => true } = options;
      const seen = new Set<string>();
      for await (const items of listPages({ kind, name: '', namespace }, options)) {
        // The API server omits apiVersion and kind from the items of a list.
        const objects = items.map((item) => ({ apiVersion: apiVersionOf(kind), ...(item as KubeObject), kind }));
        for (const object of objects) {
          const name = displayName(refOf(object));
          if (!seen.has(name) && filter(object)) yield object;
          seen.add(name);
        }
      }
    },

    create: (object, options) => write('create', object, object, options),

    update: (before, after, options) =>
      options?.jsonPatch
        ? write('patch', before, jsonPatch(before, after), options)
        : write('update', before, after, options),

    async delete(object, options) {
      const { uid, resourceVersion } = object.metadata;
      const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid, resourceVersion } };
      // A 404 counts as success, because the response to an earlier attempt may have been lost.
      await catchFailure(
        sendWithRetries({ verb: 'delete', ref: refOf(object), body, optional: options?.optional }),
        'missing',
      );
    },
  };
}

export function acceptHeader({ verb, metadataOnly }: ApiRequest): string {
  const partialKind = verb === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata';
  return metadataOnly ? `application/json;as=${partialKind};g=meta.k8s.io;v=v1` : 'application/json';
}

function headersOf(request: ApiRequest): Record<string, string> {
  const { verb, body } = request;
  const headers: Record<string, string> = { Accept: acceptHeader(request) };
  if (body !== undefined)
    headers['Content-Type'] = verb === 'patch' ? 'application/json-patch+json' : 'application/json';
  return headers;
}

export function pathOf({ verb, ref: { kind, name, namespace } }: ApiRequest): string {
  const { group, resource } = KINDS[kind];
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  const item = verb === 'create' || verb === 'list' || verb === 'watch' ? '' : `/${encodeURIComponent(name)}`;
  return `${group ? '/apis' : '/api'}/${apiVersionOf(kind)}${scope}/${resource}${item}`;
}

/**
 * Returns a JSON patch that sets each changed top-level field, guarded by the resourceVersion. A deeper path may not
 * exist after a concurrent edit, and the API server would then return 422 instead of 409.
 */
function jsonPatch(before: KubeObject, after: KubeObject): unknown[] {
  const changed = Object.keys(after).filter((field) => after[field] !== before[field]);
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: before.metadata.resourceVersion },
    ...changed.map((field) => ({ op: 'add', path: `/${field}`, value: after[field] })),
  ];
}

/**
 * Tracks the API server's time from the Date headers of its responses. The API server verifies certificates by that
 * clock.
 */
class ServerClock {
  #offset = 0;

  constructor(private readonly localNow: () => number) {}

  now(): number {
    return this.localNow() + this.#offset;
  }

  /** Adjusts the offset by the smallest amount that agrees with the Date header, which has only whole seconds. */
  observe(header: string | undefined, sentAt: number): void {
    const date = Date.parse(header ?? '');
    if (Number.isNaN(date)) return;
    const minOffset = date - this.localNow();
    const maxOffset = date + SECOND - sentAt;
    this.#offset = Math.min(Math.max(this.#offset, minOffset), maxOffset);
  }
}
