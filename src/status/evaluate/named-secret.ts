// Evaluates the Secret that --secret-name names, and compares entries and servers with it.

import type { Workspace } from '../../backends/workspace.ts';
import { joinList, pluralize, quoteList } from '../../common/text.ts';
import { formatDuration, type TimeSource } from '../../common/time.ts';
import { displayName, refOf } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { requestedKeys, secretRefOf, suggestedCommand } from '../../options/options.ts';
import { excludeCertificates, sharesCertificate, shortFingerprint, unexpired } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { bundleTrusts, issuersOf, type Reason } from '../../pki/trust.ts';
import { describeServer, type Probe } from '../../probe/result.ts';
import {
  type CertificatePolicy,
  clockSkewWarning,
  isRevoked,
  type ReasonCode,
  whyRenewalDue,
  whyUnusable,
} from '../../secret/checks.ts';
import { caExpiryTimes } from '../../secret/deadlines.ts';
import {
  caExpiryMessage,
  mayModify,
  outdatedKeys,
  type SecretBundle,
  type SecretState,
  unmanagedCopiesWarning,
} from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { NamedSecret } from '../collect/collect.ts';
import {
  capitalize,
  error,
  type Finding,
  isHealthy,
  type RemedyStep,
  type RequiredAction,
  unreadable,
  warning,
} from '../findings.ts';
import type { Verification } from './verify-certificate.ts';

export interface NamedSecretContext extends NamedSecret {
  remedyFor(action: RequiredAction): RemedyStep[];
}

export type SecretCondition = 'usable' | 'unusable' | 'missing' | 'unreadable';

/** Which of the Secret's certificates a server presents. */
export type ServedCertificate = 'live' | 'earlier' | 'unknown' | 'unreachable';

export function evaluateNamedSecret(
  workspace: Workspace,
  { state, readFailure, remedyFor }: NamedSecretContext,
): { condition: SecretCondition; findings: Finding[] } {
  const ref = secretRefOf(workspace.options);
  if (readFailure) return { condition: 'unreadable', findings: [unreadable(ref, readFailure)] };
  if (!state) {
    const problem = `${displayName(ref)} does not exist.`;
    return { condition: 'missing', findings: [error('secret-missing', problem, remedyFor('renew'), ref)] };
  }
  const findings = secretFindings(workspace, state).map((finding) => ({
    ...finding,
    remedy: typeof finding.remedy === 'string' ? remedyFor(finding.remedy) : finding.remedy,
    ref: refOf(state.secret),
  }));
  return { condition: whySecretUnusable(state, workspace.clock) ? 'unusable' : 'usable', findings };
}

export function certificatePolicyOf({ host, renewBefore }: Options): CertificatePolicy {
  return { hosts: host, renewBefore };
}

/** Returns true for another tool's Secret that has a CA but no key pair, which is all that `patch` needs. */
export function holdsOnlyCa(state: SecretState): boolean {
  return !mayModify(state) && state.bundle.cas.length > 0 && !state.live.cert.trim() && !state.live.key.trim();
}

/**
 * Returns the CAs that the live certificate must chain to. Another tool's Secret may hold no CA, as when a public CA
 * signed the certificate. The leaf is then its own anchor, and the entries decide whether it is trusted.
 */
function trustAnchorsOf(state: SecretState): SecretBundle {
  const { bundle, live } = state;
  return mayModify(state) || bundle.pem.trim() ? bundle : { ...bundle, cas: live.chain.slice(0, 1) };
}

function whySecretUnusable(state: SecretState, time: TimeSource): Reason<ReasonCode> | undefined {
  if (!holdsOnlyCa(state)) return whyUnusable(state.live, trustAnchorsOf(state), time);
  if (unexpired(state.bundle.cas, time.now()).length > 0) return undefined;
  return { code: 'expired', text: 'its CA has expired' };
}

function secretFindings({ options, clock }: Workspace, state: SecretState): Finding[] {
  const { name, live, staged } = state;
  const findings: Finding[] = [];
  const unusable = whySecretUnusable(state, clock);
  if (unusable) {
    findings.push(error(unusable.code, `${name} is not usable, because ${unusable.text}.`, 'renew'));
  } else {
    findings.push(...renewalFindings(state, certificatePolicyOf(options), clock.now()));
    const missingKeys = outdatedKeys(state, requestedKeys(options));
    if (missingKeys.length > 0)
      findings.push(
        error(
          'key-missing',
          `${name} is missing data keys that the flags require: ${quoteList(missingKeys)}.`,
          'renew',
        ),
      );
  }
  if (staged)
    findings.push(
      error(
        'renewal-staged',
        `${name} has an unfinished renewal. The new certificate is staged, but has not been promoted.`,
        'renew',
      ),
    );
  findings.push(...staleCopyFindings(state));
  const skew = clockSkewWarning(live, clock);
  if (skew) findings.push(warning('clock-skew', skew, []));
  return findings;
}

/** Reports a keystore or a combined PEM file in a Secret that webhook-certgen renews. */
export function staleCopyFindings(state: SecretState): Finding[] {
  const copies = state.origin === 'webhook-certgen' && unmanagedCopiesWarning(state);
  return copies ? [warning('stale-copy', copies.problem, [{ advice: copies.remedy }], refOf(state.secret))] : [];
}

