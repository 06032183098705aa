// Decides whether a watch event should wake the loop. An event does not if it reports one of the loop's own writes, or a
// version of an object that a pass has already read.

import type { WatchEvent } from '../backends/cluster/watch.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';

export class ChangeDetector {
  /** The object versions that the current pass, and the one before it, have read or written. */
  #seen = new Set<string>();
  #seenBefore = new Set<string>();
  /** The events that arrived during the current pass. It is undefined between passes. */
  #deferred: Set<string> | undefined;

  /** While a pass only waits for probes, this controller aborts at the first change. */
  #waiting: AbortController | undefined;

  constructor(private readonly wake: () => void) {}

  /** An event that arrives during the pass is judged at its end, when the responses to its writes have arrived too. */
  async during<T>(pass: () => Promise<T>): Promise<T> {
    const deferred = new Set<string>();
    [this.#seenBefore, this.#seen, this.#deferred] = [this.#seen, new Set(), deferred];
    try {
      return await pass();
    } finally {
      this.#deferred = undefined;
      for (const version of deferred) this.#wakeIfUnseen(version);
    }
  }

  /** Runs a part of a pass that writes nothing, with a signal that aborts as soon as another pass is needed. */
  async untilChange<T>(work: (change: AbortSignal) => Promise<T>): Promise<T> {
    this.#waiting = new AbortController();
    for (const version of this.#deferred ?? []) this.#wakeIfUnseen(version);
    try {
      return await work(this.#waiting.signal);
    } finally {
      this.#waiting = undefined;
    }
  }

  onEvent(ref: ObjectRef, { type, resourceVersion }: WatchEvent): void {
    const version = `${displayName(ref)} ${type === 'DELETED' ? type : resourceVersion}`;
    if (this.#deferred && !this.#waiting) this.#deferred.add(version);
    else this.#wakeIfUnseen(version);
  }

  #wakeIfUnseen(version: string): void {
    if (this.#seen.has(version) || this.#seenBefore.has(version)) return;
    this.#waiting?.abort();
    this.wake();
  }

  /** Returns a store that records the version of each object that passes through it. */
  wrap(store: Store): Store {
    const note = <T extends KubeObject | undefined>(object: T): T => {
      if (object) this.#seen.add(`${displayName(refOf(object))} ${object.metadata.resourceVersion}`);
      return object;
    };
    return {
      ...store,
      get: (...args) => store.get(...args).then(note),
      create: (...args) => store.create(...args).then(note),
      update: (...args) => store.update(...args).then(note),
      async *list(...args) {
        for await (const object of store.list(...args)) yield note(object);
      },
    };
  }
}
