// Which Secret a Service's pods serve, whoever made it.

import { type JsonObject, objectAt, textAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { secretsUsedBy, selects } from '../kube/pods.ts';
import { valuesOf } from '../kube/secret-data.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { covers } from '../pki/hosts.ts';
import { issuersOf, trusts } from '../pki/trust.ts';
import { STAGED } from '../secret/layout.ts';
import { isKnown, type Listed, listIn, type StoreAccess } from './services.ts';

/** These hold no certificate, and Helm's can be a megabyte each. */
const SKIPPED_TYPES = ['helm.sh/release.v1', 'kubernetes.io/service-account-token', 'kubernetes.io/dockerconfigjson'];
/** A self-signed certificate under such a key is a copy for clients, and may be out of date. */
const CA_KEY = /^ca(?:[._-]|$)/i;

/** A server's certificate, and the Secret that it is in. */
export interface Candidate {
  secret: KubeObject;
  leaf: Certificate;
  chain: Certificate[];
}

interface Pod {
  labels: JsonObject;
  secrets: string[];
}

export interface Holdings {
  candidates: Listed<Candidate>;
  pods: Listed<Pod>;
}

export async function readHoldings(source: StoreAccess, namespace: string): Promise<Holdings> {
  const fieldSelector = SKIPPED_TYPES.map((type) => `type!=${type}`).join(',');
  const candidates = await listIn(source, 'Secret', { namespace, fieldSelector }, candidatesIn);
  const worthAsking = isKnown(candidates) && candidates.length > 0;
  return { candidates, pods: worthAsking ? await listIn(source, 'Pod', { namespace }, runningPod) : undefined };
}

function candidatesIn(secret: KubeObject): Candidate[] {
  return [...valuesOf(secret)].flatMap(([key, value]) => {
    const chain = key === STAGED.cert || CA_KEY.test(key) ? [] : parseCertificates(value);
    const [leaf] = chain;
    // Some servers keep only a CA in their Secret, and sign their certificate in memory.
    return leaf && !(leaf.x509.ca && leaf.hosts.size === 0) ? { secret, leaf, chain } : [];
  });
}

function runningPod(pod: KubeObject): Pod[] {
  if (['Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase') ?? '')) return [];
  return [{ labels: objectAt(pod, 'metadata', 'labels'), secrets: secretsUsedBy(pod) }];
}

/** The names of the Secrets that the Service's pods mount. Undefined if no pod of it can be seen. */
export function mountedBy(service: KubeObject | undefined, pods: Listed<Pod>): Set<string> | undefined {
  const matchLabels = objectAt(service, 'spec', 'selector');
  if (!isKnown(pods) || Object.keys(matchLabels).length === 0) return undefined;
  const own = pods.filter(({ labels }) => selects({ matchLabels }, labels));
  return own.length > 0 ? new Set(own.flatMap(({ secrets }) => secrets)) : undefined;
}

/**
 * What the pods mount comes first, so that a leftover cannot hide a mismatch. A certificate for other hosts counts only
 * if the bundle's CA signed it, as after the Service was renamed.
 */
export function findSecret(
  candidates: Candidate[],
  mounted: Set<string> | undefined,
  host: string,
  cas: Certificate[],
  now: number,
): Candidate | undefined {
  const isMounted = ({ secret }: Candidate): boolean => mounted?.has(secret.metadata.name) ?? false;
  const forHost = ({ leaf }: Candidate): boolean => covers(leaf.hosts, host);
  const signed = ({ chain }: Candidate): boolean => issuersOf(chain, cas).length > 0;
  const preferences: ((candidate: Candidate) => boolean)[] = [
    (candidate) => isMounted(candidate) && forHost(candidate),
    (candidate) => isMounted(candidate) && signed(candidate),
    forHost,
    (candidate) => !mounted && signed(candidate),
  ];
  for (const preference of preferences) {
    const found = candidates.filter(preference);
    // Among equals, doubt is no reason for an alarm.
    if (found.length > 0) return found.find(({ chain }) => trusts(cas, chain, now)) ?? found[0];
  }
  return undefined;
}
