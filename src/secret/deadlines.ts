// The points in a certificate's renewal window at which a run changes its behaviour.

import { DAY, HOUR } from '../common/time.ts';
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

/**
 * Returns the time from which it is a problem that a certificate is still in use. Another tool may renew its certificates
 * as late as a day before they expire, so the alarm comes much later if the renewal window is not known.
 */
export function alarmTime(validity: Validity, renewBefore: number | undefined, isWindowKnown: boolean): number {
  const { notAfter, lifetime } = validity;
  return notAfter - (isWindowKnown ? renewalWindow(validity, renewBefore) / 2 : Math.min(12 * HOUR, lifetime / 10));
}

/**
 * Returns the time from which a renewal stops waiting for others, because the expiry would break every webhook. A wait
 * that began late, at `waitingSince`, still lasts for half of the time that was left, so that someone can act on it.
 */
export function waitDeadline(
  validity: Validity,
  renewBefore: number | undefined,
  waitingSince = Number.NEGATIVE_INFINITY,
): number {
  const { notAfter } = validity;
  return Math.max(notAfter - renewalWindow(validity, renewBefore) / 4, (waitingSince + notAfter) / 2);
}

export interface CaExpiryTimes {
  warnAt: number;
  failAt: number;
  /** True if the live certificate ends together with the CA, so that no renewal can help. */
  endsCertificate: boolean;
}

/** Returns when to report the end of the user's CA. The usual alarm of a long-lived certificate would come years too early. */
export function caExpiryTimes(state: SecretState, renewBefore: number | undefined): CaExpiryTimes | undefined {
  const validity = state.signer && liveValidity(state);
  if (state.signer?.notAfter === undefined || !validity) return undefined;
  const { notAfter, lifetime: requested = validity.lifetime } = state.signer;
  const endsCertificate = validity.notAfter >= notAfter;
  // A CA that is itself short-lived must not count as expiring from its first day.
  const endingCas = [...state.live.chain.slice(1), ...state.bundle.cas].filter((ca) => ca.notAfter === notAfter);
  const caLifetime = Math.min(...endingCas.map((ca) => ca.lifetime));
  const notice = endsCertificate ? 90 * DAY : Math.min(90 * DAY, defaultRenewalWindow(caLifetime));
  // The CA's end cuts the last certificate short, so the window is that of the requested lifetime.
  const alarmAt = alarmTime({ notAfter, lifetime: Math.min(requested, caLifetime) }, renewBefore, true);
  return { warnAt: notAfter - notice, failAt: Math.max(notAfter - 30 * DAY, alarmAt), endsCertificate };
}

export interface CertificateTimes {
  expires: number;
  /** The start of the renewal window. */
  renewAt: number;
}

export function certificateTimes(state: SecretState, renewBefore: number | undefined): CertificateTimes | undefined {
  const validity = liveValidity(state);
  return validity && { expires: validity.notAfter, renewAt: validity.notAfter - renewalWindow(validity, renewBefore) };
}
