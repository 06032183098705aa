// Helpers for grouping, memoizing and mapping concurrently.

import type { Log } from './log.ts';

/** Groups the items like Map.groupBy, which Node 20 lacks. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, [T, ...T[]]> {
  const groups = new Map<Key, [T, ...T[]]>();
  for (const item of items) appendToGroup(groups, keyOf(item), item);
  return groups;
}

export function appendToGroup<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/** Returns a function that calls `compute` only once for each string. `initial` fills the cache in advance. */
export function memoize<T>(compute: (text: string) => T, initial: Iterable<[string, T]> = []): (text: string) => T {
  const results = new Map(initial);
  return (text) => {
    if (!results.has(text)) results.set(text, compute(text));
    return results.get(text) as T;
  };
}

const CONCURRENCY = 8;

/** Maps the items with at most `concurrency` calls in flight, and shows the progress. Results keep the items' order. */
export async function mapConcurrently<T, R>(
  log: Pick<Log, 'progress'>,
  activity: string,
  items: readonly T[],
  work: (item: T) => Promise<R>,
  concurrency = CONCURRENCY,
): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  let done = 0;
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) {
      log.progress(`${activity}: ${done} of ${items.length}`);
      results[index] = await work(item);
      done++;
    }
  };
  await Promise.all(Array.from({ length: concurrency }, worker));
  return results;
}
