// Decides which CAs stay in a Secret's bundle. The bundle is ordered newest first. Dates cannot give that order,
// because clocks differ and certificate times are only precise to a second.

import {
  commonCertificates,
  excludeCertificates,
  formatCertificates,
  shortFingerprint,
  unexpired,
  uniqueCertificates,
} from '../pki/bundle.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { isGeneratedCa } from '../pki/issue.ts';
import { issuersOf } from '../pki/trust.ts';
import { replacedUnderCas } from './live-annotation.ts';
import { UPSTREAM_CA_SUBJECT } from './locate-keys.ts';
import type { SecretState } from './state.ts';

const MAX_CAS = 8;

/** Returns true for a CA from webhook-certgen or kube-webhook-certgen, which has signed only one certificate. */
export function isSingleUse(ca: Certificate): boolean {
  return isGeneratedCa(ca) || ca.x509.subject === UPSTREAM_CA_SUBJECT;
}

export function liveCas({ live, bundle }: SecretState): Certificate[] {
  return issuersOf(live.chain, bundle.cas);
}

export function stagedCas(state: SecretState): Certificate[] {
  const { staged, bundle } = state;
  if (!staged) return [];
  const live = liveCas(state);
  if (staged.chain.length > 0) return excludeCertificates(issuersOf(staged.chain, bundle.cas), live);
  // If the staged certificate is unreadable, its CA is identified by position: it is first, just before the live CA.
  const liveCaIsSecond = live.length > 0 && bundle.cas[1] === live[0];
  return liveCaIsSecond ? excludeCertificates(bundle.cas.slice(0, 1), live) : [];
}

/** Returns the CAs of the bundle that the Secret of the user's CA lists, whether or not they have signed anything. */
export function signerCas({ signer, bundle }: SecretState): Certificate[] {
  return signer ? bundle.cas.filter((ca) => signer.cas.includes(shortFingerprint(ca))) : [];
}

/** Returns the CAs of the bundle that are there only for the sake of earlier certificates. */
export function previousCas(state: SecretState): Certificate[] {
  return excludeCertificates(state.bundle.cas, [...liveCas(state), ...stagedCas(state), ...signerCas(state)]);
}

/**
 * Returns the user's CAs that are in the bundle but no longer in `trustedCas`, and that have signed no valid certificate as far
 * as the Secret records. A Secret that was recreated or restored does not know every certificate that a server may have.
 */
export function withdrawnCas(state: SecretState, trustedCas: readonly Certificate[], now: number): Certificate[] {
  const replacedUnder = replacedUnderCas(state.secret);
  const formerIds = [...(state.signer?.cas ?? []), ...Object.keys(replacedUnder)];
  const unused = excludeCertificates(state.bundle.cas, [...trustedCas, ...liveCas(state), ...stagedCas(state)]);
  return unused.filter((ca) => {
    const id = shortFingerprint(ca);
    return formerIds.includes(id) && (replacedUnder[id] ?? 0) < now;
  });
}

/** Returns true if a new certificate would push a previous CA out of the bundle. */
export function isBundleFull(state: SecretState, now: number): boolean {
  return unexpired([...liveCas(state), ...previousCas(state)], now).length >= MAX_CAS;
}

/**
 * Returns a new PEM bundle that has `newCa`, if given, then the live CAs, then as many previous CAs as the limit
 * allows. The CAs in `casInUse` stay first, and then the newest. Expired CAs are removed, and so is the CA of the staged
 * certificate unless it is in use, which happens after a backup from the middle of a renewal is restored.
 */
export function rebuildBundle(
  state: SecretState,
  now: number,
  newCa = '',
  casInUse: readonly Certificate[] = [],
): string {
  const needed = uniqueCertificates([
    ...parseCertificates(newCa),
    ...unexpired([...liveCas(state), ...signerCas(state)], now),
  ]);
  const stagedInUse = commonCertificates(stagedCas(state), casInUse);
  const previous = excludeCertificates(unexpired([...stagedInUse, ...previousCas(state)], now), needed);
  const unused = excludeCertificates(previous, casInUse);
  const freeSlots = Math.max(0, MAX_CAS - needed.length - (previous.length - unused.length));
  return formatCertificates([...needed, ...excludeCertificates(previous, unused.slice(freeSlots))]);
}
