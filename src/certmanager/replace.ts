// Removes cert-manager's objects and annotations from the manifests, and works out what replaces each Certificate.

import type { ManifestSet } from '../backends/files/manifest-store.ts';
import type { Workspace } from '../backends/workspace.ts';
import { groupBy } from '../common/collections.ts';
import { Failure, isFailure } from '../common/failure.ts';
import { CERT_MANAGER_PATTERN, POD_KINDS, TARGET_KINDS } from '../kube/kinds.ts';
import { displayName, type KubeObject, refOf } from '../kube/objects.ts';
import { secretUsesOf } from '../kube/pods.ts';
import { listAll, type Store } from '../kube/store.ts';
import type { Options } from '../options/flags.ts';
import { caSecretRefOf } from '../options/options.ts';
import { shortWindowFailure } from '../secret/plan.ts';
import { injectorAnnotationOf, withoutInjectorAnnotations } from '../targets/other-injectors.ts';
import { namespacedName, namespacedSecretName, readCertificate } from './certificate-spec.ts';
import { Issuers } from './issuers.ts';
import { listIfReadable, warnAboutLimitations } from './limitations.ts';
import {
  BUNDLED_CERT_MANAGER,
  findOtherCertManagerUses,
  isCertManagerWebhook,
  REPLACEABLE_KINDS,
} from './other-uses.ts';
import { type Installation, planReplacements, type Replacement } from './replacements.ts';
import { flagsFor, optionsFor, type ReplacementWithOptions, usesCertificateLifetime } from './to-options.ts';
import { FIX_MANIFEST_REMEDY, failIfUnsupported, type Unsupported } from './unsupported.ts';

/** Returns a replacement for each leaf Certificate. Throws if anything in the manifests still needs cert-manager. */
export async function replaceCertificates(workspace: Workspace): Promise<ReplacementWithOptions[]> {
  const { command, cliOptions, log } = workspace;
  const manifests = workspace.manifests as ManifestSet;
  const certManagerObjects = await listAll(manifests.store, REPLACEABLE_KINDS);
  const annotatedTargets = await listAnnotatedTargets(manifests.store);
  if (!certManagerObjects.some(isCertificate)) {
    reportNoCertificates(workspace, annotatedTargets);
    return [];
  }

  const installation = await readInstallation(workspace, certManagerObjects, annotatedTargets);
  const plan = planReplacements(installation, (replacement) => ({
    keyType: cliOptions.keyType !== undefined,
    lifetime: !usesCertificateLifetime(flagsFor(workspace, replacement)),
  }));

  for (const object of certManagerObjects) await manifests.store.delete(object);
  for (const target of annotatedTargets) await manifests.store.update(target, withoutInjectorAnnotations(target));

  const unsupported = [...(await findOtherCertManagerUses(manifests)), ...plan.unsupported];
  const unsupportedNames = new Set(unsupported.map(({ object }) => object));
  const supported = plan.replacements.filter(({ certificate }) => !unsupportedNames.has(certificate.name));
  const { replacements, invalid } = resolveOptions(workspace, supported);
  failIfUnsupported(log, [...unsupported, ...invalid]);
  if (replacements.length === 0) {
    reportNoCertificates(workspace, []);
    return [];
  }

  checkRestartWorkloads(cliOptions, replacements);
  if (command !== 'status') await warnAboutLimitations(workspace, replacements, annotatedTargets);
  return replacements;
}

function isCertificate({ kind }: KubeObject): boolean {
  return kind === 'Certificate';
}

/** Returns the targets that have one of cainjector's annotations, whatever its value. */
function listAnnotatedTargets(store: Store): Promise<KubeObject[]> {
  return listAll(store, TARGET_KINDS, {
    textPattern: CERT_MANAGER_PATTERN,
    filter: (target) => withoutInjectorAnnotations(target) !== target,
  });
}