function renewalFindings(state: SecretState, policy: CertificatePolicy, now: number): Finding[] {
  const [leaf] = state.live.chain;
  if (!leaf) return [];
  const { renewBefore = 0 } = policy;
  if (renewBefore >= (state.signer?.lifetime ?? leaf.lifetime)) {
    const problem = `${state.name} is always due for renewal. The renewal window (${formatDuration(renewBefore)}) must be shorter than the certificate's lifetime (${formatDuration(leaf.lifetime)}).`;
    const advice = 'Shorten --renew-before, or renew with a longer --validity.';
    return [error('renew-before-too-long', problem, [{ advice }])];
  }
  const caTimes = caExpiryTimes(state, policy.renewBefore);
  const { problem, remedy } = caExpiryMessage(state);
  if (caTimes && now >= caTimes.failAt) return [error('renewal-due', problem, [{ advice: remedy }])];
  const due = whyRenewalDue(
    state.live,
    trustAnchorsOf(state),
    { ...policy, latestExpiry: state.signer?.notAfter },
    now,
  );
  if (due) return [error(due.code, `${state.name} is due for renewal, because ${due.text}.`, 'renew')];
  return caTimes && now >= caTimes.warnAt ? [warning('expires-soon', problem, [{ advice: remedy }])] : [];
}

/** Refines an entry's verification by comparing its caBundle, `cas`, with the Secret's bundle. */
export function compareWithSecretBundle(
  { cliOptions, clock }: Workspace,
  state: SecretState | undefined,
  { revokedCaIds }: Entry,
  cas: Certificate[],
  verification: Verification,
): Verification {
  if (!isHealthy(verification.findings)) {
    // If the Secret is usable, and its key has not been revoked, injecting its bundle fixes the entry.
    const revoked = state?.bundle.cas.filter((ca) => revokedCaIds.includes(shortFingerprint(ca))) ?? [];
    const action = state && !whySecretUnusable(state, clock) && !isRevoked(state.live, revoked) ? 'patch' : 'renew';
    const findings = verification.findings.map((finding): Finding => {
      // The Secret's own findings already give the exact cause, such as an expiry.
      if (verification.verdict === 'untrusted' && finding.code !== 'host-not-covered')
        return { ...finding, code: 'bundle-untrusted', remedy: action };
      return finding.remedy === 'patch' ? { ...finding, remedy: action } : finding;
    });
    return { ...verification, findings };
  }
  if (!state?.bundle.cas.length) return verification;

  const validCas = unexpired(cas, clock.now());
  if (holdsOnlyCa(state) && !sharesCertificate(validCas, state.bundle.cas)) {
    const finding = error('bundle-untrusted', `The caBundle does not contain the CA of ${state.name}.`, 'patch');
    return { ...verification, verdict: 'untrusted', findings: [finding] };
  }
  const verdict = holdsOnlyCa(state) ? 'trusted' : verification.verdict;
  const dropStep = (advice: string): RemedyStep => ({
    advice,
    command: suggestedCommand(cliOptions, 'patch', '--drop-previous'),
  });
  return {
    ...verification,
    verdict,
    findings: [...verification.findings, ...extraCaFindings(state, cas, clock.now(), dropStep)],
  };
}

/** Warns if the caBundle, `cas`, trusts a CA that the Secret does not hold. `dropStep` adds the command to the advice. */
export function extraCaFindings(
  state: SecretState,
  cas: Certificate[],
  now: number,
  dropStep: (advice: string) => RemedyStep,
): Finding[] {
  const count = excludeCertificates(unexpired(cas, now), state.bundle.cas).length;
  if (count === 0) return [];
  const problem = `The caBundle contains ${pluralize(count, 'CA')} that ${state.name} does not have.`;
  return [
    warning('extra-ca', problem, [
      dropStep(`If no server needs the extra ${count === 1 ? 'CA' : 'CAs'} any more, run`),
    ]),
  ];
}

export function whichIsServed(state: SecretState | undefined, { chain }: Probe, now: number): ServedCertificate {
  if (!chain[0]) return 'unreachable';
  if (chain[0].fingerprint === state?.live.chain[0]?.fingerprint) return 'live';
  if (!state || issuersOf(chain, state.bundle.cas).length === 0) return 'unknown';
  return holdsOnlyCa(state) && bundleTrusts(state.bundle.cas, chain, now) ? 'live' : 'earlier';
}

/** Checks that a server presents the Secret's live certificate, with the intermediates that calls need. */
export function compareWithLiveCertificate(
  state: SecretState | undefined,
  probe: Probe,
  callsSucceed: boolean,
  now: number,
): Finding[] {
  const { chain } = probe;
  const server = capitalize(describeServer(probe));
  const effect = callsSucceed
    ? 'Calls work for now, but will fail when that certificate expires or its CA is dropped.'
    : 'Calls to this server fail.';
  const serves = whichIsServed(state, probe, now);
  if (serves === 'earlier') {
    const problem = `${server} has not reloaded the Secret, and still serves a previous certificate. ${effect}`;
    return [error('server-not-reloaded', problem)];
  }
  if (serves === 'unknown') {
    const hosts = joinList([...(chain[0]?.hosts ?? [])]);
    const names = hosts ? `is for ${hosts}` : 'has no subject alternative names';
    const problem = `${server} serves a certificate that does not come from this Secret. That certificate ${names}. Either the server uses another Secret, or it has not reloaded since this Secret was recreated. ${effect}`;
    return [error('server-unknown-certificate', problem)];
  }
  if (callsSucceed || chain.length >= (state?.live.chain.length ?? 0)) return [];
  const problem = `${server} serves the Secret's certificate without its intermediate CAs, so calls to this server fail.`;
  return [error('chain-broken', problem, [{ advice: 'Configure the server to send the full certificate chain.' }])];
}
