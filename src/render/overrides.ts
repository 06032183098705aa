// --overrides: a JSON merge patch (RFC 7386) on a Job, in which the first container merges into ours.
import { at, isObject, type JsonObject, listAt, type Path, withValue } from '../common/json.ts';

const CONTAINERS: Path = ['spec', 'template', 'spec', 'containers'];

export function withOverrides<T extends object>(job: T, overrides: JsonObject = {}): T {
  const merged = mergePatch(job, overrides) as T;
  const patches = listAt(overrides, ...CONTAINERS);
  if (patches.length === 0) return merged;
  const containers = patches.map((patch, index) => mergePatch(at(job, ...CONTAINERS, index), patch));
  return withValue(merged, CONTAINERS, containers);
}

function mergePatch(original: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const fields = new Map(Object.entries(isObject(original) ? original : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, mergePatch(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}
