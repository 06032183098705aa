// Builds the updated Secret for each kind of change. Unrelated keys, labels, annotations and owners are preserved.

import { type FieldChange, listAt, objectAt, stringAt, withValue, withValues } from '../common/json.ts';
import { acceptsApiVersion, apiVersionOf } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { toBase64 } from '../kube/secret-data.ts';
import { excludeCertificates, formatCertificates, shortFingerprint } from '../pki/bundle.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import type { IssuedCertificate } from '../pki/issue.ts';
import type { Signer } from '../pki/signer.ts';
import { isSingleUse, liveCas, rebuildBundle } from './ca-retention.ts';
import { liveValidity } from './deadlines.ts';
import { formatLayout, KEY_ROLES, LAYOUT_ANNOTATION, STAGED_KEYS } from './layout.ts';
import {
  previousValidity,
  withDroppedCas,
  withLiveSince,
  withPreviousValidity,
  withReplaced,
  withSkippedPromotion,
  withStuckWorkloads,
} from './live-annotation.ts';
import type { SignerRecord } from './signer-record.ts';
import type { SecretState } from './state.ts';

interface PemKeyPair {
  cert: string;
  key: string;
}

interface SecretMetadata {
  label: Readonly<Record<string, string>>;
  annotation: Readonly<Record<string, string>>;
}

/** Returns the Secret with the bundle and the key pairs stored under their keys, and with its annotations updated. */
function withCertificates(
  state: SecretState,
  bundle: string,
  live: PemKeyPair,
  staged: PemKeyPair | undefined,
): KubeObject {
  const data = new Map(Object.entries(objectAt(state.secret, 'data')));
  const setKey = (name: string, value: string): void => {
    if (state.values.get(name) !== value) data.set(name, toBase64(value));
  };
  const contents = { ca: bundle, cert: live.cert, key: live.key };
  for (const role of KEY_ROLES) for (const name of state.layout[role]) setKey(name, contents[role]);
  for (const role of ['cert', 'key'] as const) {
    if (staged) setKey(STAGED_KEYS[role], staged[role]);
    else if (state.staged) data.delete(STAGED_KEYS[role]);
  }
  // Removed CAs are recorded. Otherwise a CA in a target that this Secret removed could not be told from one that the
  // Secret never had, as happens after it is restored from a backup.
  const removedCas =
    bundle === state.bundle.pem ? [] : excludeCertificates(state.bundle.cas, parseCertificates(bundle));
  const secret = withDroppedCas({ ...state.secret, data: Object.fromEntries(data) }, removedCas);
  return withValue(secret, ['metadata', 'annotations', LAYOUT_ANNOTATION], formatLayout(state.layout, state.signer));
}

/** Returns the Secret with its current certificates copied to every key of the layout. */
export function keepCertificates(state: SecretState): KubeObject {
  return withCertificates(state, state.bundle.pem, state.live, state.staged);
}

export function dropCas(state: SecretState, cas: Certificate[]): KubeObject {
  return withCertificates(
    state,
    formatCertificates(excludeCertificates(state.bundle.cas, cas)),
    state.live,
    state.staged,
  );
}

export function stageCertificate(
  state: SecretState,
  issued: IssuedCertificate,
  now: number,
  casInUse?: Certificate[],
): KubeObject {
  return withCertificates(state, rebuildBundle(state, now, issued.ca, casInUse), state.live, issued);
}

export function discardStaged(state: SecretState, now: number, casInUse?: Certificate[]): KubeObject {
  return withCertificates(state, rebuildBundle(state, now, '', casInUse), state.live, undefined);
}

/**
 * Returns the Secret with the staged key pair made live. The bundle is not pruned, because it has just been injected
 * into the targets and a second run must have nothing to write. If there are `stuckWorkloads`, their pods may still have
 * the certificate that the Secret records as the previous one, so that record stays.
 */
export function promoteStaged(state: SecretState, now: number, stuckWorkloads: string[] = []): KubeObject {
  const pair = state.staged ?? state.live;
  const next = withCertificates(state, state.bundle.pem, pair, undefined);
  return withSwitchRecorded(state, next, pair.chain[0], now, stuckWorkloads);
}

