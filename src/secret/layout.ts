import { Failure } from '../common/failure.ts';
import { at, listAt, parseJson, textAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isKeyName } from '../kube/secret-data.ts';

export const ROLES = ['ca', 'cert', 'key'] as const;
export type Role = (typeof ROLES)[number];
/** The keys of the Secret that hold, or are to hold, a copy of each role's value. */
export type Layout = Record<Role, readonly string[]>;

export const LAYOUT_ANNOTATION = 'webhook-certgen/layout';
const FORMAT_VERSION = 1;
export const STAGED = { cert: 'next.crt', key: 'next.key' } as const;
export const TLS_TYPE = 'kubernetes.io/tls';
export const TLS_NAMES: Record<Role, string> = { ca: 'ca.crt', cert: 'tls.crt', key: 'tls.key' };

export function perRole<T>(make: (role: Role) => T): Record<Role, T> {
  return { ca: make('ca'), cert: make('cert'), key: make('key') };
}

export function keysOf(layout: Layout): string[] {
  return ROLES.flatMap((role) => layout[role]);
}

export function formatLayout(layout: Layout): string {
  return JSON.stringify({ version: FORMAT_VERSION, ...layout });
}

/** What the annotation says. A damaged one says nothing but that the Secret is ours. */
export function recordOf(secret: KubeObject): { layout: Layout; newerFormat: boolean } | undefined {
  const text = textAt(secret, 'metadata', 'annotations', LAYOUT_ANNOTATION);
  if (text === undefined) return undefined;
  const record = parseJson(text);
  const version = at(record, 'version');
  const layout = perRole((role) => listAt(record, role).filter(isKeyName));
  return {
    layout: clashingKey(layout) ? perRole(() => []) : layout,
    newerFormat: typeof version === 'number' && version > FORMAT_VERSION,
  };
}

/** A key that would have to hold two different things. */
export function clashingKey(layout: Layout): string | undefined {
  const taken = new Set<string>(Object.values(STAGED));
  for (const name of ROLES.flatMap((role) => [...new Set(layout[role])])) {
    if (taken.has(name)) return name;
    taken.add(name);
  }
  return undefined;
}

export function checkLayout(layout: Layout): void {
  const key = clashingKey(layout);
  if (key === undefined) return;
  throw new Failure(
    'usage',
    `The key "${key}" of the Secret would have to hold two different things.`,
    `Give --ca-name, --cert-name and --key-name each a name of its own, other than ${STAGED.cert} and ${STAGED.key}.`,
  );
}
