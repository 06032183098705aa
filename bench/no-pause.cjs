// Preloaded to run the passes of --interval=1s back to back. A pause of up to a second ends at once, and the loop's clock
// jumps ahead by that time. Every timer of a pass lasts five seconds or more.
const { setTimeout: original } = globalThis;
const now = performance.now.bind(performance);
let skipped = 0;
performance.now = () => now() + skipped;
globalThis.setTimeout = (callback, delay, ...args) => {
  if (delay > 1000) return original(callback, delay, ...args);
  skipped += delay;
  return original(callback, 0, ...args);
};
