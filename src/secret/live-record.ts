// The annotation that says since when the live certificate has been live.
import { listAt, parseJson, textAt, withValue } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Certificate } from '../pki/certificate.ts';

export const LIVE_ANNOTATION = 'webhook-certgen/live';

export interface LiveRecord {
  since: number;
  /** The ids of the CAs that have been dropped since then. A shared entry may not have them on record as this Secret's. */
  dropped: string[];
}

/** Undefined if it is about another certificate: a release that does not know the annotation leaves it as it is. */
export function readLiveRecord(secret: KubeObject, leaf: Certificate | undefined): LiveRecord | undefined {
  const record = parseJson(textAt(secret, 'metadata', 'annotations', LIVE_ANNOTATION) ?? '');
  const since = Date.parse(textAt(record, 'since') ?? '');
  if (!leaf || textAt(record, 'certificate') !== leaf.fingerprint || Number.isNaN(since)) return undefined;
  return { since, dropped: listAt(record, 'dropped').map(String) };
}

export function withLiveRecord(
  secret: KubeObject,
  leaf: Certificate | undefined,
  { since, dropped }: LiveRecord,
): KubeObject {
  const record = {
    certificate: leaf?.fingerprint,
    since: new Date(since).toISOString(),
    ...(dropped.length > 0 && { dropped }),
  };
  return withValue(secret, ['metadata', 'annotations', LIVE_ANNOTATION], JSON.stringify(record));
}
