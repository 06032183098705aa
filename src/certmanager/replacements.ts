// Plans the Secret that replaces each leaf Certificate, and decides which entries of the targets get its CA.

import { groupBy } from '../common/collections.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import type { SecretUse } from '../kube/pods.ts';
import { canonicalHost, coversHost } from '../pki/hosts.ts';
import { type Entry, entriesOf } from '../targets/entries.ts';
import { type InjectorAnnotation, injectorAnnotationOf } from '../targets/other-injectors.ts';
import type { TargetRef } from '../targets/selection.ts';
import { malformedFields, type OverriddenSettings, unsupportedFields } from './certificate-checks.ts';
import { type CertificateSpec, namespacedName, namespacedSecretName } from './certificate-spec.ts';
import type { Issuers } from './issuers.ts';
import { BUNDLED_CERT_MANAGER, isCertManagerWebhook } from './other-uses.ts';
import { OR_USE_CERT_MANAGER, type Unsupported } from './unsupported.ts';

/** A leaf Certificate, with the objects that depend on the Secret that replaces it. */
export interface Replacement {
  certificate: CertificateSpec;
  /** The entries that get the Secret's CA. The list may be empty. */
  targetEntries: { ref: TargetRef; entry: Entry }[];
  /** True if another leaf of the same CA serves one of its targets too. Its entries are then selected by Service. */
  sharesTarget: boolean;
  mounts: SecretMount[];
  /** The Secret of the user's CA that signs the certificate, as a value of --ca-secret. */
  caSecret: string | undefined;
  /** True if the certificates from that CA appear to be used for mutual TLS. */
  usesMutualTls: boolean;
}

/** A workload's use of a Secret, in a volume or an environment variable. */
export interface SecretMount extends SecretUse {
  workload: ObjectRef;
}

/** The parts of the manifests that involve cert-manager. */
export interface Installation {
  certificates: CertificateSpec[];
  issuers: Issuers;
  /** The targets that have one of cainjector's annotations. */
  annotatedTargets: KubeObject[];
  /** Returns the uses of the Certificate's Secret. */
  mountsOf(certificate: CertificateSpec): SecretMount[];
}

/** Maps a leaf Certificate to its own replacement, and a CA Certificate to the replacements of all leaves below it. */
type LeavesByCertificate = Map<CertificateSpec, Replacement[]>;
type CertificatesBySecret = ReadonlyMap<string, CertificateSpec[]>;

export function planReplacements(
  installation: Installation,
  overriddenFor: (replacement: Replacement) => OverriddenSettings,
): { replacements: Replacement[]; unsupported: Unsupported[] } {
  const { certificates, issuers, mountsOf } = installation;
  const leafCertificates = certificates.filter((certificate) => !issuers.caCertificates.has(certificate));
  const replacements = leafCertificates.map((certificate): Replacement => {
    const chain = issuers.chainOf(certificate);
    const caSecret = 'reason' in chain ? undefined : chain.caSecret;
    return {
      certificate,
      targetEntries: [],
      sharesTarget: false,
      mounts: mountsOf(certificate),
      caSecret,
      usesMutualTls: false,
    };
  });
  const leaves = groupLeaves(installation, replacements);
  const bySecret = groupBy(certificates, namespacedSecretName);

  // The targets are assigned first, because the checks look at the entries that each leaf was given.
  const byOwnCa = groupBy(
    replacements.filter(({ caSecret }) => caSecret),
    ({ caSecret = '' }) => caSecret,
  );
  const unsupportedTargets = assignTargets(installation, leaves, bySecret, byOwnCa);
  for (const peers of byOwnCa.values())
    if (evidenceOfMutualTls(peers)) for (const peer of peers) peer.usesMutualTls = true;
  const unsupportedCertificates = checkCertificates(installation, leaves, bySecret, overriddenFor);
  const unselectable = replacements.flatMap(checkSelectableByService);
  return { replacements, unsupported: [...unsupportedCertificates, ...unsupportedTargets, ...unselectable] };
}

function groupLeaves({ certificates, issuers }: Installation, replacements: Replacement[]): LeavesByCertificate {
  const leaves: LeavesByCertificate = new Map(certificates.map((certificate) => [certificate, []]));
  for (const replacement of replacements) {
    const chain = issuers.chainOf(replacement.certificate);
    const cas = 'reason' in chain ? [] : chain.cas;
    for (const certificate of [replacement.certificate, ...cas]) leaves.get(certificate)?.push(replacement);
  }
  return leaves;
}

