// Describes which keys of a Secret hold the CA bundle, the certificate and the private key, and handles the annotation
// that records those keys.

import { Failure } from '../common/failure.ts';
import { fieldAt, listAt, parseJson, stringAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isValidSecretKey } from '../kube/secret-data.ts';
import { formatSignerRecord, parseSignerRecord, type SignerRecord } from './signer-record.ts';

export const KEY_ROLES = ['ca', 'cert', 'key'] as const;
export type KeyRole = (typeof KEY_ROLES)[number];
/** Lists, for each role, the keys of the Secret that hold its value or will get a copy of it. */
export type KeyLayout = Record<KeyRole, readonly string[]>;

export const LAYOUT_ANNOTATION = 'webhook-certgen/layout';
const FORMAT_VERSION = 1;
/** Only a Secret with a signer has this version. Earlier releases would renew it with a self-signed certificate. */
const SIGNED_FORMAT_VERSION = 2;
export const STAGED_KEYS = { cert: 'next.crt', key: 'next.key' } as const;
export const TLS_SECRET_TYPE = 'kubernetes.io/tls';
export const TLS_KEYS: Record<KeyRole, string> = { ca: 'ca.crt', cert: 'tls.crt', key: 'tls.key' };

export function perRole<T>(make: (role: KeyRole) => T): Record<KeyRole, T> {
  return { ca: make('ca'), cert: make('cert'), key: make('key') };
}

export function layoutKeys(layout: KeyLayout): string[] {
  return KEY_ROLES.flatMap((role) => layout[role]);
}

export function formatLayout(layout: KeyLayout, signer?: SignerRecord): string {
  if (!signer) return JSON.stringify({ version: FORMAT_VERSION, ...layout });
  return JSON.stringify({ version: SIGNED_FORMAT_VERSION, ...layout, signer: formatSignerRecord(signer) });
}

interface LayoutAnnotation {
  layout: KeyLayout;
  signer: SignerRecord | undefined;
  newerFormat: boolean;
}

/**
 * Returns the content of the layout annotation, or undefined if there is none. A malformed annotation gives an empty
 * layout, but still marks the Secret as managed by us.
 */
export function readLayoutAnnotation(secret: KubeObject): LayoutAnnotation | undefined {
  const text = stringAt(secret, 'metadata', 'annotations', LAYOUT_ANNOTATION);
  if (text === undefined) return undefined;
  const annotation = parseJson(text);
  const version = fieldAt(annotation, 'version');
  const layout = perRole((role) => listAt(annotation, role).filter(isValidSecretKey));
  return {
    layout: conflictingKey(layout) ? perRole(() => []) : layout,
    signer: version === SIGNED_FORMAT_VERSION ? parseSignerRecord(fieldAt(annotation, 'signer')) : undefined,
    newerFormat: typeof version === 'number' && version > SIGNED_FORMAT_VERSION,
  };
}

/** Returns the first key that the layout assigns to two roles, or that is reserved for the staged key pair. */
export function conflictingKey(layout: KeyLayout): string | undefined {
  const usedKeys = new Set<string>(Object.values(STAGED_KEYS));
  for (const name of KEY_ROLES.flatMap((role) => [...new Set(layout[role])])) {
    if (usedKeys.has(name)) return name;
    usedKeys.add(name);
  }
  return undefined;
}

export function checkLayout(layout: KeyLayout): void {
  const key = conflictingKey(layout);
  if (key === undefined) return;
  throw new Failure(
    'usage',
    `The Secret key "${key}" cannot be used for two different values.`,
    `Set --ca-name, --cert-name and --key-name to different names. The names ${STAGED_KEYS.cert} and ${STAGED_KEYS.key} are reserved for the staged certificate.`,
  );
}
