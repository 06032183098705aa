// Decides what to do with the certificates in an existing Secret: keep, discard, stage, promote or replace.

import { Failure } from '../common/failure.ts';
import { formatDuration, HOUR, MINUTE, SECOND, type TimeSource, YEAR } from '../common/time.ts';
import type { Certificate } from '../pki/certificate.ts';
import type { CertificateRequest } from '../pki/issue.ts';
import { encodingOf, KEY_TYPES } from '../pki/keys.ts';
import { timeAfterIssue } from '../pki/lifetime.ts';
import type { Reason } from '../pki/trust.ts';
import { stagedCas } from './ca-retention.ts';
import { type CertificatePolicy, hostsCoveredOnlyBy, isRevoked, whyRenewalDue, whyUnusable } from './checks.ts';
import type { KeyPair, SecretState } from './state.ts';

export const DEFAULT_VALIDITY = 100 * YEAR;
export const MIN_VALIDITY = 10 * SECOND;
export const MAX_VALIDITY = 1000 * YEAR;
/**
 * How long a client certificate stays staged. Pods that call each other with the same Secret must all have the new CA
 * before it is promoted, and the kubelet takes a minute or two to update a mounted Secret.
 */
export const CLIENT_AUTH_DELAY = 5 * MINUTE;

/** A shorter window leaves the servers too little time to load the new certificate. Only a test's lifetime is under an hour. */
const MIN_RENEWAL_WINDOW = 5 * MINUTE;

export interface IssuingPolicy extends CertificatePolicy {
  /** If true, a new certificate covers only `hosts`. Otherwise it also covers the hosts of the live certificate. */
  replaceHosts?: boolean;
  /** If true, a new or already staged certificate becomes live at once, unless it is a client certificate. */
  immediate?: boolean;
  /** The key pair whose settings are inherited if the Secret has no readable certificate. */
  template?: KeyPair | undefined;
  /** The lifetime to inherit, if the user's CA may have cut the live certificate's own lifetime short. */
  recordedLifetime?: number | undefined;
  /** The CAs in the Secret that the targets must not trust again. */
  revokedCas?: readonly Certificate[];
  /**
   * True if a key pair was staged after this run began. That pair is kept even if it is due for renewal, because
   * otherwise two concurrent runs would discard each other's pairs forever.
   */
  stagedSinceRunBegan?: boolean;
  /** True if this run issued the live certificate for these hosts, so renewing it would gain nothing. */
  justIssued?: boolean;
}

export type SecretPlan =
  /** The live and staged key pairs are left unchanged. */
  | { step: 'keep' }
  /** The staged key pair is removed, and the live one is kept. */
  | { step: 'discard'; reason: Reason }
  /** A new key pair is staged next to the live one, and replaces any that is already staged. */
  | { step: 'stage'; reason: Reason; request: CertificateRequest }
  /** The staged key pair becomes the live one. */
  | { step: 'promote' }
  /** A new key pair becomes live at once. `liveIsUsable` is true if the pair that it replaces is still usable. */
  | { step: 'replace'; reason: Reason; request: CertificateRequest; liveIsUsable: boolean };

/** Returns what `create` should do with a Secret that it is allowed to write. */
export function planSecret(state: SecretState, policy: IssuingPolicy, time: TimeSource): SecretPlan {
  const { live, staged, bundle } = state;
  const request = certificateRequestFor(state, policy);

  const unusable = whyUnusable(live, bundle, time) ?? whyRevoked(live, policy);
  if (unusable) return { step: 'replace', reason: unusable, request, liveIsUsable: false };

  const discardReason = whyDiscardStaged(state, policy, time);
  if (staged && !discardReason)
    return { step: policy.immediate && time.now() >= earliestPromotionTime(state) ? 'promote' : 'keep' };

  const reason = policy.justIssued ? undefined : whyRenewalDue(live, bundle, policy, time.now());
  if (!reason) return discardReason ? { step: 'discard', reason: discardReason } : { step: 'keep' };
  // Pods that authenticate to each other with the certificate must all have its CA before it goes live.
  return policy.immediate && !request.clientAuth
    ? { step: 'replace', reason, request, liveIsUsable: true }
    : { step: 'stage', reason, request };
}

