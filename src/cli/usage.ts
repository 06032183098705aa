// Checks the rules that tie one flag to another, before anything is read from a cluster or a file.

import { Failure } from '../common/failure.ts';
import {
  type CommandName,
  flagNamesIn,
  HOST_AND_WINDOW_FLAGS,
  type OptionName,
  type Options,
  SECRET_FLAGS,
  TARGET_FLAGS,
} from '../options/flags.ts';
import {
  effectiveProbe,
  requestedKeys,
  requestsDrop,
  selectionOf,
  selectsTargets,
  toArguments,
  usesCertificateResources,
} from '../options/options.ts';
import { checkSettleFitsTimeout } from '../options/settle-time.ts';
import { NO_SCHEDULE } from '../options/value-parsers.ts';
import { serviceAccountNameOf } from '../render/job-spec.ts';
import { checkLayout } from '../secret/layout.ts';
import { checkRenewBefore, DEFAULT_VALIDITY } from '../secret/plan.ts';
import { hasNoTargetFlags } from '../targets/selection.ts';

/** These flags describe a single Secret. --namespace is left out, because it also applies to Services and manifests. */
const SINGLE_SECRET_FLAGS = flagNamesIn(SECRET_FLAGS).filter((name) => name !== 'namespace');

/** When Certificates are replaced, the manifests decide these settings for each Secret. */
const PER_CERTIFICATE_FLAGS: OptionName[] = [
  ...SINGLE_SECRET_FLAGS,
  ...flagNamesIn(TARGET_FLAGS),
  'host',
  'label',
  'annotation',
  'clientAuth',
  'certDir',
  'patchFailurePolicy',
  'name',
  'hook',
];

/** Throws a usage error for the first rule that the flags break. The order of the checks is their precedence. */
export function checkUsage(command: CommandName, options: Options): void {
  checkIntervalFlags(command, options);
  checkStatusFlags(command, options);
  checkProbeAddress(command, options);
  checkCertificateResourceFlags(command, options);
  checkFileFlags(options);
  checkRequiredFlags(command, options);
  checkTargetFlags(command, options);
  checkRenewalFlags(command, options);
  if (command === 'manifests') checkJobFlags(options);
  checkLayout(requestedKeys(options));
  // `manifests` cannot see the lifetime that its Job would inherit. A Certificate's own duration is checked later.
  const defaultLifetime = command === 'manifests' && !hasFiles(options) ? DEFAULT_VALIDITY : undefined;
  checkRenewBefore(options.validity ?? defaultLifetime, options.renewBefore);
}

function checkIntervalFlags(command: CommandName, options: Options): void {
  if (options.listen && !options.interval) reject('--listen needs --interval, because a single run exits at once.');
  if (!options.interval) return;
  if (command === 'ensure') checkSettleFitsTimeout(options);
  if (command === 'manifests' && options.listen?.host)
    reject(
      'In "manifests", --listen must have the form :PORT, because the kubelet probes the pod at the pod\'s own address.',
    );
  const rejectWith = (flag: string, explanation: string): never =>
    reject(`--interval cannot be used with ${flag}. ${explanation}`);
  if (command === 'status') {
    if (!options.listen) reject('In "status", --interval needs --listen, because the results are served as metrics.');
    if (options.wait) rejectWith('--wait', 'The checks go on whether or not the webhooks are ready.');
    if (options.output) rejectWith('--output', 'The results are served as metrics.');
    if (hasFiles(options)) rejectWith('-f', 'The files are read only once.');
  }
  if (options.renew) rejectWith('--renew', 'Every pass would renew the certificate.');
  if (options.dropPrevious)
    rejectWith('--drop-previous', 'A pass could drop a CA that servers still need. Use --drop-previous-after instead.');
  if (options.dryRun) rejectWith('--dry-run', 'Every pass would report the same changes.');
  if (command === 'ensure' && hasFiles(options))
    rejectWith(
      '-f',
      'The files are read only once. To print Deployments for them, run "manifests -f FILE --interval DURATION".',
    );
  // With -f, the schedule is for the Certificates that have no target, and so get no Deployment.
  if (hasSchedule(options) && !hasFiles(options))
    rejectWith('--schedule', 'The Deployment of --interval already renews the certificate.');
  if (options.hook) rejectWith('--hook', 'The Deployment of --interval replaces the hooks.');
}

