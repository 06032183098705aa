// Objects travel as plain JSON, so that fields we do not know survive. These read and change it without trusting its shape.

export type JsonObject = Record<string, unknown>;
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function at(value: unknown, ...path: Path): unknown {
  let found = value;
  for (const step of path) {
    if (typeof found !== 'object' || found === null || !Object.hasOwn(found, step)) return undefined;
    found = (found as JsonObject)[step];
  }
  return found;
}

/** A string that is not empty. */
export function textAt(value: unknown, ...path: Path): string | undefined {
  const found = at(value, ...path);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

export function listAt(value: unknown, ...path: Path): unknown[] {
  const found = at(value, ...path);
  return Array.isArray(found) ? found : [];
}

export function objectAt(value: unknown, ...path: Path): JsonObject {
  const found = at(value, ...path);
  return isObject(found) ? found : {};
}

/** A copy with one value set, or removed if it is undefined. The rest is shared with the original. */
export function withValue<T>(root: T, [step, ...rest]: Path, value: unknown): T {
  if (step === undefined) return value as T;
  const child = withValue(at(root, step), rest, value);
  if (child === at(root, step)) return root;
  if (Array.isArray(root)) return root.with(Number(step), child) as T;
  const copy: JsonObject = { ...objectAt(root), [step]: child };
  if (child === undefined) delete copy[step];
  return copy as T;
}

/** Undefined for anything but JSON. The parser's own message is of no use to us: it quotes the text, tokens and all. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
