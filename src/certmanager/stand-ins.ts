// From the Certificates of a stream to the Secrets that stand in for them, each with its targets.

import { groupBy } from '../common/collections.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { type KubeObject, nameOf, type Ref, refOf } from '../kube/objects.ts';
import type { SecretUse } from '../kube/pods.ts';
import { canonicalHost, covers } from '../pki/hosts.ts';
import { type Entry, entriesOf } from '../targets/entries.ts';
import { injectionOf } from '../targets/injection.ts';
import type { TargetRef } from '../targets/selection.ts';
import {
  type CertificateSpec,
  CORRECT_IT,
  KEEP_CERT_MANAGER,
  malformed,
  type Overridden,
  pathOf,
  type Refusal,
  unsupported,
} from './certificate.ts';
import type { Issuers } from './issuers.ts';

export interface StandIn {
  certificate: CertificateSpec;
  /** The entries that are to trust it. It may have none. */
  callers: { ref: TargetRef; entry: Entry }[];
  /** It shares a target with another leaf of its CA, so its entries are selected by Service. */
  sharesTarget: boolean;
  mounts: Mount[];
}

/** A workload that uses a Secret. */
export interface Mount extends SecretUse {
  workload: Ref;
}

export interface Installation {
  certificates: CertificateSpec[];
  issuers: Issuers;
  targets: KubeObject[];
  mountsOf(certificate: CertificateSpec): Mount[];
}

export function planStandIns(
  installation: Installation,
  overridden: Overridden,
): { standIns: StandIn[]; refusals: Refusal[] } {
  const { certificates, issuers, targets, mountsOf } = installation;
  const standIns = certificates
    .filter((certificate) => !issuers.cas.has(certificate))
    .map((certificate): StandIn => ({ certificate, callers: [], sharesTarget: false, mounts: mountsOf(certificate) }));

  // An annotation that names a CA means its leaves.
  const served = new Map<CertificateSpec, StandIn[]>(certificates.map((certificate) => [certificate, []]));
  for (const standIn of standIns) {
    const chain = issuers.chainOf(standIn.certificate);
    for (const certificate of [standIn.certificate, ...(Array.isArray(chain) ? chain : [])])
      served.get(certificate)?.push(standIn);
  }

  const bySecret = groupBy(certificates, ({ ref, secretName }) => pathOf({ ...ref, name: secretName }));
  const refusals: Refusal[] = [];
  const byName = new Map(certificates.map((certificate) => [pathOf(certificate.ref), certificate]));
  for (const target of targets) {
    const injection = injectionOf(target);
    // An annotated CRD with no conversion webhook is no target.
    if (!injection || entriesOf(target).length === 0) continue;
    const { annotation, source, value } = injection;
    const named = source === 'Secret' ? bySecret.get(value)?.[0] : byName.get(value);
    let refusal: Refusal | undefined;
    if (source === 'cluster')
      refusal = { reason: `its annotation ${annotation} asks for the cluster's own CA`, remedy: KEEP_CERT_MANAGER };
    else if (named) refusal = assign(target, named, served.get(named) ?? []);
    else {
      const reason = `its annotation ${annotation} names ${JSON.stringify(value)}, and no Certificate here is for that`;
      refusal = { reason, remedy: 'Pass that Certificate too, or check its namespace and --namespace.' };
    }
    if (refusal) refusals.push({ object: nameOf(refOf(target)), ...refusal });
  }
  const ofCertificates = [...bySecret.values()].flatMap((same) =>
    same.flatMap((certificate) => {
      const rival = same.find((other) => other !== certificate);
      const own = refusalsOf(certificate, rival, served.get(certificate) ?? [], installation, overridden);
      return own.map((refusal) => ({ object: certificate.name, ...refusal }));
    }),
  );
  return { standIns, refusals: [...ofCertificates, ...refusals] };
}

function refusalsOf(
  certificate: CertificateSpec,
  rival: CertificateSpec | undefined,
  leaves: StandIn[],
  { issuers, mountsOf }: Installation,
  overridden: Overridden,
): Refusal[] {
  const refusals = malformed(certificate);
  if (refusals.length > 0) return refusals;
  const chain = issuers.chainOf(certificate);
  if (!Array.isArray(chain)) refusals.push(chain);
  if (rival) refusals.push({ reason: `${rival.name} is for the same Secret`, remedy: CORRECT_IT });
  if (!issuers.cas.has(certificate)) return [...refusals, ...unsupported(certificate, overridden)];

  // Each leaf gets a CA of its own, whose key is thrown away.
  const [mount] = mountsOf(certificate);
  if (mount)
    refusals.push({ reason: `it is a CA, and ${nameOf(mount.workload)} mounts its Secret`, remedy: KEEP_CERT_MANAGER });
  const sign = whyPeers(leaves);
  if (sign) {
    const names = leaves.map((leaf) => leaf.certificate.ref.name).join(', ');
    refusals.push({
      reason: `it is a CA whose leaves must trust each other, as ${sign} (${names})`,
      remedy: KEEP_CERT_MANAGER,
    });
  }
  return refusals;
}

/** What shows that the leaves of one CA are for calling each other. */
function whyPeers(leaves: StandIn[]): string | undefined {
  if (leaves.length < 2) return undefined;
  if (leaves.some((leaf) => leaf.certificate.clientAuth)) return "one is a client's";
  const isSpread = countWorkloads(leaves.flatMap(({ mounts }) => mounts)) > 1;
  const isUncalled = leaves.some(({ callers }) => callers.length === 0);
  return isSpread && isUncalled ? 'different workloads mount them and not all serve a webhook' : undefined;
}

export function countWorkloads(mounts: Mount[]): number {
  return new Set(mounts.map(({ workload }) => nameOf(workload))).size;
}

/** Gives each entry of the target to a leaf: the only one, or else the one for its host. */
function assign(target: KubeObject, named: CertificateSpec, leaves: StandIn[]): Refusal | undefined {
  const ref = { kind: target.kind as TargetKind, name: target.metadata.name };
  const isFor = ({ certificate }: StandIn, { host = '' }: Entry): boolean =>
    covers(new Set(certificate.hosts.flatMap((name) => canonicalHost(name) ?? [])), host);
  const owners = new Set<StandIn>();
  for (const entry of entriesOf(target)) {
    const leaf = leaves.length === 1 ? leaves[0] : leaves.find((candidate) => isFor(candidate, entry));
    if (!leaf)
      return {
        reason: `it calls ${entry.host}, and ${named.name} signs no Certificate here for that`,
        remedy: KEEP_CERT_MANAGER,
      };
    leaf.callers.push({ ref, entry });
    owners.add(leaf);
  }
  for (const leaf of owners) leaf.sharesTarget ||= owners.size > 1;
  return undefined;
}

/** Selection by Service reaches only the Services of the Secret's own namespace. */
export function unselectable({ certificate, callers, sharesTarget }: StandIn): Refusal[] {
  const stray = sharesTarget && callers.find(({ entry }) => entry.service?.namespace !== certificate.ref.namespace);
  if (!stray) return [];
  const reason = `it shares a target with another Certificate, and is called at ${stray.entry.host}, which is no Service of its namespace`;
  return [{ object: certificate.name, reason, remedy: 'Give each Certificate a target of its own.' }];
}
