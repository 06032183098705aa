// Parses a Secret into its CA bundle and its live and staged key pairs, and works out which tool manages it.

import type { KeyObject } from 'node:crypto';
import { stringAt } from '../common/json.ts';
import { quoteList } from '../common/text.ts';
import { formatTime } from '../common/time.ts';
import { displayName, type KubeObject, refOf } from '../kube/objects.ts';
import { hasValue, type SecretData, secretData } from '../kube/secret-data.ts';
import { formatCertificates } from '../pki/bundle.ts';
import { type Certificate, looksLikeKeyMaterial, parseCertificates } from '../pki/certificate.ts';
import { containsPrivateKey } from '../pki/keys.ts';
import { isSelfSigned } from '../pki/paths.ts';
import { issuersOf } from '../pki/trust.ts';
import {
  KEY_ROLES,
  type KeyLayout,
  type KeyRole,
  layoutKeys,
  perRole,
  readLayoutAnnotation,
  STAGED_KEYS,
} from './layout.ts';
import { locateKeys, type ParsedSecretData, parseSecretData, UPSTREAM_CA_SUBJECT } from './locate-keys.ts';
import type { SignerRecord } from './signer-record.ts';

export interface SecretBundle {
  keyName: string;
  pem: string;
  cas: Certificate[];
}

export interface KeyPair {
  certName: string;
  keyName: string;
  cert: string;
  key: string;
  /** The leaf followed by its intermediates. The list is empty if no certificate can be parsed. */
  chain: Certificate[];
  privateKey: KeyObject | undefined;
}

/** What wrote the Secret. A `placeholder` is empty where our keys would go, as when a chart renders a blank Secret. */
export type SecretOrigin = 'webhook-certgen' | 'kube-webhook-certgen' | 'placeholder' | 'foreign' | 'newer-release';

/** The parsed content of a Secret. Any Secret has one, even if it is damaged or another tool wrote it. */
export interface SecretState {
  secret: KubeObject;
  /** The name for messages, such as "Secret app/tls". */
  name: string;
  type: string;
  origin: SecretOrigin;
  values: SecretData;
  /** The keys that hold, or will hold, the CA bundle, the certificate and the private key. */
  layout: KeyLayout;
  /** The keys that a flag requests, but that already hold something else. */
  occupiedKeys: KeyLayout;
  bundle: SecretBundle;
  live: KeyPair;
  staged: KeyPair | undefined;
  /** This is set if the user's own CA signs the Secret's certificates. */
  signer: SignerRecord | undefined;
}

/** Returns the state of a Secret. `requested` holds the key names that were given by flags. */
export function parseSecret(secret: KubeObject, requested: KeyLayout = perRole(() => [])): SecretState {
  const values = secretData(secret);
  const parsedData = parseSecretData(values);
  const annotation = readLayoutAnnotation(secret);
  const type = stringAt(secret, 'type') ?? 'Opaque';
  const { source, layout, occupiedKeys } = locateKeys(parsedData, type, requested, annotation?.layout);
  const pem = values.get(source.ca) ?? '';
  let bundle = { keyName: source.ca, pem, cas: parsedData.certificatesIn(source.ca) };
  const live = keyPairOf(parsedData, source.cert, source.key);

  let origin: SecretOrigin = 'foreign';
  if (annotation) origin = annotation.newerFormat ? 'newer-release' : 'webhook-certgen';
  else if (isFromKubeWebhookCertgen(secret, bundle, live)) origin = 'kube-webhook-certgen';
  else if (isPlaceholder(values, layout) && layoutKeys(occupiedKeys).length === 0) origin = 'placeholder';

  if (origin === 'foreign' && !pem.trim()) bundle = withRootOfChain(bundle, live);

  const hasStaged =
    origin === 'webhook-certgen' && Boolean(values.get(STAGED_KEYS.cert) || values.get(STAGED_KEYS.key));
  const staged = hasStaged ? keyPairOf(parsedData, STAGED_KEYS.cert, STAGED_KEYS.key) : undefined;
  const name = displayName(refOf(secret));
  return { secret, name, type, origin, values, layout, occupiedKeys, bundle, live, staged, signer: annotation?.signer };
}

/** "kubectl create secret tls" stores no CA. If the chain ends in a self-signed certificate, that is the CA to trust. */
function withRootOfChain(bundle: SecretBundle, { chain }: KeyPair): SecretBundle {
  const cas = issuersOf(chain, chain.slice(-1).filter(isSelfSigned));
  return cas.length > 0 ? { ...bundle, pem: formatCertificates(cas), cas } : bundle;
}

export function keyPairOf(
  { values, certificatesIn, privateKeyIn }: ParsedSecretData,
  certName: string,
  keyName: string,
): KeyPair {
  const cert = values.get(certName) ?? '';
  const key = values.get(keyName) ?? '';
  return { certName, keyName, cert, key, chain: certificatesIn(certName), privateKey: privateKeyIn(keyName) };
}

/** Returns true if the Secret holds no certificate or private key, and every key that we would write is blank. */
function isPlaceholder(values: SecretData, layout: KeyLayout): boolean {
  return ![...values.values()].some(looksLikeKeyMaterial) && nonBlankKeys(values, layout).length === 0;
}

/** Returns the keys that we would write and that already hold more than whitespace. */
export function nonBlankKeys(values: SecretData, layout: KeyLayout): string[] {
  return [...layoutKeys(layout), ...Object.values(STAGED_KEYS)].filter((name) => hasValue(values, name));
}

