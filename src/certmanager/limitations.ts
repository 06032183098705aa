// Warns about what cert-manager would have done and webhook-certgen does not. These are not errors, because the
// manifests do not show whether the operator depends on them.

import type { Workspace } from '../backends/workspace.ts';
import { groupBy } from '../common/collections.ts';
import { catchFailure, Failure } from '../common/failure.ts';
import { listAt } from '../common/json.ts';
import { quoteList } from '../common/text.ts';
import { formatDuration } from '../common/time.ts';
import { CERT_MANAGER_PATTERN, isTargetKind, type Kind, TARGET_KINDS, WORKLOAD_KINDS } from '../kube/kinds.ts';
import { displayName, type KubeObject, refOf } from '../kube/objects.ts';
import { hasValue, secretData } from '../kube/secret-data.ts';
import { type ListOptions, listAll } from '../kube/store.ts';
import { caSecretRefOf, runsRepeatedly, secretRefOf, suggestedCommand } from '../options/options.ts';
import { kubectlName } from '../options/value-parsers.ts';
import { TLS_KEYS } from '../secret/layout.ts';
import { DEFAULT_VALIDITY } from '../secret/plan.ts';
import { entriesOf, hasTlsEntries } from '../targets/entries.ts';
import { CERT_MANAGER_GROUP_PATTERN, namespacedName } from './certificate-spec.ts';
import { isMountedBy, type ReplacementWithOptions } from './to-options.ts';

