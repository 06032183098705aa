// Limits the memory of a process that runs for months. Left alone, V8 lets the garbage of many passes pile up, including
// TLS contexts whose size it cannot see, and the process grows to twice the memory that it needs.

import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/**
 * The heap and the external memory must grow by this much between two collections, because a collection takes as much
 * processor time as an idle pass.
 */
const MIN_GROWTH_BYTES = 4_000_000;

/**
 * Keeps V8's young generation at its current size. V8 would otherwise enlarge it over hundreds of passes, and collect it
 * less and less often, so that the buffers of old responses would pile up too.
 */
export function limitYoungGeneration(): void {
  // --max-semi-space-size has no effect once the process has started. V8 reads the growth factor again whenever it
  // enlarges the young generation.
  setFlagsFromString('--semi-space-growth-factor=1');
}

/** Returns a function to call after each pass. It runs V8's garbage collector when that is worthwhile. */
export function garbageCollector(): () => void {
  // The flag affects only the contexts that are created after it is set.
  setFlagsFromString('--expose-gc');
  const collect: () => void = runInNewContext('gc');
  let bytesAfterCollection = 0;
  return () => {
    if (bytesInUse() - bytesAfterCollection < MIN_GROWTH_BYTES) return;
    collect();
    bytesAfterCollection = bytesInUse();
  };
}

function bytesInUse(): number {
  const statistics = getHeapStatistics();
  return statistics.used_heap_size + statistics.external_memory;
}
