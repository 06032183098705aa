// Evaluates one entry from its Service, its Secret and its servers, and gives each finding a remedy.

import { displayName, type ObjectRef, refOf } from '../../kube/objects.ts';
import { secretRefOf } from '../../options/options.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { isGeneratedCa } from '../../pki/issue.ts';
import { type Probe, servesCertificate } from '../../probe/result.ts';
import { callsApiServer } from '../../probe/routes.ts';
import { parseSecret } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import { type Finding, isHealthy } from '../findings.ts';
import { withBypassForRestart } from './blocked-restart.ts';
import { discoveredSecretFindings } from './discovered-secret.ts';
import { discoveredSecretRemedy, recreateSecretRemedy } from './discovered-secret-remedies.ts';
import {
  type EntryContext,
  type EvaluationContext,
  entryContextOf,
  servingSecretOf,
  verifyForEntry,
} from './entry-context.ts';
import { compareWithSecretBundle } from './named-secret.ts';
import { findRenewerStep } from './remedies.ts';
import { evaluateServer } from './server.ts';
import { podFindings, routeFindings } from './service.ts';
import { CALLS_SUCCEED, expiringCertificates, type Verdict, type Verification } from './verify-certificate.ts';

/** The best source that a verdict is based on: a probe, a Secret, or only the caBundle. */
export type Basis = 'server' | 'secret' | 'bundle';

export interface EntryEvaluation {
  verdict: Verdict;
  basis: Basis;
  /** The Secret that holds the entry's serving certificate, if one is known. */
  secret: ObjectRef | undefined;
  expires: number | undefined;
  /** The certificates whose expiry will make calls fail. The first one expires at `expires`. */
  expiring: Certificate[];
  findings: Finding[];
  probes: Probe[];
  /** This is false if the Service or its endpoints could not be listed. */
  isRouteKnown: boolean;
}

export function evaluateEntry(shared: EvaluationContext, targetEntry: TargetEntry): EntryEvaluation {
  const context = entryContextOf(shared, targetEntry);
  const { entry, probes } = context;
  const verifications = verifySecretAndServers(context);
  const expiries = verifications.flatMap(({ expires }) => expires ?? []);
  const expires = expiries.length > 0 ? Math.min(...expiries) : undefined;
  const expiring = expiringCertificates(knownCertificates(context), context.cas, expires);
  const servingSecret = servingSecretOf(context);
  const secret = servingSecret && refOf(servingSecret);
  if (callsApiServer(targetEntry))
    return { verdict: 'trusted', basis: 'server', secret, expires, expiring, findings: [], probes, isRouteKnown: true };

  const routing = routeFindings(context);
  const verdict = verdictOf(routing, verifications);
  const certificateFindings = verifications.flatMap((result) => result.findings);
  const secretFindings = discoveredSecretFindings(context, isHealthy(certificateFindings));
  const findings = [...routing, ...podFindings(context), ...certificateFindings, ...secretFindings]
    .map((finding) => downgradeIfInactive(entry, finding))
    .map((finding) => withRemedySteps(context, finding))
    .map((finding) => (CALLS_SUCCEED.includes(verdict) ? finding : withBypassForRestart(context, finding)));
  const isRouteKnown = context.route !== 'unknown';
  return { verdict, basis: basisOf(context), secret, expires, expiring, findings, probes, isRouteKnown };
}

function verifySecretAndServers(context: EntryContext): Verification[] {
  const { namedSecret, stored, probes } = context;
  const secretResult = verifySecret(context);
  const serverResults = probes.map((probe) => evaluateServer(context, probe, secretResult));
  // The next pod will load the Secret's certificate, so that counts too, unless a server already presents it.
  const canSkipSecretCheck = stored
    ? probes.some((probe) => servesCertificate(probe, stored.leaf))
    : probes.some(hasCertificate);
  return canSkipSecretCheck && !namedSecret ? serverResults : [secretResult, ...serverResults];
}

function verifySecret(context: EntryContext): Verification {
  const { workspace, namedSecret, cas, stored, ambiguity } = context;
  if (namedSecret) {
    const { state } = namedSecret;
    const name = `the certificate in ${displayName(secretRefOf(workspace.options))}`;
    const result = verifyForEntry(context, { chain: state?.live.chain ?? [], name });
    return compareWithSecretBundle(workspace, state, context.entry, cas, result);
  }
  if (!stored || ambiguity) return verifyForEntry(context);
  const name = `the certificate in ${displayName(refOf(stored.secret))}`;
  return verifyForEntry(context, { chain: stored.chain, name });
}

function knownCertificates({ probes, namedSecret, stored }: EntryContext): Certificate[] {
  return [...probes, namedSecret?.state?.live, stored].flatMap((source) => source?.chain ?? []);
}

function hasCertificate({ chain }: Probe): boolean {
  return chain.length > 0;
}

function verdictOf(routing: Finding[], verifications: Verification[]): Verdict {
  const isUnroutable = routing.some(
    ({ code, severity }) => severity === 'error' && (code === 'service-missing' || code === 'port-missing'),
  );
  if (isUnroutable) return 'service-missing';
  const worst =
    verifications.find(({ findings }) => !isHealthy(findings)) ??
    verifications.find(({ verdict }) => verdict !== 'unknown');
  return worst?.verdict ?? 'unknown';
}

function basisOf({ probes, namedSecret, stored, ambiguity }: EntryContext): Basis {
  if (probes.some(hasCertificate)) return 'server';
  if (namedSecret) return namedSecret.state ? 'secret' : 'bundle';
  return stored && !ambiguity ? 'secret' : 'bundle';
}

/** An entry that the API server never calls gets warnings at most. */
function downgradeIfInactive({ inactiveReason }: Entry, finding: Finding): Finding {
  if (!inactiveReason || finding.severity === 'warning') return finding;
  return {
    ...finding,
    severity: 'warning',
    problem: `${finding.problem} The API server does not call this webhook at present, because ${inactiveReason}.`,
  };
}

/** Replaces a finding's RequiredAction with the steps that suit the Secret. */
function withRemedySteps(context: EntryContext, finding: Finding): Finding {
  const { workspace, namedSecret, entry, stored, cas } = context;
  const { remedy: action, ref } = finding;
  if (typeof action !== 'string') return finding;
  if (namedSecret) return { ...finding, remedy: namedSecret.remedyFor(action) };

  const isAboutAnotherSecret = ref?.kind === 'Secret' && ref.name !== stored?.secret.metadata.name;
  if (isAboutAnotherSecret) return { ...finding, remedy: recreateSecretRemedy(context, ref) };
  const state = stored && parseSecret(stored.secret);
  if (!state && action !== 'patch' && cas.some(isGeneratedCa))
    return { ...finding, remedy: [findRenewerStep(workspace, entry)] };
  return { ...finding, remedy: discoveredSecretRemedy(context, state, action) };
}
