// Finds the ways from a leaf to a bundle by names and signatures alone. Whether Go accepts one is for path-checks.ts.
import type { Certificate } from './certificate.ts';

/** Ten times Go's own limit, so that a CA which Go does not get to is still found, and kept. */
const MOST_ATTEMPTS = 1000;

export interface Path {
  /** From the leaf to a certificate of the bundle. */
  certificates: Certificate[];
  /** How many issuers had been tried when this path was found. */
  attempts: number;
}

export interface Search {
  paths: Path[];
  gaveUp: boolean;
}

/** In Go's order: depth first, the bundle before the chain's own intermediates. */
export function findPaths([leaf, ...intermediates]: readonly Certificate[], roots: readonly Certificate[]): Search {
  const paths: Path[] = [];
  let attempts = 0;

  const extend = (path: Certificate[], last: Certificate): void => {
    for (const root of candidates(last, roots)) {
      if (++attempts > MOST_ATTEMPTS) return;
      if (last.x509.verify(root.x509.publicKey)) paths.push({ certificates: [...path, root], attempts });
    }
    for (const next of candidates(last, intermediates)) {
      if (++attempts > MOST_ATTEMPTS) return;
      if (path.some((earlier) => isSameEntity(earlier, next))) continue;
      if (last.x509.verify(next.x509.publicKey)) extend([...path, next], next);
    }
  };

  for (const root of roots) {
    if (root.fingerprint === leaf?.fingerprint) paths.push({ certificates: [root], attempts });
  }
  if (leaf) extend([leaf], leaf);
  return { paths, gaveUp: attempts > MOST_ATTEMPTS };
}

/** Key identifiers only set the order. A CA that was reissued with its key may have another. */
function candidates(child: Certificate, pool: readonly Certificate[]): Certificate[] {
  const wanted = child.fields.extensions.authorityKeyId;
  const rank = ({ fields: { extensions } }: Certificate): number => {
    if (extensions.subjectKeyId === wanted) return 0;
    return extensions.subjectKeyId === '' || wanted === '' ? 1 : 2;
  };
  return pool.filter((ca) => namesAsIssuer(child, ca)).sort((one, other) => rank(one) - rank(other));
}

/** Looser than Go, which compares bytes, so that a name which only reads the same can be given as the cause. */
export function namesAsIssuer(child: Certificate, ca: Certificate): boolean {
  if (child.fields.issuer !== '' && child.fields.issuer === ca.fields.subject) return true;
  // Node gives undefined for an empty name.
  return child.x509.issuer?.toLowerCase() === ca.x509.subject?.toLowerCase();
}

/** Go puts no two of these in one path. */
export function isSameEntity({ fields: one }: Certificate, { fields: other }: Certificate): boolean {
  if (one.subject !== other.subject || one.key !== other.key) return false;
  return JSON.stringify(one.extensions.altNames) === JSON.stringify(other.extensions.altNames);
}
