// Step 3 of a check: builds the report, which format.ts then prints. The order of the keys here is that of the JSON.

import { groupBy } from '../../common/collections.ts';
import { formatTime } from '../../common/time.ts';
import type { Options } from '../../options/flags.ts';
import { secretRefOf } from '../../options/options.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { formatHostPort } from '../../pki/hosts.ts';
import { issuersOf } from '../../pki/trust.ts';
import { previousCas, stagedCas } from '../../secret/ca-retention.ts';
import type { CertificatePolicy } from '../../secret/checks.ts';
import { renewalTime, validityOf } from '../../secret/deadlines.ts';
import type { KeyPair, SecretState } from '../../secret/state.ts';
import type { TargetsRead } from '../../targets/read.ts';
import type { ClusterSnapshot } from '../collect/collect.ts';
import type { EvaluatedEntry, EvaluatedServer, Evaluation } from '../evaluate/evaluate.ts';
import { certificatePolicyOf, holdsOnlyCa, type SecretCondition } from '../evaluate/named-secret.ts';
import { isHealthy } from '../findings.ts';
import type {
  CaReport,
  CertificateReport,
  EntryReport,
  ProbeReport,
  Report,
  SecretReport,
  TargetReport,
} from './types.ts';

export function buildReport(options: Options, snapshot: ClusterSnapshot, evaluation: Evaluation): Report {
  const { entries, namedSecret, findings } = evaluation;
  const probes = namedSecret?.servers.map(probeReport);
  return {
    secret: namedSecret && secretReport(options, snapshot.namedSecret?.state, namedSecret.condition),
    targets: targetReports(snapshot.targetsRead, entries),
    probe: typeof options.probe === 'object' ? probes?.[0] : undefined,
    probes: options.probe === 'auto' ? probes : undefined,
    findings,
    entries,
  };
}

function secretReport(options: Options, state: SecretState | undefined, condition: SecretCondition): SecretReport {
  const { namespace, name } = secretRefOf(options);
  if (!state) return { namespace, name, state: condition };
  const policy = certificatePolicyOf(options);
  return {
    namespace,
    name,
    state: condition,
    origin: state.origin,
    keys: state.layout,
    ...certificateReport(state, state.live, policy),
    staged: state.staged && certificateReport(state, state.staged, policy),
    cas: caReports(state),
  };
}

function certificateReport(
  { bundle }: SecretState,
  { chain }: KeyPair,
  policy: CertificatePolicy,
): CertificateReport | undefined {
  const [leaf] = chain;
  if (!leaf) return undefined;
  const validity = validityOf(leaf, chain, bundle.cas);
  return {
    hosts: [...leaf.hosts],
    keyType: leaf.keyType,
    fingerprint: leaf.fingerprint,
    notBefore: formatTime(leaf.notBefore),
    expires: formatTime(validity.notAfter),
    renewAt: formatTime(Math.max(leaf.notBefore, renewalTime(validity, policy.renewBefore))),
  };
}

function caReports(state: SecretState): CaReport[] {
  const { cas } = state.bundle;
  const live = new Set(holdsOnlyCa(state) ? cas : issuersOf(state.live.chain, cas));
  const earlier = new Set(previousCas(state));
  const roleOf = (ca: Certificate): CaReport['role'] => {
    if (live.has(ca)) return 'live';
    if (earlier.has(ca)) return 'earlier';
    return stagedCas(state).includes(ca) ? 'staged' : 'listed';
  };
  return cas.map((ca) => ({ fingerprint: ca.fingerprint, expires: formatTime(ca.notAfter), role: roleOf(ca) }));
}

function targetReports({ targets, unreadTargets }: TargetsRead, entries: EvaluatedEntry[]): TargetReport[] {
  const entriesByTarget = groupBy(entries, ({ target }) => target);
  const reports = targets.map((target): TargetReport => {
    const { kind, name } = target.ref;
    return { kind, name, state: 'found', entries: entriesByTarget.get(target)?.map(entryReport) ?? [] };
  });
  for (const { ref, failure } of unreadTargets) {
    // A ref with no name stands for a list that failed, not for a target.
    if (ref.name)
      reports.push({ kind: ref.kind, name: ref.name, state: failure ? 'unreadable' : 'missing', entries: [] });
  }
  return reports;
}

export function entryReport({ entry, verdict, findings, basis, secret, expires }: EvaluatedEntry): EntryReport {
  return {
    name: entry.name,
    host: entry.host,
    verdict,
    healthy: isHealthy(findings),
    failurePolicy: entry.failurePolicy ?? 'Fail',
    basis,
    secret: secret && `${secret.namespace}/${secret.name}`,
    expires: expires === undefined ? undefined : formatTime(expires),
  };
}

function probeReport({ probe: { endpoint, server, chain }, serves }: EvaluatedServer): ProbeReport {
  return {
    address: endpoint ? formatHostPort(endpoint.address) : server,
    pod: endpoint?.pod?.name,
    serves,
    fingerprint: chain[0]?.fingerprint,
  };
}
