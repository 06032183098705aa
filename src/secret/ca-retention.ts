// Decides which CAs stay in a Secret's bundle. The bundle is ordered newest first. Dates cannot give that order,
// because clocks differ and certificate times are only precise to a second.

import { excludeCertificates, formatCertificates, unexpired } from '../pki/bundle.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { issuersOf } from '../pki/trust.ts';
import type { SecretState } from './state.ts';

const MAX_CAS = 8;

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

/** Returns the CAs of the bundle that neither the live nor the staged certificate needs. */
export function previousCas(state: SecretState): Certificate[] {
  return excludeCertificates(state.bundle.cas, [...liveCas(state), ...stagedCas(state)]);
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
  const needed = [...parseCertificates(newCa), ...unexpired(liveCas(state), now)];
  const stagedInUse = excludeCertificates(stagedCas(state), excludeCertificates(stagedCas(state), casInUse));
  const previous = unexpired([...stagedInUse, ...previousCas(state)], now);
  const unused = excludeCertificates(previous, casInUse);
  const freeSlots = Math.max(0, MAX_CAS - needed.length - (previous.length - unused.length));
  return formatCertificates([...needed, ...excludeCertificates(previous, unused.slice(freeSlots))]);
}
