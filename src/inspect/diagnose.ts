// From what was read to a report: each link of the chain from the Secret to the server, and what mends it.

import type { TimeSource } from '../common/clock.ts';
import { Failure } from '../common/failure.ts';
import { formatTime } from '../common/time.ts';
import { quoted } from '../common/words.ts';
import type { Ref } from '../kube/objects.ts';
import { absenceOf, nameOf } from '../kube/objects.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { type Address, formatHostPort } from '../pki/hosts.ts';
import { issuersOf, trustedUntil, trusts } from '../pki/trust.ts';
import { earlierCas } from '../secret/bundle.ts';
import {
  futureStart,
  type Policy,
  type Reason,
  renewalTime,
  uncovered,
  whyDue,
  whyUnusable,
} from '../secret/checks.ts';
import type { Layout } from '../secret/layout.ts';
import { outdatedKeys, type Pair, type SecretState } from '../secret/state.ts';
import { type Entry, entriesOf, injectorClaim } from '../targets/entries.ts';
import type { Target } from '../targets/selection.ts';
import type { Finding, FindingCode, Remedy } from './findings.ts';
import { claimed, IDLE, notStarted } from './findings.ts';
import type { Reading } from './read-targets.ts';
import type { CertificateReport, ProbeReport, Report, SecretReport, TargetReport, Verdict } from './report.ts';

export interface Expectations {
  ref: Ref & { namespace: string };
  asked: Layout;
  policy: Policy;
  probe: Address | undefined;
}

export interface Evidence {
  offline: boolean;
  state: SecretState | Failure | undefined;
  reading: Reading;
  served: Certificate[] | Failure | undefined;
}

interface Case {
  state: SecretState | undefined;
  unusable: Reason | undefined;
  options: Expectations;
  now: number;
  error(code: FindingCode, problem: string, remedy?: Remedy): void;
  warning(code: FindingCode, problem: string, remedy?: Remedy): void;
}

export function diagnose(
  { state: read, reading, served, offline }: Evidence,
  options: Expectations,
  time: TimeSource,
): Report {
  const now = time.now();
  const findings: Finding[] = [];
  const state = read instanceof Failure ? undefined : read;
  const it: Case = {
    state,
    unusable: state && whyUnusable(state.live, state.bundle, time),
    options,
    now,
    error: (code, problem, remedy) => findings.push({ code, severity: 'error', problem, remedy }),
    warning: (code, problem, remedy) => findings.push({ code, severity: 'warning', problem, remedy }),
  };

  const secret = judgeSecret(it, read);
  const targets = reading.targets.map((target) => judgeTarget(it, target));
  for (const { ref, failure } of reading.unread) {
    if (failure)
      it.error(
        'unreadable',
        `${ref.name ? nameOf(ref) : 'The list of CRDs'} cannot be read. ${failure.message}`,
        'look-again',
      );
    else
      findings.push({
        code: 'target-missing',
        severity: 'error',
        problem: absenceOf(ref, offline),
        remedy: 'find-target',
        ref,
      });
    if (ref.name)
      targets.push({ kind: ref.kind, name: ref.name, state: failure ? 'unreadable' : 'missing', entries: [] });
  }
  const probe = options.probe && served && judgeServer(it, options.probe, served, reading.targets);
  return { healthy: findings.every(({ severity }) => severity !== 'error'), secret, targets, probe, findings };
}

function judgeSecret({ unusable, options, now, error, warning }: Case, state: Evidence['state']): SecretReport {
  const { ref, policy, asked } = options;
  const where = { namespace: ref.namespace, name: ref.name };
  if (state instanceof Failure) {
    error('unreadable', `${nameOf(ref)} cannot be read. ${state.message}`, 'look-again');
    return { ...where, state: 'unreadable' };
  }
  if (!state) {
    error('secret-missing', `${nameOf(ref)} does not exist.`, 'renew');
    return { ...where, state: 'missing' };
  }

  const { name, live, staged, bundle } = state;
  const due = whyDue(live, bundle, policy, now);
  const missing = outdatedKeys(state, asked);
  if (unusable) error(unusable.code, `${name} is not usable, because ${unusable.text}.`, 'renew');
  else if (due) error(due.code, `${name} is due for renewal, because ${due.text}.`, 'renew');
  if (!unusable && missing.length > 0)
    error('key-missing', `${name} lacks ${quoted(missing)}, which the flags ask for.`, 'renew');
  if (staged) error('renewal-staged', `${name} has a staged certificate that is not live yet.`, 'renew');
  const start = futureStart(live, now);
  if (start && unusable?.code !== 'not-yet-valid') warning('clock-skew', notStarted(start), 'look-again');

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
  if (entries.length === 0) it.warning('target-idle', `${nameOf(ref)} ${IDLE[ref.kind]}, so it needs no bundle.`);
  const claim = injectorClaim(object);
  if (claim) it.warning('target-claimed', claimed(ref, claim), 'unclaim');
  return { kind: ref.kind, name: ref.name, state: 'found', entries };
}

function judgeEntry(
  { state, unusable, now, error }: Case,
  place: string,
  { host, bundle, skipsVerification }: Entry,
): Verdict {
  const publish = state && !unusable ? 'patch' : 'renew';
  const faults: Verdict[] = [];
  const fault = (verdict: Verdict, code: FindingCode, problem: string, remedy: Remedy): void => {
    faults.push(verdict);
    error(code, `${place} ${problem}`, remedy);
  };
  const judged = state?.live.chain.length ? state : undefined;

  if (skipsVerification)
    fault('unverified', 'verification-skipped', `has insecureSkipTLSVerify, so any server is believed.`, publish);
  else if (!bundle) fault('no-bundle', 'bundle-missing', `has no caBundle, so it trusts only public CAs.`, publish);
  else if (judged && !trusts(parseCertificates(bundle), judged.live.chain, now)) {
    fault('untrusted', 'bundle-untrusted', `has a caBundle that does not trust the live certificate.`, publish);
  }
  if (judged && host && uncovered(judged.live, [host]).length > 0) {
    fault('host-not-covered', 'host-not-covered', `calls ${host}, which the certificate does not cover.`, 'renew');
  }
  return faults[0] ?? (judged ? 'trusted' : 'unknown');
}

function judgeServer(
  { state, now, error }: Case,
  at: Address,
  served: Certificate[] | Failure,
  targets: Target[],
): ProbeReport {
  const address = formatHostPort(at);
  if (served instanceof Failure) {
    error('unreadable', served.message, 'probe-again');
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
      `The server at ${address} has not reloaded: it serves an earlier certificate. ${effect}`,
      'restart',
    );
    return { address, serves: 'earlier', fingerprint };
  }
  const cause = 'It mounts another Secret, or has not reloaded since this one was made anew.';
  error(
    'server-unknown-certificate',
    `The server at ${address} serves a certificate that the Secret does not know. ${cause} ${effect}`,
    'restart',
  );
  return { address, serves: 'unknown', fingerprint };
}
