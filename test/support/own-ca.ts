// Secrets that hold a user's own CA, as --ca-secret reads them.

import { secret } from './objects.ts';
import { type Identity, openssl } from './openssl.ts';
import { scratchFile } from './process.ts';

/** `trusted` are the certificates of ca.crt. */
export function caSecret(namespace: string, { cert, key }: Identity, trusted: Identity[] = [], name = 'ca') {
  const listed = trusted.length > 0 && { 'ca.crt': trusted.map((ca) => ca.cert).join('') };
  return secret(namespace, { 'tls.crt': cert, 'tls.key': key, ...listed }, { metadata: { name } });
}

/** Throws unless openssl accepts the chain under its strictest rules. */
export function verifyStrictly(root: string, chain: string, purpose = 'sslserver'): string {
  const file = scratchFile('chain', chain);
  return openssl([
    'verify',
    '-x509_strict',
    '-purpose',
    purpose,
    '-CAfile',
    scratchFile('root', root),
    '-untrusted',
    file,
    file,
  ]);
}
