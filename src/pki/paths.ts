// Builds the certification paths from a leaf to a CA bundle, using only names and signatures. The checks in
// path-checks.ts decide whether Go accepts a path.

import type { Certificate } from './certificate.ts';

/**
 * This limit is ten times Go's, so that a CA which Go gives up before reaching is still found and stays in the bundle.
 */
const MAX_ISSUER_ATTEMPTS = 1000;

export interface CertificationPath {
  /** The certificates in order, from the leaf to a certificate of the bundle. */
  certificates: Certificate[];
  /** The number of candidate issuers that had been tried when this path was found. */
  attempts: number;
}

export interface PathSearchResult {
  paths: CertificationPath[];
  limitReached: boolean;
}

/**
 * Returns the paths in the order that Go finds them: depth first, trying the bundle before the chain's intermediates.
 */
export function findPaths(
  [leaf, ...intermediates]: readonly Certificate[],
  roots: readonly Certificate[],
): PathSearchResult {
  const paths: CertificationPath[] = [];
  let attempts = 0;

  const extend = (path: Certificate[], last: Certificate): void => {
    for (const root of candidateIssuers(last, roots)) {
      if (++attempts > MAX_ISSUER_ATTEMPTS) return;
      if (last.x509.verify(root.x509.publicKey)) paths.push({ certificates: [...path, root], attempts });
    }
    for (const next of candidateIssuers(last, intermediates)) {
      if (++attempts > MAX_ISSUER_ATTEMPTS) return;
      if (path.some((visited) => isSameEntity(visited, next))) continue;
      if (last.x509.verify(next.x509.publicKey)) extend([...path, next], next);
    }
  };

  for (const root of roots) {
    if (root.fingerprint === leaf?.fingerprint) paths.push({ certificates: [root], attempts });
  }
  if (leaf) extend([leaf], leaf);
  return { paths, limitReached: attempts > MAX_ISSUER_ATTEMPTS };
}

/**
 * Returns the certificates of the pool that may have issued `child`, with the most likely first. Key identifiers affect
 * only the order, because a CA that was reissued with the same key may have a different identifier.
 */
function candidateIssuers(child: Certificate, pool: readonly Certificate[]): Certificate[] {
  const authorityKeyId = child.fields.extensions.authorityKeyId;
  const rank = ({ fields: { extensions } }: Certificate): number => {
    if (extensions.subjectKeyId === authorityKeyId) return 0;
    return extensions.subjectKeyId === '' || authorityKeyId === '' ? 1 : 2;
  };
  return pool.filter((ca) => issuerNameMatches(child, ca)).sort((a, b) => rank(a) - rank(b));
}

/**
 * Returns true if the child's issuer matches the CA's subject. Go compares the bytes, but this function also accepts
 * names that only print the same, so that a difference in encoding can be reported as the cause of a failure.
 */
export function issuerNameMatches(child: Certificate, ca: Certificate): boolean {
  if (child.fields.issuer !== '' && child.fields.issuer === ca.fields.subject) return true;
  // Node returns undefined for an empty name.
  return child.x509.issuer?.toLowerCase() === ca.x509.subject?.toLowerCase();
}

/**
 * Returns true if two certificates have the same subject, key and subject alternative names. Go never puts two such
 * certificates in one path.
 */
export function isSameEntity({ fields: a }: Certificate, { fields: b }: Certificate): boolean {
  if (a.subject !== b.subject || a.publicKey !== b.publicKey) return false;
  return JSON.stringify(a.extensions.subjectAltNames) === JSON.stringify(b.extensions.subjectAltNames);
}

export function isSignedBy(child: Certificate, ca: Certificate): boolean {
  return issuerNameMatches(child, ca) && child.x509.verify(ca.x509.publicKey);
}

export function isSelfSigned(certificate: Certificate): boolean {
  return isSignedBy(certificate, certificate);
}
