import { Failure, orFailure } from '../../common/failure.ts';
import { isObject, listAt, textAt } from '../../common/json.ts';
import type { Log } from '../../common/log.ts';
import { retrying } from '../../common/retry.ts';
import type { Clock } from '../../common/time.ts';
import { SECOND } from '../../common/time.ts';
import { apiVersionOf, KINDS } from '../../kube/kinds.ts';
import { type KubeObject, refOf } from '../../kube/objects.ts';
import type { Store, WriteOptions } from '../../kube/store.ts';
import { apiFault, type Call, notKubernetes, warningsOf } from './api-errors.ts';
import type { Connection } from './connection.ts';
import { fromWire, toWire } from './wire.ts';

/** As kube-webhook-certgen's, so that ownership of the fields carries over. */
export const FIELD_MANAGER = 'kube-webhook-certgen';
/** A hook's RBAC is created just before its pod, and may not have reached every API server. */
const RBAC_GRACE = 3 * SECOND;
const PAGE_SIZE = '250';
/** CRDs can be a megabyte each. */
const CRD_PAGE_SIZE = '5';
const METHODS = { get: 'GET', list: 'GET', create: 'POST', update: 'PUT', patch: 'PATCH', delete: 'DELETE' };

export interface ApiStore extends Store {
  /** By the API server's clock, once it has answered. */
  now(): number;
}

/** `patience` is how long one request is retried before its caller hears of it and can get on with others. */
export function apiStore(connection: Connection, run: { log: Log; clock: Clock }, patience: number): ApiStore {
  const { clock, log } = run;
  const serverClock = new ServerClock(clock.now);
  let firstDenial: number | undefined;

  async function attempt(call: Call, query: Record<string, string>, body: unknown): Promise<unknown> {
    const path = `${pathOf(call)}${Object.keys(query).length > 0 ? `?${new URLSearchParams(query)}` : ''}`;
    const type = call.verb === 'patch' ? 'application/json-patch+json' : 'application/json';
    const sentAt = clock.now();
    const reply = await connection.send(
      METHODS[call.verb],
      path,
      body === undefined ? undefined : { type, pieces: toWire(body) },
    );
    log.debug(`${METHODS[call.verb]} ${path}: ${reply.status}`);
    for (const warning of warningsOf(reply, connection)) log.warn(warning);
    const answer = fromWire(reply.body);
    // An error page is dated by the proxy that made it.
    if (textAt(answer, 'kind')) serverClock.observe(reply.headers.date, sentAt);
    if (reply.status < 200 || reply.status > 299) throw apiFault(call, reply, answer, connection);
    if (!isObject(answer) || !textAt(answer, 'kind')) throw notKubernetes(connection, reply);
    return answer;
  }

  function request(call: Call, query: Record<string, string> = {}, body?: unknown, optional = false): Promise<unknown> {
    const start = clock.now();
    return retrying(
      run,
      () => attempt(call, query, body),
      ({ code }) => {
        if (code === 'unavailable') {
          // A server that has just restarted denies everyone until it has loaded the roles.
          firstDenial = undefined;
          return clock.now() - start < patience;
        }
        if (patience === 0 || !(code === 'unauthorized' || (code === 'denied' && !optional))) return false;
        // One allowance for the run: a hundred denied targets must not take three seconds each.
        firstDenial ??= clock.now();
        return clock.now() - firstDenial < RBAC_GRACE;
      },
    );
  }

  async function write(
    verb: Call['verb'],
    object: KubeObject,
    body: unknown,
    options: WriteOptions = {},
  ): Promise<KubeObject> {
    const query = { fieldManager: FIELD_MANAGER, ...(options.trial && { dryRun: 'All' }) };
    return (await request({ verb, ref: refOf(object) }, query, body, options.optional)) as KubeObject;
  }

  return {
    now: () => serverClock.now(),

    async get(ref) {
      const found = await orFailure(request({ verb: 'get', ref }), 'missing');
      return found instanceof Failure ? undefined : (found as KubeObject);
    },

    async *list(kind, { namespace, where = () => true, fieldSelector, optional } = {}) {
      const limit = kind === 'CustomResourceDefinition' ? CRD_PAGE_SIZE : PAGE_SIZE;
      let next: string | undefined;
      do {
        const query = { limit, ...(fieldSelector && { fieldSelector }), ...(next && { continue: next }) };
        const page = await request({ verb: 'list', ref: { kind, name: '', namespace } }, query, undefined, optional);
        // The items of a list come without their kind.
        yield* listAt(page, 'items')
          .map((item) => ({ apiVersion: apiVersionOf(kind), ...(item as KubeObject), kind }))
          .filter(where);
        next = textAt(page, 'metadata', 'continue');
      } while (next);
    },

    create: (object, options) => write('create', object, object, options),

    update: (before, after, options) =>
      options?.jsonPatch
        ? write('patch', before, jsonPatch(before, after), options)
        : write('update', before, after, options),

    async delete(object, options) {
      const { uid, resourceVersion } = object.metadata;
      const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid, resourceVersion } };
      // If it is gone already, the reply to an earlier try was lost.
      await orFailure(request({ verb: 'delete', ref: refOf(object) }, {}, body, options?.optional), 'missing');
    },
  };
}

function pathOf({ verb, ref: { kind, name, namespace } }: Call): string {
  const { group, resource } = KINDS[kind];
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  const item = verb === 'create' || verb === 'list' ? '' : `/${encodeURIComponent(name)}`;
  return `${group ? '/apis' : '/api'}/${apiVersionOf(kind)}${scope}/${resource}${item}`;
}

/**
 * Whole top-level fields, guarded by the resourceVersion. A deeper path may not exist after a concurrent edit, and the
 * server would then answer 422, not 409.
 */
function jsonPatch(before: KubeObject, after: KubeObject): unknown[] {
  const changed = Object.keys(after).filter((field) => after[field] !== before[field]);
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: before.metadata.resourceVersion },
    ...changed.map((field) => ({ op: 'add', path: `/${field}`, value: after[field] })),
  ];
}

/** The API server's time, from the Date headers of its replies. It is that clock which judges a certificate. */
class ServerClock {
  #offset = 0;

  constructor(private readonly local: () => number) {}

  now(): number {
    return this.local() + this.#offset;
  }

  /** The header has whole seconds, so the clock moves only as far as it must to agree with it. */
  observe(header: string | undefined, sentAt: number): void {
    const date = Date.parse(header ?? '');
    if (Number.isNaN(date)) return;
    const least = date - this.local();
    const most = date + SECOND - sentAt;
    this.#offset = Math.min(Math.max(this.#offset, least), most);
  }
}
