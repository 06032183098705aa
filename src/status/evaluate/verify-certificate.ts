// Decides whether the API server would accept a certificate for an entry, and for how long.

import { joinList } from '../../common/text.ts';
import { DAY, formatTime, type TimeSource } from '../../common/time.ts';
import { type Certificate, isReadableByGo } from '../../pki/certificate.ts';
import { validityOf } from '../../secret/deadlines.ts';
import { type Acceptance, checkAcceptance } from '../../targets/acceptance.ts';
import type { Entry } from '../../targets/entries.ts';
import { capitalize, error, type Finding, warning } from '../findings.ts';

export type Verdict =
  | 'trusted'
  | 'no-bundle'
  /** The caBundle does not trust the certificate. */
  | 'untrusted'
  /** The entry has insecureSkipTLSVerify. */
  | 'unverified'
  | 'host-not-covered'
  | 'expires-soon'
  /** The Service, or the port that is called, does not exist. */
  | 'service-missing'
  /** No certificate was found to check against the caBundle. */
  | 'unknown';

export const CALLS_SUCCEED: Verdict[] = ['trusted', 'expires-soon', 'unverified', 'unknown'];

/** The certificate that a server presents, or is expected to present. */
export interface ServingCertificate {
  chain: readonly Certificate[];
  /** How messages refer to it, such as "the certificate in Secret app/tls". */
  name: string;
}

/** How long before its expiry a certificate gets a finding of each severity. */
export type ExpiryWindows = Record<Finding['severity'], number>;

/** Some healthy operators renew a certificate only days before it expires, however long its lifetime is. */
export function defaultExpiryWindows({ lifetime }: Certificate): ExpiryWindows {
  return { warning: Math.min(14 * DAY, lifetime / 10), error: Math.min(5 * DAY, lifetime / 10) };
}

export interface VerifyOptions {
  time: TimeSource;
  /** Without this function, only a certificate that has expired is reported. */
  expiryWindows: ((certificate: Certificate) => ExpiryWindows) | undefined;
  /** True if the entry need not have a caBundle, so that it may skip verification or rely on public CAs. */
  lenient: boolean;
}

export interface Verification {
  verdict: Verdict;
  findings: Finding[];
  /** The time at which the certificate stops being trusted or, with no certificate, the bundle's last CA expires. */
  expires: number | undefined;
}

interface CheckInput extends VerifyOptions {
  entry: Entry;
  /** All certificates of the entry's caBundle. */
  bundle: Certificate[];
  /** The certificates of the caBundle that Go can parse. */
  cas: Certificate[];
  serving: ServingCertificate | undefined;
  expires: number | undefined;
  now: number;
}

interface FailedCheck {
  verdict: Verdict;
  finding: Finding;
}

/** `bundle` is the entry's parsed caBundle. If `serving` is undefined, only the bundle is checked. */
export function verifyCertificate(
  entry: Entry,
  bundle: Certificate[],
  serving: ServingCertificate | undefined,
  options: VerifyOptions,
): Verification {
  const cas = bundle.filter(isReadableByGo);
  const expires = expiryOf(serving?.chain ?? [], cas);
  const input: CheckInput = { ...options, entry, bundle, cas, serving, expires, now: options.time.now() };

  // The API server's system roots are not known here, so the leaf acts as its own root and only its dates are checked.
  const roots = usesSystemRoots(input) ? (serving?.chain.slice(0, 1) ?? []) : cas;
  const acceptance = serving && checkAcceptance(entry.host, roots, serving.chain, options.time);
  const failed = [checkBundle(input) ?? checkChain(input, acceptance), checkHost(input, acceptance)].flatMap(
    (result) => result ?? [],
  );
  const expiring = failed.length === 0 ? (checkExpiry(input, 'error') ?? checkExpiry(input, 'warning')) : undefined;
  if (expiring) failed.push(expiring);

  const passingVerdict = serving && !usesSystemRoots(input) ? 'trusted' : 'unknown';
  return {
    verdict: failed[0]?.verdict ?? passingVerdict,
    findings: failed.map(({ finding }) => finding),
    expires: entry.skipsVerification ? undefined : expires,
  };
}

function expiryOf(chain: readonly Certificate[], cas: Certificate[]): number | undefined {
  const [leaf] = chain;
  if (!leaf) return lastToExpire(cas)?.notAfter;
  return validityOf(leaf, chain, cas).notAfter;
}

