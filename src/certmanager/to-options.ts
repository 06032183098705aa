// Converts a Certificate to the equivalent options. The rest of the run then works as if the user had given the flags.

import type { Workspace } from '../backends/workspace.ts';
import { listAt } from '../common/json.ts';
import { MINUTE, SECOND } from '../common/time.ts';
import type { ObjectRef } from '../kube/objects.ts';
import { longLifetimeFlags, withResolvedSchedule } from '../options/default-schedule.ts';
import type { CommandName, Options } from '../options/flags.ts';
import { checkCaSecretIsSeparate, runsRepeatedly, withTargets } from '../options/options.ts';
import { checkScheduleFitsWindow, widenWindowForSchedule } from '../options/renewal-window.ts';
import * as parse from '../options/value-parsers.ts';
import { KEY_ENCODINGS, KEY_TYPES } from '../pki/keys.ts';
import { TLS_SECRET_TYPE } from '../secret/layout.ts';
import { CLIENT_AUTH_DELAY, checkRenewBefore } from '../secret/plan.ts';
import type { CertificateSpec } from './certificate-spec.ts';
import { countWorkloads, type Replacement, type SecretMount } from './replacements.ts';

/** This annotation lets cainjector read the Secret. It is not copied, because cainjector is no longer involved. */
const ALLOW_DIRECT_INJECTION = /\/allow-direct-injection$/;
/**
 * Argo CD prunes an object that has one of these labels or annotations but is not in Git. They are not copied to a Secret
 * that a Job or a Deployment creates.
 */
const ARGO_TRACKING_KEYS = [
  'app.kubernetes.io/instance',
  'argocd.argoproj.io/instance',
  'argocd.argoproj.io/tracking-id',
];

export interface ReplacementWithOptions extends Replacement {
  options: Options;
}

/** Returns the flags that apply to one Certificate. With no target there is no bundle to restore, and so no Deployment. */
export function flagsFor(
  { command, cliOptions: given }: Workspace,
  { certificate, targetEntries, caSecret }: Replacement,
): Options {
  const cliOptions = { ...given, caSecret: caSecret ?? given.caSecret };
  if (command !== 'manifests') return cliOptions;
  if (!cliOptions.interval) return withResolvedSchedule(cliOptions);
  if (targetEntries.length > 0) return { ...cliOptions, schedule: undefined };
  const flags = withResolvedSchedule(
    { ...cliOptions, interval: undefined, listen: undefined },
    `${certificate.name} has no target, so it gets no Deployment. `,
  );
  // A window that was meant for the Certificates' own durations does not suit a 100-year certificate.
  return flags.validity || flags.schedule ? flags : { ...flags, renewBefore: undefined };
}

/** Returns true if the Certificate's `duration` and `renewBefore` apply, which needs later runs to do the renewals. */
export function usesCertificateLifetime(flags: Options): boolean {
  return runsRepeatedly(flags) && flags.validity === undefined;
}

/**
 * Returns the options for one Certificate. The user's flags take precedence over the Certificate's fields. Throws a
 * usage failure for a value that Kubernetes or the equivalent flag would reject.
 */
export function optionsFor(workspace: Workspace, replacement: Replacement): Options {
  const { command, log } = workspace;
  const cliOptions = flagsFor(workspace, replacement);
  const baseOptions = secretAndTargetOptions({ ...workspace, cliOptions }, replacement);
  if (command === 'status') return baseOptions;

  const options = {
    ...baseOptions,
    ...keyOptions(replacement, cliOptions),
    label: secretMetadata(workspace, replacement, 'label'),
    annotation: secretMetadata(workspace, replacement, 'annotation'),
    ...lifetimeOptions(replacement.certificate, cliOptions),
  };
  if (usesCertificateLifetime(cliOptions) && cliOptions.renewBefore === undefined)
    options.renewBefore = widenWindowForSchedule(options);
  if (replacement.caSecret) parse.caSecret(replacement.caSecret, "its issuer's Secret");
  checkCaSecretIsSeparate(options);
  checkRenewBefore(options.validity, options.renewBefore);
  checkScheduleFitsWindow(options, log);

  // A certificate with client auth stays staged until the pods have had time to load its CA. If no later run will come
  // to promote it, the Job waits for that long itself.
  const isOneOffJob = command === 'manifests' && !runsRepeatedly(cliOptions);
  if (isOneOffJob && options.clientAuth) {
    options.settle = cliOptions.settle ?? CLIENT_AUTH_DELAY + 10 * SECOND;
    options.timeout = cliOptions.timeout ?? 8 * MINUTE;
  }
  return options;
}

