/** Computes the result for each text once. */
export function memoised<T>(compute: (text: string) => T, known: Iterable<[string, T]> = []): (text: string) => T {
  const results = new Map(known);
  return (text) => {
    if (!results.has(text)) results.set(text, compute(text));
    return results.get(text) as T;
  };
}