/** Returns the reason to discard the staged key pair, or undefined if there is no such pair or it can be kept. */
function whyDiscardStaged(
  { live, staged, bundle }: SecretState,
  policy: IssuingPolicy,
  time: TimeSource,
): Reason | undefined {
  if (!staged) return undefined;
  const unusable = whyUnusable(staged, bundle, time) ?? whyRevoked(staged, policy);
  if (unusable) return unusable;
  if (policy.stagedSinceRunBegan && hostsCoveredOnlyBy(live, staged, policy.hosts).length === 0) return undefined;
  const due = whyRenewalDue(staged, bundle, policy, time.now());
  // Only a later run can promote a client certificate. If that run replaced it because of its age, then under a long renewal
  // window no certificate would ever be promoted.
  const [leaf] = staged.chain;
  const isWorthPromoting = leaf?.clientAuth && leaf.notAfter > (live.chain[0]?.notAfter ?? 0);
  return due?.code === 'renewal-due' && isWorthPromoting ? undefined : due;
}

function whyRevoked(pair: KeyPair, { revokedCas = [] }: IssuingPolicy): Reason | undefined {
  return isRevoked(pair, revokedCas) ? { code: 'revoked', text: '--drop-previous has revoked its key' } : undefined;
}

/** Returns the request for a new certificate. Settings that no flag gives are inherited from the live certificate. */
export function certificateRequestFor(state: SecretState, policy: IssuingPolicy): CertificateRequest {
  const live = state.live.chain.length > 0 ? state.live : (policy.template ?? state.live);
  const [liveLeaf] = live.chain;
  const lifetime = policy.recordedLifetime ?? liveLeaf?.lifetime ?? 0;
  const inheritedLifetime = lifetime >= MIN_VALIDITY ? Math.min(lifetime, MAX_VALIDITY) : DEFAULT_VALIDITY;
  const inheritedHosts = liveLeaf && !policy.replaceHosts ? liveLeaf.hosts : [];
  return {
    hosts: [...new Set([...policy.hosts, ...inheritedHosts])],
    keyType: policy.keyType ?? KEY_TYPES.find((type) => type === liveLeaf?.keyType) ?? 'ecdsa-p256',
    keyEncoding: policy.keyEncoding ?? encodingOf(live.key),
    clientAuth: policy.clientAuth ?? liveLeaf?.clientAuth ?? false,
    lifetime: policy.validity ?? inheritedLifetime,
    signer: policy.signer === 'none' ? undefined : policy.signer,
  };
}

/** Returns the earliest time at which the staged key pair may be promoted. */
export function earliestPromotionTime(state: SecretState): number {
  const { live, staged } = state;
  const [leaf] = staged?.chain ?? [];
  if (!leaf?.clientAuth || stagedCas(state).length === 0) return 0;
  const stagedAt = leaf.issuedAt;
  // The delay must not outlast the live certificate, and the servers need some of its time to load the new one.
  const timeLeft = (live.chain[0]?.notAfter ?? Number.POSITIVE_INFINITY) - stagedAt;
  return stagedAt + Math.min(CLIENT_AUTH_DELAY, timeLeft / 2);
}

/** Returns a usage error if --renew-before would make every new certificate due at once, or would renew it too late. */
export function renewBeforeFailure(lifetime: number | undefined, renewBefore: number | undefined): Failure | undefined {
  if (lifetime === undefined || renewBefore === undefined) return undefined;
  const flag = `--renew-before (${formatDuration(renewBefore)})`;
  if (renewBefore >= timeAfterIssue(lifetime))
    return new Failure(
      'usage',
      `${flag} must be shorter than the certificate's lifetime (${formatDuration(lifetime)})${renewBefore < lifetime ? ' by more than the five minutes of backdating' : ''}.`,
      'Use a shorter --renew-before or a longer --validity.',
    );
  return shortWindowFailure(lifetime, renewBefore);
}

export function shortWindowFailure(lifetime: number, renewBefore: number | undefined): Failure | undefined {
  if (lifetime < HOUR || renewBefore === undefined || renewBefore >= MIN_RENEWAL_WINDOW) return undefined;
  return new Failure(
    'usage',
    `--renew-before (${formatDuration(renewBefore)}) must be at least ${formatDuration(MIN_RENEWAL_WINDOW)}, so that the servers can load a new certificate before the old one expires.`,
    'In a duration, "m" means minutes. Write a month as 30d.',
  );
}

export function checkRenewBefore(lifetime: number | undefined, renewBefore: number | undefined): void {
  const failure = renewBeforeFailure(lifetime, renewBefore);
  if (failure) throw failure;
}
