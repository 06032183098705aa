// Converts between the lifetime that --validity asks for and the dates in a certificate.

import { DAY, HOUR, MINUTE } from '../common/time.ts';

/** How far notBefore is set in the past, to allow for clock skew. kube-webhook-certgen uses the same value. */
export const BACKDATE = 5 * MINUTE;

/**
 * Returns how long a new certificate stays valid after it is issued. A policy such as "at most 90 days" counts from
 * notBefore, so the backdating counts towards the lifetime. That would leave too little of a lifetime of minutes.
 */
export function timeAfterIssue(lifetime: number): number {
  return lifetime >= DAY ? lifetime - BACKDATE : lifetime;
}

/**
 * Returns the lifetime of a certificate whose dates are `span` apart. kube-webhook-certgen and release 0.1.0 add the
 * backdating to every lifetime, which shows as five minutes more than a whole number of hours.
 */
export function lifetimeOf(span: number): number {
  if (span <= BACKDATE || span === DAY) return span;
  const hasAddedBackdate = span < DAY + BACKDATE || span % HOUR === BACKDATE;
  return hasAddedBackdate ? span - BACKDATE : span;
}