function checkStatusFlags(command: CommandName, options: Options): void {
  if (options.all) {
    const flag = firstGivenFlag(options, [...SINGLE_SECRET_FLAGS, ...flagNamesIn(TARGET_FLAGS, HOST_AND_WINDOW_FLAGS)]);
    if (flag)
      reject(`${flag} cannot be used with --all, which checks every Secret and target. Remove one of the two flags.`);
  }
  if (discoversSecrets(command, options)) {
    const flag = firstGivenFlag(options, [...SINGLE_SECRET_FLAGS, ...flagNamesIn(HOST_AND_WINDOW_FLAGS)]);
    if (flag) reject(`${flag} applies to a single Secret, so it needs --secret-name.`);
  }
  if (options.wait && options.probe === 'none')
    reject('--wait cannot be used with --probe=none, because it waits for the servers.');
  if (options.wait && hasFiles(options)) reject('--wait cannot be used with -f, because the files are read only once.');
}

function checkCertificateResourceFlags(command: CommandName, options: Options): void {
  if (!replacesCertificates(command, options)) return;
  const flag = firstGivenFlag(options, PER_CERTIFICATE_FLAGS);
  if (flag)
    reject(
      `${flag} applies to a single Secret, so it needs --secret-name. Without --secret-name, the settings of each Secret come from its cert-manager Certificate in the manifests.`,
    );
  if (hasProbeAddress(options))
    reject(
      '--probe=HOST:PORT needs --secret-name, to know which Secret the server uses. Add --secret-name, or use --probe=auto.',
    );
}

function checkFileFlags(options: Options): void {
  if (options.live && !hasFiles(options)) reject('--live needs -f. To work directly on the cluster, remove --live.');
  if (options.owner && hasFiles(options))
    reject("--owner cannot be used with -f. An owner reference needs the owner's UID, which manifests do not have.");
}

function checkProbeAddress(command: CommandName, options: Options): void {
  if (command !== 'status' && hasProbeAddress(options))
    reject(`In "${command}", --probe must be auto or none. To probe one address, use "status".`);
  if (options.all && hasProbeAddress(options))
    reject('--probe=HOST:PORT cannot be used with --all. Use --probe=auto to probe every server.');
}

function checkRequiredFlags(command: CommandName, options: Options): void {
  if (!options.secretName && !discoversSecrets(command, options) && !replacesCertificates(command, options)) {
    if (command !== 'status') reject('--secret-name is required.');
    reject(
      'Nothing was selected to check. Use --all for the whole cluster, --secret-name for one Secret, or a target flag such as --validating-name.',
    );
  }
  if (effectiveProbe(options) === 'auto' && !options.all && !selectsTargets(options) && !hasFiles(options))
    reject(
      `${options.probe ? '--probe=auto' : '--wait'} needs targets to find the servers. Add a target flag such as --validating-name.`,
    );
  if (command === 'create' && options.host.length === 0 && !options.renew)
    reject('--host is required. Set it to the DNS names of the webhook server, such as SERVICE.NAMESPACE.svc.');
}

