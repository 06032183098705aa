// The user's own CA, in the form of the Secret that cert-manager's CA issuer reads: tls.crt, tls.key and optionally ca.crt.

import type { KeyObject } from 'node:crypto';
import { formatTime } from '../common/time.ts';
import { excludeCertificates, unexpired, uniqueCertificates } from './bundle.ts';
import { type Certificate, parseDer } from './certificate.ts';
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
  const candidates = parseCaFile('tls.crt', pem.cert);
  if ('error' in candidates) return candidates;
  if (pem.key.includes('ENCRYPTED'))
    return { error: 'the private key in "tls.key" is encrypted. Decrypt the key with "openssl pkey"' };
  const privateKey = parsePrivateKey(pem.key);
  if (!privateKey)
    return {
      error: `"tls.key" contains ${describeMislabelledKey(pem.key) ?? 'no readable private key, or is missing'}`,
    };
  if (privateKey.asymmetricKeyType !== 'rsa' && privateKey.asymmetricKeyType !== 'ec')
    return { error: `its key has the type ${privateKey.asymmetricKeyType}, and only RSA and ECDSA keys are supported` };
  const certificate = byPreference(candidates, now).find(({ x509 }) => x509.checkPrivateKey(privateKey));
  if (!certificate) return { error: 'the private key in "tls.key" does not match the certificate in "tls.crt"' };
  if (!certificate.fields.extensions.isCa && certificate.fields.version === 3)
    return { error: 'the certificate in "tls.crt" is not a CA. A CA has the basic constraint CA:TRUE' };
  const listed = pem.ca.trim() ? parseCaFile('ca.crt', pem.ca) : [];
  if ('error' in listed) return listed;

  const chain = chainAbove(certificate, byPreference([...candidates, ...listed], now));
  const notAfter = Math.min(...chain.map((ca) => ca.notAfter));
  if (notAfter <= now) return { error: `the CA expired at ${formatTime(notAfter)}` };
  const top = chain.at(-1) ?? certificate;
  const others = uniqueCertificates([top, ...unexpired(listed, now)]).slice(1);
  const intermediates = chain.filter((ca) => !isSelfSigned(ca));
  return { certificate, privateKey, intermediates, trustedCas: [top, ...others], notAfter };
}

/** Unlike in a caBundle, a block may be indented, or follow another without a line break. A block in a comment is ignored. */
const PEM_BLOCK = /(?:^[ \t\ufeff]*|(?<=END CERTIFICATE-----)\ufeff?)-----BEGIN CERTIFICATE-----([^-]*)/gm;

function parseCaFile(name: string, text: string): Certificate[] | { error: string } {
  const blocks = [...text.matchAll(PEM_BLOCK)];
  if (blocks.length === 0)
    return {
      error: `"${name}" is missing, or has no line "-----BEGIN CERTIFICATE-----". The certificates must be in PEM format`,
    };
  const certificates = blocks.flatMap(([, body = '']) => parseDer(Buffer.from(body, 'base64')) ?? []);
  return certificates.length === blocks.length
    ? certificates
    : { error: `"${name}" contains a certificate that is truncated or damaged` };
}

/** Of several versions of one CA, a valid root comes before a cross-signed version, and then the one that expires last. */
function byPreference(certificates: Certificate[], now: number): Certificate[] {
  const latestFirst = certificates.toSorted((a, b) => b.notAfter - a.notAfter);
  return [...new Set([...unexpired(latestFirst, now).filter(isSelfSigned), ...latestFirst])];
}

/** Follows the issuers as far as the pool has them. */
function chainAbove(first: Certificate, pool: Certificate[]): Certificate[] {
  const unused = new Set(pool);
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

/** Returns true if the signer has signed the chain's leaf, and the chain has the signer's current intermediates and root. */
export function isFromSigner(chain: readonly Certificate[], signer: Signer): boolean {
  const [leaf, ...served] = chain;
  const { certificate, intermediates, trustedCas } = signer;
  if (!leaf || !isSignedBy(leaf, certificate)) return false;
  return excludeCertificates(intermediates, served).length === 0 && issuersOf(chain, [trustedCas[0]]).length > 0;
}
