import type { Certificate } from './certificate.ts';

const LONGEST_CHAIN = 10;
const VERSION_3 = Buffer.from('a003020102', 'hex');

interface Anchor {
  ca: Certificate;
  /** The first expiry on the way from the leaf to this CA. */
  until: number;
}

function signed(ca: Certificate, certificate: Certificate): boolean {
  // A version 1 certificate has no way to say that it is a CA, and Go lets it sign.
  const maySign = ca.x509.ca || !ca.x509.raw.subarray(0, 13).includes(VERSION_3);
  return maySign && certificate.x509.checkIssued(ca.x509) && certificate.x509.verify(ca.x509.publicKey);
}

function anchors([leaf, ...intermediates]: readonly Certificate[], bundle: readonly Certificate[]): Anchor[] {
  const found: Anchor[] = [];
  let until = Number.POSITIVE_INFINITY;
  let next = leaf;
  for (let depth = 0; next && depth < LONGEST_CHAIN; depth++) {
    const link = next;
    until = Math.min(until, link.notAfter);
    for (const ca of bundle) {
      if (ca.fingerprint === link.fingerprint || signed(ca, link))
        found.push({ ca, until: Math.min(until, ca.notAfter) });
    }
    next = intermediates.find((other) => other !== link && signed(other, link));
  }
  return found;
}

/** The CAs of the bundle that a chain (a leaf, then its intermediates) leads to. */
export function issuersOf(chain: readonly Certificate[], bundle: readonly Certificate[]): Certificate[] {
  return [...new Set(anchors(chain, bundle).map(({ ca }) => ca))];
}

/** When the bundle stops, or stopped, trusting the chain. Undefined if it never did. */
export function trustedUntil(chain: readonly Certificate[], bundle: readonly Certificate[]): number | undefined {
  const found = anchors(chain, bundle);
  return found.length > 0 ? Math.max(...found.map(({ until }) => until)) : undefined;
}

export function trusts(bundle: readonly Certificate[], chain: readonly Certificate[], now: number): boolean {
  return now <= (trustedUntil(chain, bundle) ?? Number.NEGATIVE_INFINITY);
}
