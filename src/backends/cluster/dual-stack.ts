import { getDefaultAutoSelectFamilyAttemptTimeout, setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { SECOND } from '../../common/time.ts';

/** Enough for a lost first packet, which TCP sends again after a second. */
const LONGEST_ATTEMPT = 2 * SECOND;

/**
 * Go races the addresses of a host. Node drops each but the last after as little as 250 ms, and so never reaches a
 * distant host whose last address has no route. This is Node's default, so it also holds for proxies and issuers.
 */
export function waitForSlowAddresses(patience: number): void {
  // A third, so that a dead address leaves the request time for the next.
  const attempt = Math.min(Math.round(patience / 3), LONGEST_ATTEMPT);
  setDefaultAutoSelectFamilyAttemptTimeout(Math.max(attempt, getDefaultAutoSelectFamilyAttemptTimeout()));
}
