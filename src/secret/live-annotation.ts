// Reads and writes the annotation that records when the live certificate became live, which certificates came before it,
// and which CAs the Secret has dropped.

import { fieldAt, type JsonObject, listAt, objectAt, parseJson, stringAt, withValue } from '../common/json.ts';
import { SECOND } from '../common/time.ts';
import type { KubeObject } from '../kube/objects.ts';
import { shortFingerprint } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import type { Validity } from './deadlines.ts';

export const LIVE_ANNOTATION = 'webhook-certgen/live';
const ANNOTATION_PATH = ['metadata', 'annotations', LIVE_ANNOTATION];
const MAX_DROPPED_CAS = 32;

function readLiveAnnotation(secret: KubeObject): JsonObject {
  return objectAt(parseJson(stringAt(secret, ...ANNOTATION_PATH) ?? ''));
}

/** Returns the Secret with these fields of the annotation set. A field whose value is undefined is removed. */
function withFields(secret: KubeObject, fields: JsonObject): KubeObject {
  return withValue(secret, ANNOTATION_PATH, JSON.stringify({ ...readLiveAnnotation(secret), ...fields }));
}

/**
 * Returns the time at which the certificate became live, or undefined if the annotation is not about this certificate.
 * That can happen because a release that predates the annotation renews without updating it.
 */
export function liveSince(secret: KubeObject, leaf: Certificate | undefined): number | undefined {
  const record = readLiveAnnotation(secret);
  const since = Date.parse(stringAt(record, 'since') ?? '');
  return leaf && record.certificate === leaf.fingerprint && !Number.isNaN(since) ? since : undefined;
}

export function withLiveSince(secret: KubeObject, leaf: Certificate | undefined, since: number): KubeObject {
  return withFields(secret, { certificate: leaf?.fingerprint, since: new Date(since).toISOString() });
}

/** Returns the validity of the replaced certificate that a server may still present. Its CA may be valid for longer. */
export function previousValidity(secret: KubeObject): Validity | undefined {
  const record = fieldAt(readLiveAnnotation(secret), 'previous');
  const notAfter = Date.parse(stringAt(record, 'expires') ?? '');
  const lifetime = Number(fieldAt(record, 'lifetimeSeconds')) * SECOND;
  return Number.isFinite(notAfter + lifetime) ? { notAfter, lifetime } : undefined;
}

/** Records a certificate that is being replaced, unless an earlier one is still valid and expires first. */
export function withPreviousValidity(secret: KubeObject, replaced: Validity | undefined, now: number): KubeObject {
  const recorded = previousValidity(secret);
  if (!replaced || (recorded && recorded.notAfter > now && recorded.notAfter < replaced.notAfter)) return secret;
  const previous = { expires: new Date(replaced.notAfter).toISOString(), lifetimeSeconds: replaced.lifetime / SECOND };
  return withFields(secret, { previous });
}

/** Returns the names of the workloads of --restart whose rollout was stuck when the live certificate became live. */
export function stuckWorkloadNames(secret: KubeObject): string[] {
  return listAt(readLiveAnnotation(secret), 'stuck').map(String);
}

export function withStuckWorkloads(secret: KubeObject, names: string[]): KubeObject {
  return withFields(secret, { stuck: names.length > 0 ? names : undefined });
}

/** Returns true if the live certificate has replaced a lost or unusable one in one step, without the checks of a promotion. */
export function skippedPromotion(secret: KubeObject): boolean {
  return readLiveAnnotation(secret).skippedPromotion === true;
}

export function withSkippedPromotion(secret: KubeObject, isSkipped: boolean): KubeObject {
  return withFields(secret, { skippedPromotion: isSkipped || undefined });
}

/** Returns false if the Secret records that another certificate has been replaced more recently than this one. */
export function mayHaveBeenReplacedLast(secret: KubeObject, leaf: Certificate): boolean {
  const { replaced = shortFingerprint(leaf) } = readLiveAnnotation(secret);
  return replaced === shortFingerprint(leaf);
}

/** Returns the last expiry of the replaced certificates from each CA that signs more than one, by short fingerprint. */
export function replacedUnderCas(secret: KubeObject, validAt = 0): Record<string, number> {
  const recorded = Object.entries(objectAt(readLiveAnnotation(secret), 'replacedUnder'));
  const expiries = recorded.map(([id, time]) => [id, Date.parse(String(time))] as const);
  return Object.fromEntries(expiries.filter(([, notAfter]) => notAfter >= validAt));
}

/** Records that `leaf` is being replaced. `sharedCas` are its CAs, if those may sign other certificates too. */
export function withReplaced(
  secret: KubeObject,
  leaf: Certificate | undefined,
  sharedCas: Certificate[],
  now: number,
): KubeObject {
  // An expired certificate may come from a backup, in which case the servers have a later one from the same CA.
  const lastExpiry = leaf && leaf.notAfter < now ? now + leaf.lifetime : (leaf?.notAfter ?? 0);
  const recorded = withFields(secret, { replaced: leaf && shortFingerprint(leaf) });
  return withReplacedUnder(recorded, sharedCas, lastExpiry, now);
}

/** Records that a certificate from each of these CAs may be valid until `lastExpiry`, and forgets those that have expired. */
export function withReplacedUnder(secret: KubeObject, cas: Certificate[], lastExpiry: number, now: number): KubeObject {
  const expiries = replacedUnderCas(secret, now);
  for (const id of cas.map(shortFingerprint)) expiries[id] = Math.max(expiries[id] ?? 0, lastExpiry);
  const times = Object.entries(expiries).map(([id, notAfter]) => [id, new Date(notAfter).toISOString()]);
  return withFields(secret, { replacedUnder: times.length > 0 ? Object.fromEntries(times) : undefined });
}

/** Returns the short fingerprints of the CAs that the Secret has dropped. */
export function droppedCaIds(secret: KubeObject): string[] {
  return listAt(readLiveAnnotation(secret), 'dropped').map(String);
}

export function withDroppedCas(secret: KubeObject, cas: Certificate[]): KubeObject {
  if (cas.length === 0) return secret;
  const dropped = [...droppedCaIds(secret), ...cas.map(shortFingerprint)].slice(-MAX_DROPPED_CAS);
  return withFields(secret, { dropped });
}