/** Returns the state with the occupied keys added to the layout, so that they will be overwritten. */
export function withOccupiedKeys(state: SecretState): SecretState {
  return { ...state, layout: perRole((role) => [...new Set([...state.layout[role], ...state.occupiedKeys[role]])]) };
}

function isFromKubeWebhookCertgen(
  secret: KubeObject,
  { cas: [ca] }: SecretBundle,
  { chain: [leaf] }: KeyPair,
): boolean {
  if (certificateNameOf(secret)) return false;
  if (ca?.x509.subject === UPSTREAM_CA_SUBJECT || leaf?.x509.issuer === UPSTREAM_CA_SUBJECT) return true;
  if (!ca || !leaf) return false;
  // Older releases gave the CA and the leaf the same subject, which was either empty or "O=nil".
  const caSubject = ca.x509.subject ?? '';
  const leafSubject = leaf.x509.subject ?? '';
  const hasLegacySubjects = caSubject === leafSubject && (caSubject === '' || caSubject === 'O=nil');
  // A self-signed leaf that is its own CA also has matching subjects, but kube-webhook-certgen never issued those.
  return hasLegacySubjects && ca.fingerprint !== leaf.fingerprint;
}

/** Returns the name of the cert-manager Certificate for which the Secret was written. The Certificate may be gone. */
export function certificateNameOf(secret: KubeObject): string | undefined {
  return stringAt(secret, 'metadata', 'annotations', 'cert-manager.io/certificate-name');
}

export function liveValues({ bundle, live }: SecretState): Record<KeyRole, string> {
  return { ca: bundle.pem, cert: live.cert, key: live.key };
}

/** Returns the keys of the layout that do not hold the live value of their role. */
export function outdatedKeys(state: SecretState, layout: KeyLayout): string[] {
  const current = liveValues(state);
  return KEY_ROLES.flatMap((role) => layout[role].filter((name) => state.values.get(name) !== current[role]));
}

/**
 * Returns the keys that hold a copy of the certificate or private key, but that we do not update. A keystore is
 * encrypted, so it can only be recognised by its file extension.
 */
function unmanagedCopies({ values, layout, live, bundle }: SecretState): string[] {
  const written = [...layoutKeys(layout), ...Object.values(STAGED_KEYS)];
  // After a renewal and a drop, only its hosts show that a certificate once was the Secret's own.
  const isForSameHost = ({ hosts }: Certificate): boolean => [...hosts].some((host) => live.chain[0]?.hosts.has(host));
  const isCopy = (name: string, value: string): boolean =>
    /\.(p12|pfx|jks|der)$/i.test(name) ||
    (containsPrivateKey(value) && value.includes(live.key.trim())) ||
    (containsPrivateKey(value) && parseCertificates(value).some(isForSameHost)) ||
    issuersOf(parseCertificates(value), bundle.cas).length > 0;
  return [...values].filter(([name, value]) => !written.includes(name) && isCopy(name, value)).map(([name]) => name);
}

/** Returns the warning about the Secret's unmanaged copies, or undefined if it has none. */
export function unmanagedCopiesWarning(state: SecretState): { problem: string; remedy: string } | undefined {
  const copies = unmanagedCopies(state);
  if (copies.length === 0) return undefined;
  return {
    problem: `${state.name} has a copy of its CA, certificate or private key in ${quoteList(copies)}. Renewals by webhook-certgen do not update that copy, so calls to a server that uses it will fail once the previous CA is dropped or expires.`,
    remedy: `Configure the server to read "${state.live.certName}" and "${state.live.keyName}", and remove the copy from the Secret. If the copy is a plain PEM file, you can instead add its key to the list in --ca-name, --cert-name or --key-name.`,
  };
}

/** A Secret may be modified if webhook-certgen or kube-webhook-certgen wrote it, or if it is an empty placeholder. */
export function mayModify({ origin }: SecretState): boolean {
  return origin !== 'foreign' && origin !== 'newer-release';
}

/** Returns a message that says why a Secret that we do not manage is left unchanged, and what the user can do. */
export function notManagedMessage({ origin }: SecretState): string {
  return origin === 'newer-release'
    ? 'A newer release of webhook-certgen wrote the Secret, so this release does not change it. Use the newer release.'
    : 'The Secret is not managed by webhook-certgen, so it was not changed. Fix it with the tool that manages it, or take it over with --adopt.';
}

/** Says how another tool's Secret can get the CA that it lacks. */
export const ADD_CA_REMEDY =
  'Add the CA that signed the certificate to the Secret, under the key "ca.crt". If the CA is stored under another key, set --ca-name to that key.';

/** Says why a run without --ca-secret leaves the certificate alone, and which flag it needs. */
export function addCaSecretRemedy({ signer }: SecretState): string {
  const hint = signer?.secret ? ` The Secret's annotation says that the flag was --ca-secret=${signer.secret}.` : '';
  return `Your own CA signs the Secret's certificates, so a renewal needs --ca-secret.${hint} To go back to self-signed certificates, use --ca-secret=none.`;
}

/** Describes a live certificate that ends together with the user's CA. */
export function caExpiryMessage({ name, signer }: SecretState): { problem: string; remedy: string } {
  return {
    problem: `The CA in Secret ${signer?.secret} expires at ${formatTime(signer?.notAfter ?? 0)}, so the certificate in ${name} cannot be renewed beyond that time.`,
    remedy:
      'Put a CA that is valid for longer into that Secret. The next run with --ca-secret then renews the certificate.',
  };
}