export function isMountedBy({ workload }: SecretMount, { kind, name }: Pick<ObjectRef, 'kind' | 'name'>): boolean {
  return workload.kind === kind && workload.name === name;
}

function secretAndTargetOptions({ command, cliOptions }: Workspace, replacement: Replacement): Options {
  const { certificate, targetEntries, sharesTarget, mounts } = replacement;
  const targetRefs = targetEntries.map(({ ref }) => ref);
  for (const { kind, name } of targetRefs) parse.objectName(name, `the name of its ${kind}`);
  const services = new Set(sharesTarget ? targetEntries.flatMap(({ entry }) => entry.service?.name ?? []) : []);
  // A Job gets the hosts as the manifest spells them, and parses them when it runs.
  const toHostOption = (host: string): string => (command === 'manifests' ? host : parse.host(host, 'its host'));
  return {
    ...withTargets(cliOptions, targetRefs),
    namespace: parse.namespace(certificate.ref.namespace, 'its namespace'),
    secretName: parse.objectName(certificate.secretName, 'its secretName'),
    secretType: TLS_SECRET_TYPE,
    host: [...new Set(certificate.hosts.map(toHostOption))],
    service: [...services].map((name) => parse.serviceName(name, 'its Service')),
    ...(targetEntries.length === 0 && optionsWithoutTargets(command)),
    restart: cliOptions.restart.filter((workload) => mounts.some((mount) => isMountedBy(mount, workload))),
  };
}

/**
 * No `patch` follows for a Certificate without targets. A Job promotes the certificate itself, after it has looked for
 * targets that were patched by hand. `ensure` does that search before it issues a certificate.
 */
function optionsWithoutTargets(command: CommandName): Partial<Options> {
  return command === 'manifests' ? { promote: true } : { immediate: true, promote: undefined };
}

function keyOptions({ certificate, mounts, usesMutualTls }: Replacement, cliOptions: Options): Partial<Options> {
  // A cert-manager certificate without `usages` also works as a client certificate. Workloads that share the certificate
  // or its CA may rely on that to call each other.
  const mayBeUsedByClients =
    listAt(certificate.spec, 'usages').length === 0 && (usesMutualTls || countWorkloads(mounts) > 1);
  return {
    keyType: cliOptions.keyType ?? KEY_TYPES.find((type) => type === certificate.keyType),
    keyEncoding: cliOptions.keyEncoding ?? KEY_ENCODINGS.find((encoding) => encoding === certificate.keyEncoding),
    clientAuth: certificate.clientAuth || mayBeUsedByClients || undefined,
  };
}

/** Validates and returns the labels or annotations of a Certificate's `secretTemplate`. */
function secretMetadata(
  { command, log }: Workspace,
  { certificate }: Replacement,
  kind: 'label' | 'annotation',
): Record<string, string> {
  const template = kind === 'label' ? certificate.secretLabels : certificate.secretAnnotations;
  const tracking = command === 'manifests' ? ARGO_TRACKING_KEYS.filter((key) => key in template) : [];
  for (const key of tracking)
    log.info(
      `The ${kind} ${key} of ${certificate.name} is not copied to its Secret, because Argo CD could then prune the Secret.`,
    );
  const pairs = Object.entries(template).filter(
    ([key]) => !ALLOW_DIRECT_INJECTION.test(key) && !tracking.includes(key),
  );
  const metadata = Object.fromEntries(pairs) as Record<string, string>;
  return parse.checkMetadata(kind, metadata, `its secretTemplate's ${kind}`);
}

function lifetimeOptions({ duration, renewBefore }: CertificateSpec, cliOptions: Options): Partial<Options> {
  if (cliOptions.validity) return {};
  if (usesCertificateLifetime(cliOptions))
    return { validity: duration, renewBefore: cliOptions.renewBefore ?? renewBefore };
  return longLifetimeFlags(cliOptions);
}
