// The points in a certificate's renewal window at which a run changes its behaviour.

import type { Certificate } from '../pki/certificate.ts';
import { trustedUntil } from '../pki/trust.ts';
import type { SecretState } from './state.ts';

/** When a certificate stops being trusted, and how long it was valid for. Both are in milliseconds. */
export interface Validity {
  notAfter: number;
  lifetime: number;
}

/** Returns the validity of a chain's leaf certificate, which ends early if a CA that the leaf needs expires first. */
export function validityOf(leaf: Certificate, chain: readonly Certificate[], cas: readonly Certificate[]): Validity {
  return { notAfter: trustedUntil(chain, cas) ?? leaf.notAfter, lifetime: leaf.lifetime };
}

/** Returns the validity of the live certificate, or undefined if that cannot be parsed. */
export function liveValidity({ live: { chain }, bundle }: SecretState): Validity | undefined {
  return chain[0] && validityOf(chain[0], chain, bundle.cas);
}

function defaultRenewalWindow(lifetime: number): number {
  return lifetime / 3;
}

/** Returns the start of the renewal window. */
export function renewalTime({ notAfter, lifetime }: Validity, renewBefore: number | undefined): number {
  return notAfter - (renewBefore ?? defaultRenewalWindow(lifetime));
}

/**
 * Returns the length of the window that the deadlines divide. A --renew-before that is longer than the lifetime was
 * meant for the next certificate, as when a 90-day certificate is replaced with a 100-year one, so it does not count.
 */
export function renewalWindow({ lifetime }: Validity, renewBefore: number | undefined): number {
  return renewBefore !== undefined && renewBefore < lifetime ? renewBefore : defaultRenewalWindow(lifetime);
}

/** Returns the time by which every server must have stopped presenting a certificate that was replaced. */
export function reloadDeadline(validity: Validity, renewBefore: number | undefined): number {
  return validity.notAfter - renewalWindow(validity, renewBefore) / 2;
}

/** Returns the time from which a renewal stops waiting for others, because the expiry would break every webhook. */
export function waitDeadline(validity: Validity, renewBefore: number | undefined): number {
  return validity.notAfter - renewalWindow(validity, renewBefore) / 4;
}