function usesSystemRoots({ entry, lenient }: CheckInput): boolean {
  return lenient && !entry.service && !entry.bundle;
}

/** Returns the first reason why the entry can verify no certificate at all. */
function checkBundle(input: CheckInput): FailedCheck | undefined {
  const { entry, bundle, cas, serving, expires, now, lenient } = input;
  if (entry.skipsVerification) {
    const problem = "insecureSkipTLSVerify is set, so the API server does not verify the server's certificate.";
    const finding = lenient
      ? warning('verification-skipped', problem)
      : error('verification-skipped', problem, 'patch');
    return { verdict: 'unverified', finding };
  }
  if (!entry.bundle && !usesSystemRoots(input)) {
    const problem =
      'There is no caBundle. The API server then trusts only public CAs, so calls to a server with a private CA fail.';
    return { verdict: 'no-bundle', finding: error('bundle-missing', problem, 'patch') };
  }
  if (entry.bundle && cas.length === 0) {
    const detail = bundle[0] ? ` Its first certificate ${bundle[0].parseError}.` : '';
    const problem = `The caBundle contains no valid CA certificate.${detail}`;
    return { verdict: 'untrusted', finding: error('bundle-untrusted', problem, 'patch') };
  }
  if (!serving && expires !== undefined && now > expires) {
    const problem = `Every CA in the caBundle has expired. The last one expired at ${formatTime(expires)}.`;
    return { verdict: 'untrusted', finding: error('expired', problem, 'renew') };
  }
  return undefined;
}

function checkChain({ serving }: CheckInput, acceptance: Acceptance | undefined): FailedCheck | undefined {
  const reason = acceptance?.untrusted;
  if (!serving || !reason) return undefined;

  const problem = `The API server does not trust ${serving.name}. ${capitalize(reason.text)}.`;
  if (reason.code === 'unknown-authority')
    return { verdict: 'untrusted', finding: error('bundle-untrusted', problem, 'patch') };
  const code = reason.code === 'invalid-chain' ? 'bundle-untrusted' : reason.code;
  return { verdict: 'untrusted', finding: error(code, problem, 'renew') };
}

function checkHost(
  { entry: { host, skipsVerification }, serving, lenient }: CheckInput,
  acceptance: Acceptance | undefined,
): FailedCheck | undefined {
  const leaf = serving?.chain[0];
  if (!leaf || !acceptance?.lacksHost || (lenient && skipsVerification)) return undefined;
  const problem =
    leaf.hosts.size === 0
      ? `${capitalize(serving.name)} has no subject alternative names. It needs ${host}, because the API server ignores the common name.`
      : `${capitalize(serving.name)} is not valid for ${host}. It is valid only for ${joinList([...leaf.hosts])}.`;
  return { verdict: 'host-not-covered', finding: error('host-not-covered', problem, 'renew') };
}

function checkExpiry(
  { serving, cas, expires, expiryWindows, now }: CheckInput,
  severity: Finding['severity'],
): FailedCheck | undefined {
  if (!expiryWindows) return undefined;
  const chain = serving?.chain ?? [];
  const expiring = expiringCertificates(chain, cas, expires).find(
    (certificate) => certificate.notAfter - now <= expiryWindows(certificate)[severity],
  );
  if (!expiring) return undefined;
  const name = serving && expiring === chain[0] ? serving.name : 'a CA certificate that the API server relies on';
  const problem = `${capitalize(name)} expires at ${formatTime(expiring.notAfter)}. Calls will fail after that.`;
  return { verdict: 'expires-soon', finding: { ...error('expires-soon', problem, 'force-renew'), severity } };
}

/**
 * Returns the certificate that expires at `expires`, and the bundle's last CA if that expires later. A leaf that is renewed
 * every day must not hide a CA that nobody renews.
 */
export function expiringCertificates(
  served: readonly Certificate[],
  cas: Certificate[],
  expires: number | undefined,
): Certificate[] {
  const first = [...served, ...cas].find(({ notAfter }) => notAfter === expires);
  const last = lastToExpire(cas);
  if (!first) return [];
  return last && last.notAfter > first.notAfter ? [first, last] : [first];
}

function lastToExpire(cas: readonly Certificate[]): Certificate | undefined {
  return cas.toSorted((a, b) => a.notAfter - b.notAfter).at(-1);
}
