// Keeps the exporter from asking in every check for what RBAC has denied it, because each denial goes into the audit log.

import { type Failure, isFailure } from '../common/failure.ts';
import { HOUR } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';

const RETRY_AFTER = HOUR;

export class DenialCache {
  readonly #denials = new Map<string, { failure: Failure; until: number }>();

  constructor(private readonly now: () => number) {}

  /**
   * Returns a store that repeats a recent denial of an optional read without sending the request. A check is incomplete
   * without the targets, so the lists of a whole cluster are always sent, and succeed as soon as the RBAC is repaired.
   */
  wrap(store: Store): Store {
    for (const [key, { until }] of this.#denials) if (until <= this.now()) this.#denials.delete(key);
    return {
      ...store,
      get: async (ref, options) => {
        if (!options?.optional) return store.get(ref, options);
        const key = `get ${displayName(ref)}`;
        this.#throwIfDenied(key);
        return store.get(ref, options).catch((error: unknown) => this.#remember(key, error));
      },
      list: (kind, options) =>
        options?.namespace
          ? this.#list(`list ${kind} ${options.namespace}`, store.list(kind, options))
          : store.list(kind, options),
    };
  }

  async *#list<T>(key: string, items: AsyncIterable<T>): AsyncIterable<T> {
    this.#throwIfDenied(key);
    try {
      yield* items;
    } catch (error) {
      this.#remember(key, error);
    }
  }

  #throwIfDenied(key: string): void {
    const denial = this.#denials.get(key);
    if (denial) throw denial.failure;
  }

  #remember(key: string, error: unknown): never {
    if (isFailure(error, 'denied')) this.#denials.set(key, { failure: error, until: this.now() + RETRY_AFTER });
    throw error;
  }
}
