// From what was read to a report: each link of the chain from the Secret to the server, and what mends it.
import type { StatusOptions } from '../commands/status.ts';
import { claimWarning, quoted } from '../commands/voice.ts';
import { Failure } from '../common/failure.ts';
import { formatTime } from '../common/time.ts';
import type { Reading, Target } from '../inspect/read-targets.ts';
import { nameOf } from '../kube/objects.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { type Address, formatHostPort } from '../pki/hosts.ts';
import { issuersOf, trustedUntil, trusts } from '../pki/trust.ts';
import { earlierCas } from '../secret/bundle.ts';
import { clockSkew, type Policy, type Reason, renewalTime, uncovered, whyDue, whyUnusable } from '../secret/checks.ts';
import { outdatedKeys, type Pair, type SecretState } from '../secret/state.ts';
import { type Entry, entriesOf, whyIdle } from '../targets/entries.ts';
import { type Remedies, remediesFor } from './remedies.ts';
import type {
  CertificateReport,
  Finding,
  FindingCode,
  ProbeReport,
  Report,
  SecretReport,
  TargetReport,
  Verdict,
} from './report.ts';

export interface Evidence {
  state: SecretState | Failure | undefined;
  reading: Reading;
  served: Certificate[] | Failure | undefined;
}

interface Case {
  state: SecretState | undefined;
  unusable: Reason | undefined;
  options: StatusOptions;
  now: number;
  mend: Remedies;
  error(code: FindingCode, message: string): void;
  warning(code: FindingCode, message: string): void;
}

export function diagnose({ state: read, reading, served }: Evidence, options: StatusOptions, now: number): Report {
  const findings: Finding[] = [];
  const state = read instanceof Failure ? undefined : read;
  const it: Case = {
    state,
    unusable: state && whyUnusable(state.live, state.bundle, now),
    options,
    now,
    mend: remediesFor(options, state),
    error: (code, message) => findings.push({ code, severity: 'error', message }),
    warning: (code, message) => findings.push({ code, severity: 'warning', message }),
  };

  const secret = judgeSecret(it, read);
  const targets = reading.targets.map((target) => judgeTarget(it, target));
  for (const { ref, failure } of reading.failures) {
    const missing = failure.code === 'missing';
    if (missing) it.error('target-missing', `${failure.message} ${it.mend.patch}`);
    else
      it.error(
        'unreadable',
        `${ref ? nameOf(ref) : 'The list of CRDs'} cannot be read. ${failure.message} ${it.mend.status}`,
      );
    if (ref) targets.push({ kind: ref.kind, name: ref.name, state: missing ? 'missing' : 'unreadable', entries: [] });
  }
  const probe = options.probe && served && judgeServer(it, options.probe, served, reading.targets);
  return { healthy: findings.every(({ severity }) => severity !== 'error'), secret, targets, probe, findings };
}

function judgeSecret({ unusable, options, now, mend, error, warning }: Case, state: Evidence['state']): SecretReport {
  const { ref, policy, asked } = options;
  const where = { namespace: ref.namespace, name: ref.name };
  if (state instanceof Failure) {
    error('unreadable', `${nameOf(ref)} cannot be read. ${state.message} ${mend.status}`);
    return { ...where, state: 'unreadable' };
  }
  if (!state) {
    error('secret-missing', `${nameOf(ref)} does not exist. ${mend.renew}`);
    return { ...where, state: 'missing' };
  }

  const { name, live, staged, bundle } = state;
  const due = whyDue(live, bundle, policy, now);
  const missing = outdatedKeys(state, asked);
  if (unusable) error(unusable.code, `${name} is not usable, because ${unusable.text}. ${mend.renew}`);
  else if (due) error(due.code, `${name} is due for renewal, because ${due.text}. ${mend.renew}`);
  if (!unusable && missing.length > 0)
    error('key-missing', `${name} lacks ${quoted(missing)}, which the flags ask for. ${mend.renew}`);
  if (staged) error('renewal-staged', `${name} has a staged certificate that is not live yet. ${mend.renew}`);
  const skew = clockSkew(live, now);
  if (skew) warning('clock-skew', `${skew} ${mend.status}`);

  const earlier = new Set(earlierCas(state));
  const current = new Set(issuersOf(live.chain, bundle.cas));
  return {
    ...where,
    state: unusable ? 'unusable' : 'usable',
    origin: state.origin,
    keys: state.layout,
    ...summarise(state, live, policy),
    staged: staged && summarise(state, staged, policy),
    cas: bundle.cas.map((ca) => ({
      fingerprint: ca.fingerprint,
      expires: formatTime(ca.notAfter),
      role: current.has(ca) ? 'live' : earlier.has(ca) ? 'earlier' : 'staged',
    })),
  };
}