/**
 * Adds the entries of each annotated target to the replacement that its annotation refers to. An annotation that names
 * a CA refers to that CA's leaves. Returns the targets that could not be assigned.
 */
function assignTargets(
  { certificates, annotatedTargets }: Installation,
  leaves: LeavesByCertificate,
  bySecret: CertificatesBySecret,
  byOwnCa: ReadonlyMap<string, Replacement[]>,
): Unsupported[] {
  const byName = new Map(certificates.map((certificate) => [namespacedName(certificate.ref), certificate]));
  const assignTarget = (target: KubeObject): Unsupported | undefined => {
    const injection = injectorAnnotationOf(target);
    // An annotated CRD that has no conversion webhook needs no CA.
    if (!injection || entriesOf(target).length === 0) return undefined;
    const { annotation, source, value } = injection;
    if (source === 'cluster')
      return {
        reason: `its annotation ${annotation} requests the API server's own CA`,
        remedy: `Remove the annotation, ${OR_USE_CERT_MANAGER}`,
      };

    const [ofSecret] = bySecret.get(value) ?? [];
    const ofName = byName.get(value);
    const certificate = source === 'Secret' ? ofSecret : ofName;
    if (certificate) return assignEntries(target, certificate.name, leaves.get(certificate) ?? []);
    const ofOwnCa = source === 'Secret' && byOwnCa.get(value);
    if (ofOwnCa) return assignEntries(target, `the CA in Secret ${value}`, ofOwnCa);
    if (isCertManagerWebhook(target)) return BUNDLED_CERT_MANAGER;
    return explainUnresolvedAnnotation(injection, ofSecret ?? ofName);
  };

  const unsupported: Unsupported[] = [];
  for (const target of annotatedTargets) {
    const problem = assignTarget(target);
    if (problem) unsupported.push({ object: displayName(refOf(target)), ...problem });
  }
  return unsupported;
}

/** `intended` is a Certificate that the annotation would refer to, had it not confused a Certificate with its Secret. */
function explainUnresolvedAnnotation(
  { annotation, source, value }: InjectorAnnotation,
  intended: CertificateSpec | undefined,
): Unsupported {
  const names = `its annotation ${annotation} names ${JSON.stringify(value)}`;
  if (!intended)
    return {
      reason: `${names}, which matches no Certificate in the manifests`,
      remedy:
        source === 'Secret'
          ? 'If a Certificate creates that Secret, add it to the manifests, or check its namespace and --namespace. Otherwise, install these manifests with cert-manager.'
          : 'Add that Certificate to the manifests, or check its namespace and --namespace.',
    };
  if (source === 'Secret')
    return {
      reason: `${names}, which is a Certificate and not a Secret`,
      remedy: `Change the annotation's value to ${namespacedSecretName(intended)}.`,
    };
  return {
    reason: `${names}, which is the Secret of ${intended.name} and not a Certificate`,
    remedy: `Change the annotation's value to ${namespacedName(intended.ref)}.`,
  };
}

/**
 * Adds each entry of the target to the only leaf, or else to the leaf that covers the entry's host. Returns the problem
 * if an entry has no such leaf. `referenced` describes what the target's annotation names.
 */
function assignEntries(target: KubeObject, referenced: string, leaves: Replacement[]): Unsupported | undefined {
  const ref = { kind: target.kind as TargetKind, name: target.metadata.name };
  const assignedLeaves = new Set<Replacement>();
  for (const entry of entriesOf(target)) {
    const leaf = leaves.length === 1 ? leaves[0] : leaves.find(({ certificate }) => coversEntry(certificate, entry));
    if (!leaf)
      return {
        reason: `it calls ${entry.host}, but ${referenced} signs no Certificate for that host`,
        remedy: `Add a Certificate for that host, ${OR_USE_CERT_MANAGER}`,
      };
    leaf.targetEntries.push({ ref, entry });
    assignedLeaves.add(leaf);
  }
  if (assignedLeaves.size > 1) for (const leaf of assignedLeaves) leaf.sharesTarget = true;
  return undefined;
}