function checkTargetFlags(command: CommandName, options: Options): void {
  const noTargetFlags = hasNoTargetFlags(selectionOf(options));
  const bothKindsDisabled = options.patchValidating === false && options.patchMutating === false;
  if (noTargetFlags && options.webhookName.length > 0 && bothKindsDisabled)
    reject(
      '--patch-validating and --patch-mutating are both false, so --webhook-name selects no target. Set one of them to true.',
    );

  const needsTargets = ['patch', 'ensure', 'manifests'].includes(command) && !hasFiles(options);
  if (needsTargets && !selectsTargets(options))
    reject(
      'No target was specified. Select the objects that need the CA bundle with --webhook-name, --validating-name, --mutating-name, --apiservice-name, --crds, --crd-api-groups or --service.',
    );

  if (command === 'manifests' && options.service.length > 0 && noTargetFlags)
    reject(
      'In "manifests", --service needs target flags such as --validating-name. Without them, the Job would need permission to update every target, which is equivalent to cluster-admin.',
    );
}

function checkRenewalFlags(command: CommandName, options: Options): void {
  const restarts = options.restart.length > 0;
  if (options.renew && options.dropPrevious && !restarts)
    reject(
      'To combine --drop-previous with --renew, you also need --restart. Servers need the previous CA until they load the new certificate.',
    );
  if (options.force && !requestsDrop(options))
    reject('--force needs --drop-previous or --drop-previous-after. To renew now, use --renew.');
  if (command === 'create' && restarts && !options.immediate && !options.promote)
    reject(
      'In "create", --restart needs --promote or --immediate. Restarted pods would serve a certificate that no target trusts yet. For a safe restart, pass --restart to "patch" or "ensure" instead.',
    );
}

function checkJobFlags(options: Options): void {
  if (!options.image) reject('--image is required. Set it to the container image of webhook-certgen.');
  if (hasFiles(options) && options.secretName)
    reject(
      'In "manifests", --filename cannot be used with --secret-name. Use --filename to print a Job for each cert-manager Certificate, or --secret-name to print a Job for one Secret.',
    );
  if (options.certDir) reject('--cert-dir cannot be used with "manifests", because the Job has no writable volume.');
  if (options.server && options.apiServer)
    reject('--server and --api-server both set the address of the API server. Use only one of them.');

  if (hasSchedule(options) && options.renew)
    reject('--schedule cannot be used with --renew. Every scheduled run would renew the certificate.');
  if (hasSchedule(options) && options.dropPrevious)
    reject(
      '--schedule cannot be used with --drop-previous. A scheduled run could drop a CA that servers still need. Use --drop-previous-after instead.',
    );

  if (options.hook && options.host.length === 0)
    reject('--hook needs --host. The first hook runs before the targets exist, so it cannot read the hosts from them.');
  if (options.hook && isOwnedByJobServiceAccount(options))
    reject(
      "--owner cannot be the hooks' own ServiceAccount. Each release deletes that ServiceAccount, which would delete the Secret too. Set --owner to the workload of your webhook server.",
    );
}

function reject(problem: string): never {
  throw new Failure('usage', problem);
}

/** Returns true if `status` starts from targets, and finds their Secrets by itself. */
function discoversSecrets(command: CommandName, options: Options): boolean {
  if (command !== 'status' || options.secretName) return false;
  return options.all || selectsTargets(options);
}

/** Returns true if the command takes its Secrets from the cert-manager Certificates in the manifests. */
function replacesCertificates(command: CommandName, options: Options): boolean {
  if (command === 'status') return usesCertificateResources(options);
  return (command === 'ensure' || command === 'manifests') && hasFiles(options) && !options.secretName;
}

function hasFiles({ filename }: Options): boolean {
  return filename.length > 0;
}

function hasSchedule({ schedule }: Options): boolean {
  return schedule !== undefined && schedule !== NO_SCHEDULE;
}

function hasProbeAddress({ probe }: Options): boolean {
  return typeof probe === 'object';
}

function isOwnedByJobServiceAccount(options: Options): boolean {
  return options.owner?.kind === 'ServiceAccount' && options.owner.name === serviceAccountNameOf(options);
}

/** Returns the spelling of the first flag among `names` that was given, without its value. */
function firstGivenFlag(options: Options, names: OptionName[]): string | undefined {
  return toArguments(options, names)[0]?.replace(/=.*/s, '');
}