function summarise({ bundle }: SecretState, { chain }: Pair, policy: Policy): CertificateReport | undefined {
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

function judgeTarget(it: Case, { ref, object }: Target): TargetReport {
  const entries = entriesOf(object).map((entry) => ({
    name: entry.name,
    host: entry.host,
    verdict: judgeEntry(it, `${nameOf(ref)} (${entry.name})`, entry),
  }));
  if (entries.length === 0) it.warning('target-idle', `${nameOf(ref)} ${whyIdle(object)}, so it needs no bundle.`);
  const claim = claimWarning(object);
  if (claim) it.warning('target-claimed', `${claim} If that is not meant, remove it with "kubectl annotate".`);
  return { kind: ref.kind, name: ref.name, state: 'found', entries };
}

function judgeEntry(
  { state, unusable, now, mend, error }: Case,
  place: string,
  { host, bundle, skipsVerification }: Entry,
): Verdict {
  const publish = state && !unusable ? mend.patch : mend.renew;
  const faults: Verdict[] = [];
  const fault = (verdict: Verdict, code: FindingCode, message: string): void => {
    faults.push(verdict);
    error(code, `${place} ${message}`);
  };
  const judged = state?.live.chain.length ? state : undefined;

  if (skipsVerification)
    fault('unverified', 'verification-skipped', `has insecureSkipTLSVerify, so any server is believed. ${publish}`);
  else if (!bundle) fault('no-bundle', 'bundle-missing', `has no caBundle, so it trusts only public CAs. ${publish}`);
  else if (judged && !trusts(parseCertificates(bundle), judged.live.chain, now)) {
    fault('untrusted', 'bundle-untrusted', `has a caBundle that does not trust the live certificate. ${publish}`);
  }
  if (judged && host && uncovered(judged.live, [host]).length > 0) {
    fault('host-not-covered', 'host-not-covered', `calls ${host}, which the certificate does not cover. ${mend.renew}`);
  }
  return faults[0] ?? (judged ? 'trusted' : 'unknown');
}

function judgeServer(
  { state, now, mend, error }: Case,
  at: Address,
  served: Certificate[] | Failure,
  targets: Target[],
): ProbeReport {
  const address = formatHostPort(at);
  if (served instanceof Failure) {
    error('unreadable', `${served.message} ${mend.status} --probe=HOST:PORT`);
    return { address, serves: 'unreachable' };
  }
  const fingerprint = served[0]?.fingerprint;
  if (fingerprint && fingerprint === state?.live.chain[0]?.fingerprint) return { address, serves: 'live', fingerprint };

  const bundles = new Set(targets.flatMap(({ object }) => entriesOf(object).map(({ bundle }) => bundle)));
  if (bundles.size === 0) bundles.add(state?.bundle.pem ?? '');
  const works = [...bundles].every((bundle) => trusts(parseCertificates(bundle), served, now));
  const effect = works ? 'Calls work for now, until it expires or its CA is dropped.' : 'Calls to it fail.';
  if (state && issuersOf(served, state.bundle.cas).length > 0) {
    error(
      'server-not-reloaded',
      `The server at ${address} has not reloaded: it serves an earlier certificate. ${effect} ${mend.restart}`,
    );
    return { address, serves: 'earlier', fingerprint };
  }
  const cause = 'It mounts another Secret, or has not reloaded since this one was made anew.';
  error(
    'server-unknown-certificate',
    `The server at ${address} serves a certificate that the Secret does not know. ${cause} ${effect} ${mend.restart}`,
  );
  return { address, serves: 'unknown', fingerprint };
}
