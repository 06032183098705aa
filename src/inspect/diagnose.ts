// For one Secret: each link of the chain from it to the server, and what mends it.

import { Failure } from '../common/failure.ts';
import { counted } from '../common/text.ts';
import type { TimeSource } from '../common/time.ts';
import { TARGETS } from '../kube/kinds.ts';
import { absenceOf, nameOf, type Ref } from '../kube/objects.ts';
import { bundleParser, unexpired, without } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { type Address, formatHostPort } from '../pki/hosts.ts';
import { issuersOf, trusts } from '../pki/trust.ts';
import type { Policy } from '../secret/checks.ts';
import type { Layout } from '../secret/layout.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import { type Entry, makesCalls } from '../targets/entries.ts';
import { claimed, injectorClaim } from '../targets/injection.ts';
import type { Reading } from '../targets/read.ts';
import { uncalled } from '../targets/read.ts';
import type { Target } from '../targets/selection.ts';
import { error, type Finding, isHealthy, unreachable, unreadable, warning } from './findings.ts';
import type { Served } from './probe.ts';
import type { Diagnosis, ProbeReport, SecretReport, TargetReport } from './report.ts';
import { describeSecret, holdsOnlyCa, secretFindings, whyBroken } from './secret-report.ts';
import { entryReport, type Judgement, judgeEntry } from './verdict.ts';

export interface Expectations {
  ref: Ref & { namespace: string };
  asked: Layout;
  policy: Policy;
  expiresWithin: number | undefined;
  probe: Address | 'auto' | undefined;
}

/** A server, and the entries that call it. */
export interface Probed {
  address: Address;
  served: Served;
  entries: Entry[];
}

export interface Observations {
  offline: boolean;
  secret: SecretState | Failure | undefined;
  reading: Reading;
  probed: Probed[];
  /** From looking for the servers. */
  routing: Finding[];
}

interface Case extends Expectations {
  state: SecretState | undefined;
  usable: boolean;
  time: TimeSource;
  parse(pem: string): Certificate[];
}

type Found<T> = { report: T; findings: Finding[] };

export function diagnose(seen: Observations, expectations: Expectations, time: TimeSource): Diagnosis {
  const state = seen.secret instanceof Failure ? undefined : seen.secret;
  const usable = state !== undefined && !whyBroken(state, time);
  const subject: Case = { ...expectations, state, usable, time, parse: bundleParser() };

  const secret = judgeSecret(subject, seen.secret);
  const targets = seen.reading.targets.map((target) => judgeTarget(subject, target));
  const servers = seen.probed.map((probed) => judgeServer(subject, probed));
  const unread = seen.reading.unread.filter(({ ref }) => ref.name);
  const findings = [
    ...[secret, ...targets].flatMap((part) => part.findings),
    ...selectionFindings(seen),
    ...seen.routing,
    ...servers.flatMap((server) => server.findings),
  ];
  return {
    healthy: isHealthy(findings),
    secret: secret.report,
    targets: [
      ...targets.map(({ report }) => report),
      ...unread.map(
        ({ ref: { kind, name }, failure }): TargetReport => ({
          kind,
          name,
          state: failure ? 'unreadable' : 'missing',
          entries: [],
        }),
      ),
    ],
    ...(expectations.probe === 'auto'
      ? { probes: servers.map(({ report }) => report) }
      : { probe: servers[0]?.report }),
    findings,
  };
}

function judgeSecret({ ref, policy, asked, usable, time }: Case, state: Observations['secret']): Found<SecretReport> {
  const where = { namespace: ref.namespace, name: ref.name };
  if (state instanceof Failure)
    return { report: { ...where, state: 'unreadable' }, findings: [unreadable(ref, state)] };
  if (!state) {
    const missing = error('secret-missing', `${nameOf(ref)} does not exist.`, 'renew', ref);
    return { report: { ...where, state: 'missing' }, findings: [missing] };
  }
  return {
    report: { ...where, state: usable ? 'usable' : 'unusable', ...describeSecret(state, policy) },
    findings: secretFindings(state, policy, asked, time),
  };
}

function selectionFindings({ reading, offline }: Observations): Finding[] {
  const findings = reading.unread.map(({ ref, failure }) =>
    failure ? unreadable(ref, failure) : error('target-missing', absenceOf(ref, offline), 'find-target', ref),
  );
  if (reading.uncalled.length > 0) findings.push(error('target-missing', uncalled(reading.uncalled), 'find-callers'));
  if (findings.length + reading.targets.length > 0) return findings;
  return [warning('not-checked', 'No target was checked.', 'name-targets')];
}