async function readInstallation(
  workspace: Workspace,
  certManagerObjects: KubeObject[],
  annotatedTargets: KubeObject[],
): Promise<Installation> {
  const certificates = certManagerObjects.filter(isCertificate).map(readCertificate);
  const issuerObjects = certManagerObjects.filter((object) => !isCertificate(object));
  const workloads = await listIfReadable(workspace, POD_KINDS, { textPattern: /secret/i });
  const mounts = workloads.flatMap((object) =>
    secretUsesOf(object).map((use) => ({ ...use, workload: refOf(object) })),
  );
  const mountsBySecret = groupBy(mounts, ({ name, workload }) => namespacedName({ ...workload, name }));
  return {
    certificates,
    issuers: new Issuers(issuerObjects, certificates, ownCaOf(workspace)),
    annotatedTargets,
    mountsOf: (certificate) => mountsBySecret.get(namespacedSecretName(certificate)) ?? [],
  };
}

/**
 * Returns the value of --ca-secret for every Certificate. A Job looks for a name without a namespace in its own namespace.
 * `ensure` looks in the namespace that the manifests' objects have by default.
 */
function ownCaOf({ command, cliOptions }: Workspace): string | undefined {
  const ref = caSecretRefOf(cliOptions);
  return ref && command !== 'manifests' ? namespacedName(ref) : cliOptions.caSecret;
}

/** Adds the options to each replacement. A Certificate with a value that no flag accepts is returned as invalid. */
function resolveOptions(
  workspace: Workspace,
  planned: Replacement[],
): { replacements: ReplacementWithOptions[]; invalid: Unsupported[] } {
  const replacements: ReplacementWithOptions[] = [];
  const invalid: Unsupported[] = [];
  const { validity, renewBefore } = workspace.cliOptions;
  for (const replacement of planned) {
    // This is a mistake in the flags, and not in the Certificate.
    const shortWindow = shortWindowFailure(validity ?? replacement.certificate.duration, renewBefore);
    if (shortWindow && workspace.command !== 'status') throw shortWindow;
    try {
      replacements.push({ ...replacement, options: optionsFor(workspace, replacement) });
    } catch (error) {
      if (!isFailure(error, 'usage')) throw error;
      const reason = error.problem.replace(/\.$/, '');
      invalid.push({ object: replacement.certificate.name, reason, remedy: error.remedy || FIX_MANIFEST_REMEDY });
    }
  }
  return { replacements, invalid };
}

/** Throws if --restart names a workload that mounts none of the Certificates' Secrets. */
function checkRestartWorkloads({ restart }: Options, replacements: ReplacementWithOptions[]): void {
  for (const workload of restart) {
    if (replacements.some(({ options }) => options.restart.includes(workload))) continue;
    throw new Failure(
      'usage',
      `${displayName(workload)} in --restart is not in the manifests, or does not mount the Secret of any Certificate.`,
      'Check the name, or remove it from --restart.',
    );
  }
}

/**
 * Throws, except that `manifests` only warns if no target asks cainjector for a CA. That lets a Helm post-renderer stay
 * configured for any chart and any values.
 */
function reportNoCertificates({ command, log }: Workspace, annotatedTargets: KubeObject[]): void {
  const bundled = annotatedTargets.filter(injectorAnnotationOf).find(isCertManagerWebhook);
  if (bundled) {
    const problem = `${displayName(refOf(bundled))} is part of cert-manager itself, and the manifests have no Certificate.`;
    throw new Failure('usage', problem, BUNDLED_CERT_MANAGER.remedy);
  }
  const remedy = 'check that the chart was rendered with its cert-manager option enabled.';
  const target = annotatedTargets.find(injectorAnnotationOf);
  if (target) {
    const problem = `${displayName(refOf(target))} has an annotation for cert-manager's CA injector, but the manifests have no Certificate.`;
    throw new Failure('usage', problem, `Add the Certificate to the manifests, or ${remedy}`);
  }
  if (command !== 'manifests') {
    const problem =
      '--secret-name is required, because the manifests have no cert-manager Certificate that names a Secret.';
    throw new Failure('usage', problem, `Set --secret-name, or ${remedy}`);
  }
  log.warn(
    `The manifests have no cert-manager Certificate to replace, so no Job was added. If you expected a Job, ${remedy}`,
  );
}