function coversEntry({ hosts }: CertificateSpec, entry: Entry): boolean {
  const canonicalHosts = new Set(hosts.flatMap((host) => canonicalHost(host) ?? []));
  return coversHost(canonicalHosts, entry.host ?? '');
}

/** Returns every reason why a Certificate cannot be replaced. A malformed Certificate gets no further checks. */
function checkCertificates(
  { issuers, mountsOf }: Installation,
  leaves: LeavesByCertificate,
  bySecret: CertificatesBySecret,
  overriddenFor: (replacement: Replacement) => OverriddenSettings,
): Unsupported[] {
  const checkCertificate = (certificate: CertificateSpec): Unsupported[] => {
    const malformed = malformedFields(certificate);
    if (malformed.length > 0) return malformed;

    const problems: Unsupported[] = [];
    const chain = issuers.chainOf(certificate);
    if ('reason' in chain) problems.push(chain);
    const duplicate = bySecret.get(namespacedSecretName(certificate))?.find((candidate) => candidate !== certificate);
    if (duplicate)
      problems.push({
        reason: `${duplicate.name} uses the same Secret`,
        remedy: 'Give each Certificate its own secretName.',
      });
    const replacements = leaves.get(certificate) ?? [];
    if (issuers.caCertificates.has(certificate))
      problems.push(...checkCaIsUnneeded(mountsOf(certificate), replacements));
    else problems.push(...replacements.flatMap((own) => unsupportedFields(certificate, overriddenFor(own))));
    return problems;
  };

  const unsupported: Unsupported[] = [];
  for (const certificate of [...bySecret.values()].flat()) {
    for (const problem of checkCertificate(certificate)) unsupported.push({ object: certificate.name, ...problem });
  }
  return unsupported;
}

/**
 * Returns the reasons why a CA Certificate cannot be omitted. It is never issued: each leaf is signed by the user's CA,
 * or gets a CA of its own, whose key is thrown away.
 */
function checkCaIsUnneeded([mount]: SecretMount[], leaves: Replacement[]): Unsupported[] {
  const problems: Unsupported[] = [];
  if (mount)
    problems.push({
      reason: `it is a CA, and ${displayName(mount.workload)} mounts its Secret`,
      remedy: `webhook-certgen does not create a Secret for a CA. Remove the mount, ${OR_USE_CERT_MANAGER}`,
    });
  const evidence = evidenceOfMutualTls(leaves.filter(({ caSecret }) => !caSecret));
  if (evidence) {
    const names = leaves.map((leaf) => leaf.certificate.ref.name).join(', ');
    problems.push({
      reason: `it is the shared CA of Certificates that appear to be used for mutual TLS (${names})`,
      remedy: `${evidence} webhook-certgen gives each Certificate its own CA, so they would not trust each other. To sign them all with one CA of your own, add --ca-secret. Otherwise, install these manifests with cert-manager.`,
    });
  }
  return problems;
}

/** Returns a sentence that says why the leaves of one CA seem to be used for calling each other, or undefined. */
function evidenceOfMutualTls(leaves: Replacement[]): string | undefined {
  if (leaves.length < 2) return undefined;
  if (leaves.some((leaf) => leaf.certificate.clientAuth)) return 'One of them is a client certificate.';
  const hasSeveralWorkloads = countWorkloads(leaves.flatMap(({ mounts }) => mounts)) > 1;
  const hasLeafWithoutTarget = leaves.some(({ targetEntries }) => targetEntries.length === 0);
  if (hasSeveralWorkloads && hasLeafWithoutTarget)
    return 'Different workloads mount them, and not all of them serve a webhook.';
  return undefined;
}

export function countWorkloads(mounts: SecretMount[]): number {
  return new Set(mounts.map(({ workload }) => displayName(workload))).size;
}

/** Checks that --service can select a shared target's entries. It matches only Services in the Secret's namespace. */
function checkSelectableByService({ certificate, targetEntries, sharesTarget }: Replacement): Unsupported[] {
  if (!sharesTarget) return [];
  const unselectable = targetEntries.find(({ entry }) => entry.service?.namespace !== certificate.ref.namespace);
  if (!unselectable) return [];
  const reason = `it shares a target with another Certificate, and its host ${unselectable.entry.host} is not a Service in its namespace`;
  return [{ object: certificate.name, reason, remedy: 'Use a separate webhook configuration for each Certificate.' }];
}