/** Matches one of cainjector's annotations in YAML text, unless it is in a comment. */
const INJECTOR_ANNOTATION_PATTERN =
  /^[^#\n]*(?:cert-manager\.io|certmanager\.k8s\.io)\/inject-(?:ca-from|apiserver-ca)/m;
const IGNORED_SPEC_FIELDS = ['renewal', 'signatureAlgorithm'];

/**
 * Lists objects of the manifests for an optional check. If one cannot be parsed, this warns and returns an empty list
 * instead of failing, because kubectl accepts some YAML that webhook-certgen does not.
 */
export async function listIfReadable(
  { manifests, log }: Workspace,
  kinds: readonly Kind[],
  options: ListOptions,
): Promise<KubeObject[]> {
  const objects = manifests ? await catchFailure(listAll(manifests.store, kinds, options), 'input') : [];
  if (!(objects instanceof Failure)) return objects;
  log.warn(`Some objects could not be checked for a dependency on cert-manager. ${objects.message}`);
  return [];
}

export async function warnAboutLimitations(
  workspace: Workspace,
  replacements: ReplacementWithOptions[],
  annotatedTargets: KubeObject[],
): Promise<void> {
  for (const replacement of replacements) {
    warnAboutCertificate(workspace, replacement);
    if (replacement.targetEntries.length === 0 && !replacement.usesMutualTls)
      warnAboutMissingTargets(workspace, replacement);
    warnAboutMountsThatNeverUpdate(workspace, replacement);
    await warnAboutUnwrittenKeys(workspace, replacement);
  }
  await warnAboutUnannotatedTargets(workspace, replacements, annotatedTargets);
  warnAboutEmbeddedAnnotations(workspace);
  await warnAboutRolesThatCreateCertificates(workspace);
}

function warnAboutCertificate(
  { log, cliOptions }: Workspace,
  { certificate, options, targetEntries }: ReplacementWithOptions,
): void {
  const { name, spec, duration } = certificate;
  if (cliOptions.interval && targetEntries.length === 0)
    log.info(`${name} has no target whose caBundle could need a repair, so it gets a Job instead of a Deployment.`);
  if (options.validity === DEFAULT_VALIDITY && !runsRepeatedly(options))
    log.info(
      `Nothing is scheduled to renew ${name}, so its certificate is valid for ${caSecretRefOf(options) ? 'as long as your CA' : '100 years'} instead of ${formatDuration(duration)}. To enable renewals, use "manifests" with --schedule.`,
    );
  for (const field of IGNORED_SPEC_FIELDS) if (spec[field]) log.warn(`${name} has spec.${field}, which is ignored.`);
}

/** Says how a webhook that is added later can get the CA of a Certificate that has no target, and keep a valid one. */
function warnAboutMissingTargets(workspace: Workspace, replacement: ReplacementWithOptions): void {
  const { certificate } = replacement;
  const annotation = `cert-manager.io/inject-ca-from: ${namespacedName(certificate.ref)}`;
  workspace.log.warn(
    `No object in the manifests receives the CA of ${certificate.name}. If a webhook needs that CA, add its configuration to the manifests with the annotation "${annotation}". The remaining steps apply only if an operator creates the webhook at run time. ${adviceForOutsideWebhook(workspace, replacement)}`,
  );
}

/** Says how to inject the CA into a webhook that is not in the manifests. */
function adviceForOutsideWebhook(
  { command, mergesWithCluster }: Workspace,
  { options }: ReplacementWithOptions,
): string {
  const patch = suggestedCommand({ ...options, filename: [], live: undefined }, 'patch', '--validating-name=NAME');
  const runPatch = `Once the webhook exists, run this command with its name. For a mutating webhook, use --mutating-name: ${patch}`;
  // `ensure --live` finds the targets in the cluster before it renews, and waits until they trust the new CA.
  if (command !== 'manifests') return mergesWithCluster ? runPatch : `Use --live for every later deploy. ${runPatch}`;
  if (caSecretRefOf(options) || (options.validity ?? DEFAULT_VALIDITY) >= DEFAULT_VALIDITY) return runPatch;
  return `At each renewal, the Job fails until you have patched that webhook again. ${runPatch}`;
}

/** Warns about each workload that names a key which the Secret will not have, such as cert-manager's keystore.p12. */
async function warnAboutUnwrittenKeys(
  { manifests, log }: Workspace,
  { certificate, mounts, options }: ReplacementWithOptions,
): Promise<void> {
  const writtenKeys: string[] = Object.values(TLS_KEYS);
  const declaredSecret = await manifests?.store.get(secretRefOf(options));
  const declaredData = declaredSecret ? secretData(declaredSecret) : new Map();
  for (const [workload, uses] of groupBy(mounts, ({ workload }) => displayName(workload))) {
    const namedKeys = new Set(uses.flatMap(({ keys }) => keys));
    const missingKeys = [...namedKeys].filter((key) => !writtenKeys.includes(key) && !hasValue(declaredData, key));
    if (missingKeys.length > 0)
      log.warn(
        `${workload} reads ${quoteList(missingKeys)} from the Secret of ${certificate.name}, but webhook-certgen writes only ${quoteList(writtenKeys)}. The pods might not start. Change the workload to read only the keys that are written, or install these manifests with cert-manager.`,
      );
  }
}

function warnAboutMountsThatNeverUpdate(
  { log }: Workspace,
  { certificate, mounts, options }: ReplacementWithOptions,
): void {
  if (!runsRepeatedly(options)) return;
  for (const mount of mounts) {
    const canBeRestarted = WORKLOAD_KINDS.some((kind) => kind === mount.workload.kind);
    const isRestarted = options.restart.some((workload) => isMountedBy(mount, workload));
    if (mount.neverUpdates && canBeRestarted && !isRestarted)
      log.warn(
        `${displayName(mount.workload)} uses the Secret of ${certificate.name} through a subPath mount or an environment variable. Running pods will not receive a renewed certificate. Add --restart=${kubectlName(mount.workload)}.`,
      );
  }
}

/** Warns about each target that calls a Certificate's host, but has no annotation that asks for its CA. */
async function warnAboutUnannotatedTargets(
  workspace: Workspace,
  replacements: ReplacementWithOptions[],
  annotatedTargets: KubeObject[],
): Promise<void> {
  const certificatesByHost = new Map(
    replacements.flatMap(({ certificate }) => certificate.hosts.map((host) => [host.toLowerCase(), certificate])),
  );
  const annotatedNames = new Set(annotatedTargets.map((target) => displayName(refOf(target))));
  for (const target of await listIfReadable(workspace, TARGET_KINDS, { filter: hasTlsEntries })) {
    const name = displayName(refOf(target));
    const [certificate] = entriesOf(target).flatMap(({ host = '' }) => certificatesByHost.get(host) ?? []);
    if (certificate && !annotatedNames.has(name))
      workspace.log.warn(
        `${name} calls a host of ${certificate.name}, but will not receive its CA. Unless an operator sets the caBundle, add the annotation "cert-manager.io/inject-ca-from: ${namespacedName(certificate.ref)}".`,
      );
  }
}

/** Warns about cainjector's annotations in other objects, such as a ConfigMap that holds a webhook's template. */
function warnAboutEmbeddedAnnotations({ log, manifests }: Workspace): void {
  for (const { kind = '', name = '' } of manifests?.objectHeaders(INJECTOR_ANNOTATION_PATTERN) ?? []) {
    if (!isTargetKind(kind))
      log.warn(
        `${kind} ${name} contains an annotation for cert-manager's CA injector. A webhook that is created from this object will not receive a CA. Run "patch" for such a webhook once it exists.`,
      );
  }
}

async function warnAboutRolesThatCreateCertificates(workspace: Workspace): Promise<void> {
  const roles = await listIfReadable(workspace, ['Role', 'ClusterRole'], {
    textPattern: CERT_MANAGER_PATTERN,
    filter: mayCreateCertificates,
  });
  for (const role of roles)
    workspace.log.warn(
      `${displayName(refOf(role))} grants permission to create Certificates, so the operator may need cert-manager at run time. webhook-certgen replaces only the Certificates in the manifests.`,
    );
}

function mayCreateCertificates(role: KubeObject): boolean {
  return listAt(role, 'rules').some(
    (rule) =>
      listAt(rule, 'apiGroups').some((group) => CERT_MANAGER_GROUP_PATTERN.test(String(group))) &&
      listAt(rule, 'resources').some((resource) => resource === 'certificates' || resource === '*') &&
      listAt(rule, 'verbs').some((verb) => verb === 'create' || verb === '*'),
  );
}