function judgeTarget(subject: Case, { ref, object, entries }: Target): Found<TargetReport> {
  const secret = subject.state && `${subject.ref.namespace}/${subject.ref.name}`;
  const judged = entries.map((entry) => ({ entry, judgement: judgeOwnEntry(subject, entry) }));
  const findings: Finding[] = judged.flatMap(({ judgement }) =>
    judgement.findings.map((finding) => ({ ...finding, ref })),
  );
  if (!makesCalls(object))
    findings.push(
      warning('target-idle', `${nameOf(ref)} ${TARGETS[ref.kind].idle}, so it needs no bundle.`, undefined, ref),
    );
  const claim = injectorClaim(object);
  if (claim) findings.push(warning('target-claimed', claimed(ref, claim), 'unclaim', ref));
  const reports = judged.map(({ entry, judgement }) => entryReport(entry, judgement, secret));
  return { report: { kind: ref.kind, name: ref.name, state: 'found', entries: reports }, findings };
}

/** The verdict that every entry gets, and then how its bundle compares with the Secret's. */
function judgeOwnEntry({ state, usable, expiresWithin, time, parse }: Case, entry: Entry): Judgement {
  const cas = parse(entry.bundle);
  const evidence = state?.live.chain.length ? { chain: state.live.chain, name: 'the live certificate' } : undefined;
  const window = expiresWithin === undefined ? undefined : (): number => expiresWithin;
  const isPublic = state !== undefined && !isOurs(state) && state.bundle.cas.length === 0 && !entry.service;
  const judgement = judgeEntry(entry, cas, evidence, { time, window, lenient: isPublic });
  const findings = judgement.findings.map((finding): Finding => {
    if (judgement.verdict !== 'untrusted' || finding.code === 'host-not-covered')
      return usable || finding.remedy !== 'patch' ? finding : { ...finding, remedy: 'renew' };
    // The Secret's own findings tell an expiry from the rest. If it is usable, its bundle mends the entry.
    return { ...finding, code: 'bundle-untrusted', remedy: usable ? 'patch' : 'renew' };
  });
  if (!state?.bundle.cas.length || !isHealthy(findings)) return { ...judgement, findings };

  const valid = unexpired(cas, time.now());
  const extra = without(valid, state.bundle.cas);
  const about = (finding: Finding): Finding[] => [{ ...finding, entry: entry.name }];
  if (holdsOnlyCa(state) && extra.length === valid.length) {
    const lacking = error('bundle-untrusted', 'Its caBundle lacks the CA of the Secret.', 'patch');
    return { ...judgement, verdict: 'untrusted', findings: about(lacking) };
  }
  const surplus = warning(
    'extra-ca',
    `It also trusts ${counted(extra.length, 'CA')} that the Secret does not hold.`,
    'drop',
  );
  return {
    ...judgement,
    verdict: holdsOnlyCa(state) ? 'trusted' : judgement.verdict,
    findings: extra.length > 0 ? about(surplus) : [],
  };
}

function judgeServer(
  { state, probe, time, parse }: Case,
  { address: at, served, entries }: Probed,
): Found<ProbeReport> {
  const address = formatHostPort(at);
  if (served instanceof Failure) {
    const finding = probe === 'auto' ? unreachable(served) : error('unreadable', served.problem, 'probe-again');
    return { report: { address, serves: 'unreachable' }, findings: [finding] };
  }
  const fingerprint = served[0]?.fingerprint;
  const signed = state !== undefined && issuersOf(served, state.bundle.cas).length > 0;
  const bundles = entries.length > 0 ? entries.map(({ bundle }) => bundle) : [state?.bundle.pem ?? ''];
  const works = [...new Set(bundles)].every((bundle) => trusts(parse(bundle), served, time.now()));
  if (fingerprint === state?.live.chain[0]?.fingerprint || (signed && works && holdsOnlyCa(state))) {
    const cutShort = !works && served.length < (state?.live.chain.length ?? 0);
    const problem = `The server at ${address} sends the live certificate without its intermediates, so calls to it fail.`;
    return {
      report: { address, serves: 'live', fingerprint },
      findings: cutShort ? [error('chain-broken', problem)] : [],
    };
  }

  const effect = works ? 'Calls work for now, until it expires or its CA is dropped.' : 'Calls to it fail.';
  if (signed) {
    const problem = `The server at ${address} has not reloaded: it serves an earlier certificate. ${effect}`;
    return {
      report: { address, serves: 'earlier', fingerprint },
      findings: [error('server-not-reloaded', problem, 'restart')],
    };
  }
  const problem = `The server at ${address} serves a certificate that the Secret does not know. It mounts another Secret, or has not reloaded since this one was made anew. ${effect}`;
  return {
    report: { address, serves: 'unknown', fingerprint },
    findings: [error('server-unknown-certificate', problem, 'restart')],
  };
}
