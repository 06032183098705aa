// The user's own CA, in the form of the Secret that cert-manager's CA issuer reads: tls.crt, tls.key and optionally ca.crt.

import type { KeyObject } from 'node:crypto';
import { formatTime } from '../common/time.ts';
import { unexpired, uniqueCertificates } from './bundle.ts';
import { type Certificate, parseCertificates } from './certificate.ts';
import { describeMislabelledKey, parsePrivateKey } from './keys.ts';
import { isSelfSigned, isSignedBy } from './paths.ts';
import { issuersOf } from './trust.ts';

export interface Signer {
  /** The certificate of the CA that signs, and its key. */
  certificate: Certificate;
  privateKey: KeyObject;
  /** The CAs that a server sends after its own certificate. The list is empty if the signer is a root. */
  intermediates: Certificate[];
  /** The CAs that clients trust. The first is the top of the signer's chain, and the others are the rest of ca.crt. */
  trustedCas: [Certificate, ...Certificate[]];
  /** The time at which the first CA of the signer's chain expires. */
  notAfter: number;
}

/** An error is a clause that follows "because". It never quotes the key. */
export function parseSigner(pem: { ca: string; cert: string; key: string }, now: number): Signer | { error: string } {
  const candidates = parseCertificates(pem.cert);
  if (candidates.length === 0) return { error: '"tls.crt" is missing, or contains no readable certificate' };
  if (pem.key.includes('ENCRYPTED'))
    return { error: 'the private key in "tls.key" is encrypted. Decrypt the key with "openssl pkey"' };
  const privateKey = parsePrivateKey(pem.key);
  if (!privateKey)
    return {
      error: `"tls.key" contains ${describeMislabelledKey(pem.key) ?? 'no readable private key, or is missing'}`,
    };
  if (privateKey.asymmetricKeyType !== 'rsa' && privateKey.asymmetricKeyType !== 'ec')
    return { error: `its key has the type ${privateKey.asymmetricKeyType}, and only RSA and ECDSA keys are supported` };
  const certificate = candidates.find(({ x509 }) => x509.checkPrivateKey(privateKey));
  if (!certificate) return { error: 'the private key in "tls.key" does not match the certificate in "tls.crt"' };
  if (!certificate.fields.extensions.isCa && certificate.fields.version === 3)
    return { error: 'the certificate in "tls.crt" is not a CA. A CA has the basic constraint CA:TRUE' };
  const listed = parseCertificates(pem.ca);
  if (pem.ca.trim() && listed.length === 0) return { error: '"ca.crt" contains no readable certificate' };

  const chain = chainAbove(certificate, [...candidates, ...listed]);
  const notAfter = Math.min(...chain.map((ca) => ca.notAfter));
  if (notAfter <= now) return { error: `the CA expired at ${formatTime(notAfter)}` };
  const top = chain.at(-1) ?? certificate;
  const others = uniqueCertificates([top, ...unexpired(listed, now)]).slice(1);
  const intermediates = chain.filter((ca) => !isSelfSigned(ca));
  return { certificate, privateKey, intermediates, trustedCas: [top, ...others], notAfter };
}

/** Follows the issuers as far as the pool has them. Of several versions of one CA, the one that expires last is taken. */
function chainAbove(first: Certificate, pool: Certificate[]): Certificate[] {
  const unused = new Set(pool.toSorted((a, b) => b.notAfter - a.notAfter));
  const chain: Certificate[] = [];
  let next: Certificate | undefined = first;
  while (next) {
    const current: Certificate = next;
    chain.push(current);
    unused.delete(current);
    next = isSelfSigned(current) ? undefined : [...unused].find((ca) => isSignedBy(current, ca));
  }
  return chain;
}

/** Returns true if the signer has signed the chain's leaf, and the chain leads to the signer's current root. */
export function isFromSigner(chain: readonly Certificate[], { certificate, trustedCas: [top] }: Signer): boolean {
  const [leaf] = chain;
  return leaf !== undefined && isSignedBy(leaf, certificate) && issuersOf(chain, [top]).length > 0;
}
