// Decides whether the API server accepts a certificate when it calls an entry. `status` and `ensure` both use this check.

import type { TimeSource } from '../common/time.ts';
import { type Certificate, isReadableByGo } from '../pki/certificate.ts';
import { coversHost } from '../pki/hosts.ts';
import type { ChainErrorCode } from '../pki/path-checks.ts';
import { type Reason, whyUntrustedAllowingSkew } from '../pki/trust.ts';

/** A certificate can be rejected for both reasons at once. */
export interface Acceptance {
  /** Why the entry's CAs do not trust the chain. */
  untrusted: Reason<ChainErrorCode> | undefined;
  lacksHost: boolean;
}

/** `host` is the name that the entry calls, and `cas` are the certificates of its caBundle. */
export function checkAcceptance(
  host: string | undefined,
  cas: readonly Certificate[],
  chain: readonly Certificate[],
  time: TimeSource,
): Acceptance {
  const [leaf] = chain;
  return {
    untrusted: whyUntrustedAllowingSkew(chain, cas.filter(isReadableByGo), time),
    lacksHost: host !== undefined && !(leaf && coversHost(leaf.hosts, host)),
  };
}

/** Returns a clause that says why the entry rejects the chain, or undefined if the entry accepts it. */
export function whyRejected(...input: Parameters<typeof checkAcceptance>): string | undefined {
  const { untrusted, lacksHost } = checkAcceptance(...input);
  return lacksHost ? `the certificate does not cover ${input[0]}` : untrusted?.text;
}
