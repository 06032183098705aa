// Checks whether a key pair in a Secret is usable, and whether it is due for renewal.

import { formatDuration, formatTime, type TimeSource } from '../common/time.ts';
import type { Certificate } from '../pki/certificate.ts';
import { coversHost } from '../pki/hosts.ts';
import { isGeneratedCa } from '../pki/issue.ts';
import { describeMislabelledKey, encodingOf, type KeyEncoding, type KeyType } from '../pki/keys.ts';
import { BACKDATE } from '../pki/lifetime.ts';
import { isFromSigner, type Signer } from '../pki/signer.ts';
import { issuersOf, type Reason, whyUntrustedAllowingSkew } from '../pki/trust.ts';
import { renewalTime, validityOf } from './deadlines.ts';
import type { KeyPair, SecretBundle } from './state.ts';

export type ReasonCode =
  | 'ca-unreadable'
  | 'cert-unreadable'
  | 'key-unreadable'
  | 'key-mismatch'
  | 'chain-broken'
  | 'not-for-servers'
  | 'expired'
  | 'not-yet-valid'
  | 'renew-requested'
  | 'issuer-differs'
  | 'host-not-covered'
  | 'key-type-differs'
  | 'key-encoding-differs'
  | 'usage-differs'
  | 'lifetime-too-long'
  | 'renewal-due';

/** The requirements that the flags set for a certificate. A field that is not set never causes a renewal. */
export interface CertificatePolicy {
  hosts: readonly string[];
  keyType?: KeyType | undefined;
  keyEncoding?: KeyEncoding | undefined;
  clientAuth?: boolean | undefined;
  validity?: number | undefined;
  renewBefore?: number | undefined;
  renew?: boolean;
  /** The user's CA, or "none" if a certificate from the user's CA is to be replaced with a self-signed one. */
  signer?: Signer | 'none' | undefined;
  /** The time beyond which no new certificate can be valid, because the user's CA expires. */
  latestExpiry?: number | undefined;
}

interface RenewalInput {
  pair: KeyPair;
  leaf: Certificate;
  bundle: SecretBundle;
  policy: CertificatePolicy;
  now: number;
}

/** A reason code and a function that returns the text of the reason, or undefined if the reason does not apply. */
type RenewalCheck = [ReasonCode, (input: RenewalInput) => string | undefined];

/** The reasons to renew a certificate. The first one that applies is reported. */
const RENEWAL_CHECKS: RenewalCheck[] = [
  ['renew-requested', checkRenewFlag],
  ['issuer-differs', checkSigner],
  ['host-not-covered', checkHosts],
  ['key-type-differs', checkKeyType],
  ['key-encoding-differs', checkKeyEncoding],
  ['usage-differs', checkClientAuth],
  ['lifetime-too-long', checkLifetime],
  ['renewal-due', checkRenewalTime],
];

function checkRenewFlag({ policy }: RenewalInput): string | undefined {
  return policy.renew ? '--renew is set' : undefined;
}

function checkSigner({ pair, bundle, policy: { signer } }: RenewalInput): string | undefined {
  if (!signer) return undefined;
  if (signer !== 'none')
    return isFromSigner(pair.chain, signer) ? undefined : 'the certificate is not from the CA in --ca-secret';
  return issuersOf(pair.chain, bundle.cas).every(isGeneratedCa) ? undefined : '--ca-secret is none';
}

function checkHosts({ pair, policy }: RenewalInput): string | undefined {
  const hosts = uncoveredHosts(pair, policy.hosts);
  return hosts.length > 0 ? `the certificate does not cover ${hosts.join(', ')}` : undefined;
}

function checkKeyType({ leaf, policy: { keyType } }: RenewalInput): string | undefined {
  if (keyType === undefined || keyType === leaf.keyType) return undefined;
  return `the key type is ${leaf.keyType}, not ${keyType}`;
}

function checkKeyEncoding({ pair, policy: { keyEncoding } }: RenewalInput): string | undefined {
  const actual = encodingOf(pair.key);
  if (keyEncoding === undefined || keyEncoding === actual) return undefined;
  return `the key encoding is ${actual}, not ${keyEncoding}`;
}

function checkClientAuth({ leaf, policy: { clientAuth } }: RenewalInput): string | undefined {
  if (clientAuth === undefined || clientAuth === leaf.clientAuth) return undefined;
  return clientAuth
    ? 'the certificate does not allow client authentication'
    : 'the certificate allows client authentication, which is not requested';
}

function checkLifetime({ leaf, policy: { validity } }: RenewalInput): string | undefined {
  // Some certificates have the backdating on top of their lifetime, which is no reason to replace them.
  if (validity === undefined || leaf.notAfter - leaf.notBefore <= validity + BACKDATE) return undefined;
  return `the certificate's lifetime (${formatDuration(leaf.lifetime)}) is longer than --validity (${formatDuration(validity)})`;
}