export function replaceCertificate(
  state: SecretState,
  issued: IssuedCertificate,
  now: number,
  casInUse?: Certificate[],
): KubeObject {
  const next = withCertificates(state, rebuildBundle(state, now, issued.ca, casInUse), issued, undefined);
  // The time is recorded only to schedule the drop of previous CAs, so it is not needed if there are none.
  if (state.bundle.cas.length === 0) return next;
  return withSwitchRecorded(state, next, parseCertificates(issued.cert)[0], now);
}

/** Records in `next` that `leaf` takes the place of the live certificate of `state`. */
function withSwitchRecorded(
  state: SecretState,
  next: KubeObject,
  leaf: Certificate | undefined,
  now: number,
  stuckWorkloads: string[] = [],
): KubeObject {
  const sharedCas = liveCas(state).filter((ca) => !isSingleUse(ca));
  const promoted = withStuckWorkloads(withSkippedPromotion(withLiveSince(next, leaf, now), false), stuckWorkloads);
  const recorded = withReplaced(promoted, state.live.chain[0], sharedCas, now);
  const keepsPrevious = stuckWorkloads.length > 0 && previousValidity(state.secret) !== undefined;
  return keepsPrevious ? recorded : withPreviousValidity(recorded, liveValidity(state), now);
}

/** Returns the Secret with the record of its signer, and with a bundle that starts with the signer's CAs and lacks `removed`. */
export function withSigner(
  state: SecretState,
  { trustedCas, notAfter }: Signer,
  record: Pick<SignerRecord, 'secret' | 'lifetime'>,
  removed: Certificate[],
): KubeObject {
  const others = excludeCertificates(state.bundle.cas, [...trustedCas, ...removed]);
  const recorded = { ...state, signer: { ...record, cas: trustedCas.map(shortFingerprint), notAfter } };
  return withCertificates(recorded, formatCertificates([...trustedCas, ...others]), state.live, state.staged);
}

/** Returns the Secret with the labels and annotations set, or the same object if it already has them all. */
export function withMetadata(secret: KubeObject, metadata: SecretMetadata): KubeObject {
  const changesTo = (field: string, entries: Readonly<Record<string, string>>): FieldChange[] =>
    Object.entries(entries).map(([key, value]) => [['metadata', field, key], value]);
  return withValues(secret, [...changesTo('labels', metadata.label), ...changesTo('annotations', metadata.annotation)]);
}

/**
 * Returns the Secret with an owner reference added, or the same object if it already has that owner. The reference does
 * not set blockOwnerDeletion, because that may require a permission on the owner.
 */
export function withOwner(secret: KubeObject, { kind, metadata: { name, uid } }: KubeObject): KubeObject {
  const references = listAt(secret, 'metadata', 'ownerReferences');
  if (references.some((reference) => stringAt(reference, 'uid') === uid)) return secret;
  const identity = { apiVersion: apiVersionOf(kind), kind, name };
  // An owner that was deleted and recreated differs only in its UID, so its stale reference is replaced.
  const others = references.filter((reference) =>
    Object.entries(identity).some(([field, value]) => stringAt(reference, field) !== value),
  );
  return withValue(secret, ['metadata', 'ownerReferences'], [...others, { ...identity, uid }]);
}

/**
 * Returns the Secret without its owner references to cert-manager Certificates. Kubernetes would otherwise delete the
 * Secret together with the Certificate.
 */
export function withoutCertificateOwners(secret: KubeObject): KubeObject {
  const references = listAt(secret, 'metadata', 'ownerReferences');
  const others = references.filter(
    (reference) =>
      stringAt(reference, 'kind') !== 'Certificate' ||
      !acceptsApiVersion('Certificate', stringAt(reference, 'apiVersion')),
  );
  return withValue(secret, ['metadata', 'ownerReferences'], others.length > 0 ? others : undefined);
}

/**
 * Returns the object with which to recreate the Secret with another type. Only the metadata that the API server sets is
 * removed.
 */
export function withSecretType(secret: KubeObject, type: string): KubeObject {
  const { uid, resourceVersion, creationTimestamp, generation, managedFields, selfLink, ...metadata } = secret.metadata;
  return { ...secret, metadata, type };
}
