// What `status` says of the one Secret that it was told.

import { quoted } from '../common/text.ts';
import type { TimeSource } from '../common/time.ts';
import { formatDuration, formatTime } from '../common/time.ts';
import { refOf } from '../kube/objects.ts';
import { unexpired } from '../pki/bundle.ts';
import type { Reason } from '../pki/trust.ts';
import { issuersOf, trustedUntil } from '../pki/trust.ts';
import { earlierCas } from '../secret/bundle.ts';
import type { ReasonCode } from '../secret/checks.ts';
import { clockSkew, type Policy, renewalTime, whyDue, whyUnusable } from '../secret/checks.ts';
import type { Layout } from '../secret/layout.ts';
import { type Bundle, isOurs, outdatedKeys, type Pair, type SecretState } from '../secret/state.ts';
import { error, type Finding, warning } from './findings.ts';
import type { CertificateReport, SecretReport } from './report.ts';

/** Another tool's Secret may hold only a CA, for `patch`. */
export function holdsOnlyCa(state: SecretState): boolean {
  return !isOurs(state) && state.bundle.cas.length > 0 && !state.live.cert.trim() && !state.live.key.trim();
}

/** Or it may hold no CA, as when a public one signed. The entries then say whether the chain is trusted. */
function anchorsOf(state: SecretState): Bundle {
  const { bundle, live } = state;
  return isOurs(state) || bundle.pem.trim() ? bundle : { ...bundle, cas: live.chain.slice(0, 1) };
}

export function whyBroken(state: SecretState, time: TimeSource): Reason<ReasonCode> | undefined {
  if (!holdsOnlyCa(state)) return whyUnusable(state.live, anchorsOf(state), time);
  return unexpired(state.bundle.cas, time.now()).length > 0
    ? undefined
    : { code: 'expired', text: 'its CA has expired' };
}

export function secretFindings(state: SecretState, policy: Policy, asked: Layout, time: TimeSource): Finding[] {
  const { name, live, staged } = state;
  const broken = whyBroken(state, time);
  const skew = clockSkew(live, time);
  const missing = outdatedKeys(state, asked);
  const findings = [
    broken
      ? error(broken.code, `${name} is not usable, because ${broken.text}.`, 'renew')
      : whyRenew(state, policy, time.now()),
    !broken &&
      missing.length > 0 &&
      error('key-missing', `${name} lacks ${quoted(missing)}, which the flags ask for.`, 'renew'),
    staged && error('renewal-staged', `${name} has a staged certificate that is not live yet.`, 'renew'),
    skew && warning('clock-skew', skew, 'look-again'),
  ];
  return findings.flatMap((finding) => (finding ? { ...finding, ref: refOf(state.secret) } : []));
}

function whyRenew(state: SecretState, policy: Policy, now: number): Finding | undefined {
  const [leaf] = state.live.chain;
  if (!leaf) return undefined;
  const { renewBefore = 0 } = policy;
  if (renewBefore >= leaf.lifetime) {
    const problem = `${state.name} is always due: its lifetime (${formatDuration(leaf.lifetime)}) is no longer than the renewal window (${formatDuration(renewBefore)}).`;
    return error('renew-before-too-long', problem, 'shorten-window');
  }
  const due = whyDue(state.live, anchorsOf(state), policy, now);
  return due && error(due.code, `${state.name} is due for renewal, because ${due.text}.`, 'renew');
}

export function describeSecret(state: SecretState, policy: Policy): Omit<SecretReport, 'namespace' | 'name' | 'state'> {
  const { live, staged, bundle } = state;
  const earlier = new Set(earlierCas(state));
  const current = new Set(holdsOnlyCa(state) ? bundle.cas : issuersOf(live.chain, bundle.cas));
  return {
    origin: state.origin,
    keys: state.layout,
    ...describePair(state, live, policy),
    staged: staged && describePair(state, staged, policy),
    cas: bundle.cas.map((ca) => ({
      fingerprint: ca.fingerprint,
      expires: formatTime(ca.notAfter),
      role: current.has(ca) ? 'live' : earlier.has(ca) ? 'earlier' : 'staged',
    })),
  };
}

function describePair({ bundle }: SecretState, { chain }: Pair, policy: Policy): CertificateReport | undefined {
  const [leaf] = chain;
  if (!leaf) return undefined;
  const expires = trustedUntil(chain, bundle.cas) ?? leaf.notAfter;
  return {
    hosts: [...leaf.hosts],
    keyType: leaf.keyType,
    fingerprint: leaf.fingerprint,
    notBefore: formatTime(leaf.notBefore),
    expires: formatTime(expires),
    renewAt: formatTime(Math.max(leaf.notBefore, renewalTime(leaf, expires, policy))),
  };
}