function checkRenewalTime({ pair, leaf, bundle, policy, now }: RenewalInput): string | undefined {
  const validity = validityOf(leaf, pair.chain, bundle.cas);
  if (now < renewalTime(validity, policy.renewBefore)) return undefined;
  // A new certificate would expire at the same time.
  if (validity.notAfter >= (policy.latestExpiry ?? Number.POSITIVE_INFINITY)) return undefined;
  if ((policy.renewBefore ?? 0) >= leaf.lifetime && policy.validity)
    return `the certificate's lifetime (${formatDuration(leaf.lifetime)}) is shorter than the requested ${formatDuration(policy.validity)}`;
  return `the certificate expires soon, at ${formatTime(validity.notAfter)}`;
}

function unreadableKeyMessage(name: string, value: string, expected: string): string {
  if (value.trim() === '') return `the key "${name}" is missing or empty`;
  const mislabelled = describeMislabelledKey(value);
  if (mislabelled) return `the key "${name}" contains ${mislabelled}`;
  const hint = value.includes('-----BEGIN')
    ? ' (the PEM data may be truncated, indented, encrypted or preceded by a byte order mark)'
    : '';
  return `the key "${name}" contains no readable ${expected}${hint}`;
}

/** Returns the reason why a server could not load the key pair, or undefined if it could. */
export function whyKeyPairInvalid({
  certName,
  keyName,
  cert,
  key,
  chain: [leaf],
  privateKey,
}: KeyPair): Reason<ReasonCode> | undefined {
  if (!leaf) return { code: 'cert-unreadable', text: unreadableKeyMessage(certName, cert, 'certificate') };
  if (!privateKey) return { code: 'key-unreadable', text: unreadableKeyMessage(keyName, key, 'private key') };
  if (leaf.x509.checkPrivateKey(privateKey)) return undefined;
  return {
    code: 'key-mismatch',
    text: `the private key in "${keyName}" does not match the certificate in "${certName}"`,
  };
}

export function whyNoCa(bundle: SecretBundle): Reason<ReasonCode> | undefined {
  if (bundle.cas.length > 0) return undefined;
  return { code: 'ca-unreadable', text: unreadableKeyMessage(bundle.keyName, bundle.pem, 'CA certificate') };
}

export function whyUnusable(pair: KeyPair, bundle: SecretBundle, time: TimeSource): Reason<ReasonCode> | undefined {
  const reason = whyNoCa(bundle) ?? whyKeyPairInvalid(pair);
  if (reason) return reason;
  const untrusted = whyUntrustedAllowingSkew(pair.chain, bundle.cas, time);
  if (!untrusted) return undefined;
  const { code, text } = untrusted;
  if (code === 'unknown-authority' || code === 'invalid-chain') return { code: 'chain-broken', text };
  return { code, text };
}

export function whyRenewalDue(
  pair: KeyPair,
  bundle: SecretBundle,
  policy: CertificatePolicy,
  now: number,
): Reason<ReasonCode> | undefined {
  const [leaf] = pair.chain;
  if (!leaf) return whyKeyPairInvalid(pair);
  for (const [code, check] of RENEWAL_CHECKS) {
    const text = check({ pair, leaf, bundle, policy, now });
    if (text) return { code, text };
  }
  return undefined;
}

/** Returns true if one of the revoked CAs signed the certificate. */
export function isRevoked({ chain }: KeyPair, revokedCas: readonly Certificate[]): boolean {
  return issuersOf(chain, revokedCas).length > 0;
}

export function uncoveredHosts({ chain: [leaf] }: KeyPair, hosts: readonly string[]): string[] {
  return hosts.filter((host) => !leaf || !coversHost(leaf.hosts, host));
}

/** Returns false only if the certificate is for other hosts. A Secret that holds only a CA may be for any host. */
export function mayBeForHost(pair: KeyPair, host: string | undefined): boolean {
  return pair.chain.length === 0 || host === undefined || uncoveredHosts(pair, [host]).length === 0;
}

export function coversAnyHost(pair: KeyPair, hosts: readonly string[]): boolean {
  return uncoveredHosts(pair, hosts).length < hosts.length;
}

/** Returns the hosts that `pair` covers and `other` does not. */
export function hostsCoveredOnlyBy(pair: KeyPair, other: KeyPair, hosts: readonly string[]): string[] {
  return uncoveredHosts(other, hosts).filter((host) => uncoveredHosts(pair, [host]).length === 0);
}

/**
 * Returns a warning if the certificate is not yet valid by the local clock. It is not an error, because that clock may
 * be wrong.
 */
export function clockSkewWarning({ chain: [leaf] }: KeyPair, time: TimeSource): string | undefined {
  if (time.authoritative || !leaf || leaf.notBefore <= time.now()) return undefined;
  return `The certificate is not valid before ${formatTime(leaf.notBefore)}, which is in the future. Check the clocks of this machine and of the machine that issued the certificate.`;
}
