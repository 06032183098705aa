// The record that a Secret's certificates are signed by the user's CA. It is a part of the layout annotation.

import { fieldAt, type JsonObject, listAt, stringAt } from '../common/json.ts';
import { SECOND } from '../common/time.ts';

export interface SignerRecord {
  /** The CA's Secret, as NAMESPACE/NAME. This is only for messages, because whoever may edit the record could name any CA. */
  secret: string;
  /** The short fingerprints of the CAs in the bundle that come from the CA's Secret. */
  cas: string[];
  /** The time beyond which the CA cannot make a certificate valid. */
  notAfter: number | undefined;
  /** The lifetime that a renewal inherits. The live certificate's own lifetime may have been cut short by `notAfter`. */
  lifetime: number | undefined;
}

/** A damaged record still shows that the Secret must not get a self-signed certificate. */
export function parseSignerRecord(value: unknown): SignerRecord {
  const lifetime = Number(fieldAt(value, 'lifetimeSeconds')) * SECOND;
  return {
    secret: stringAt(value, 'secret') ?? '',
    cas: listAt(value, 'cas').map(String),
    notAfter: Date.parse(stringAt(value, 'expires') ?? '') || undefined,
    lifetime: lifetime > 0 ? lifetime : undefined,
  };
}

export function formatSignerRecord({ secret, cas, notAfter, lifetime }: SignerRecord): JsonObject {
  const expires = notAfter === undefined ? undefined : new Date(notAfter).toISOString();
  return { secret, cas, expires, lifetimeSeconds: lifetime && lifetime / SECOND };
}
