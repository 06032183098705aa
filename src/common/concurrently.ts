import type { Log } from './log.ts';

const CONCURRENCY = 8;

/** Like `Promise.all` over `map`, a few at a time. */
export async function mapConcurrently<T, R>(
  log: Log,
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
