// Derives defaults and other values from the options, and converts options to and from command-line arguments.

import { Failure } from '../common/failure.ts';
import { MINUTE, SECOND } from '../common/time.ts';
import { TARGET_KINDS, TARGETS, type TargetKind } from '../kube/kinds.ts';
import { displayName, type ObjectRef } from '../kube/objects.ts';
import { type KeyLayout, perRole, TLS_KEYS, TLS_SECRET_TYPE } from '../secret/layout.ts';
import { hasNoTargetFlags, type TargetRef, type TargetSelection, withServiceNamespace } from '../targets/selection.ts';
import {
  ACCESS_FLAGS,
  type CommandName,
  FLAGS,
  FLAGS_BY_COMMAND,
  type Flag,
  flagNamesIn,
  type OptionName,
  type Options,
  SECRET_FLAGS,
  TARGET_FLAGS,
} from './flags.ts';
import { NO_CA_SECRET } from './value-parsers.ts';

/**
 * Returns the timeout of the whole run. With --drop-previous the default is five minutes, because the run waits for
 * the kubelet to update a mounted Secret, or for a rollout.
 */
export function timeoutOf({ timeout, dropPrevious }: Options): number {
  return timeout ?? (dropPrevious ? 5 * MINUTE : MINUTE);
}

/** Returns how long one request or probe may go unanswered. The cap of a quarter of --timeout leaves time for others. */
export function requestTimeoutOf(options: Options): number {
  return Math.min(5 * SECOND, timeoutOf(options) / 4);
}

export function settleTimeOf({ settle }: Options): number {
  return settle ?? 2 * SECOND;
}

/** Returns the value of --probe, which defaults to "auto" with --wait. */
export function effectiveProbe({ probe, wait }: Options): Options['probe'] {
  return probe ?? (wait ? 'auto' : undefined);
}

/** Returns true if the user has asked for probes. Otherwise a probe that fails does not change the result. */
export function requestsProbes({ probe }: Options): boolean {
  return probe !== undefined && probe !== 'none';
}

/** Returns the long flag of an option, such as --secret-name for `secretName`. */
export function flagSpelling(name: OptionName): string {
  return `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** Parses and validates every option. `rawValues` has the text of each occurrence of each flag. */
export function readOptions(rawValues: Partial<Record<OptionName, string[]>>): Options {
  const values = flagNamesIn(FLAGS).map((name) => [name, FLAGS[name].read(rawValues[name] ?? [], flagSpelling(name))]);
  return Object.fromEntries(values) as Options;
}

/** Returns the arguments that pass the named options to another run. Options that are not set are left out. */
export function toArguments(options: Options, names: OptionName[]): string[] {
  return names.flatMap((name) => {
    const flag: Flag = FLAGS[name];
    const value = options[name];
    return value === true ? flagSpelling(name) : flag.write(value).map((text) => `${flagSpelling(name)}=${text}`);
  });
}

/** Joins words into a command line for a POSIX shell, quoting them where necessary. */
export function shellCommand(...words: string[]): string {
  return words.map((word) => (/^[\w./:=,@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}

/** Returns a command line that is ready to paste, and that uses the same Secret, cluster and targets as `options`. */
export function suggestedCommand(options: Options, command: CommandName, ...more: string[]): string {
  const name = usesCertificateResources(options) && command !== 'status' ? 'ensure' : command;
  const accepted = new Set(FLAGS_BY_COMMAND[name]);
  try {
    readOptions({ namespace: [options.namespace ?? ''] });
  } catch {
    // A namespace that the flag rejects came from the kubeconfig or the manifests, which the next run reads too.
    accepted.delete('namespace');
  }
  const inherited: OptionName[] = [
    ...flagNamesIn(SECRET_FLAGS, ACCESS_FLAGS),
    'live',
    'caSecret',
    ...flagNamesIn(TARGET_FLAGS),
  ];
  const passedOn = inherited.filter((flag) => accepted.has(flag));
  return shellCommand('webhook-certgen', name, ...toArguments(options, passedOn), ...more);
}

/** Returns true if the Secrets are defined by the cert-manager Certificates in the manifests, and not by flags. */
export function usesCertificateResources(options: Options): boolean {
  const { filename, secretName, all } = options;
  return filename.length > 0 && !secretName && !all && !selectsTargets(options);
}

export function secretRefOf({ secretName = '', namespace = 'default' }: Options): Required<ObjectRef> {
  return { kind: 'Secret', name: secretName, namespace };
}

/** Returns the Secret of the user's CA, or undefined if the certificates are self-signed. */
export function caSecretRefOf({ caSecret, namespace = 'default' }: Options): Required<ObjectRef> | undefined {
  if (!caSecret || caSecret === NO_CA_SECRET) return undefined;
  const [name = '', ownNamespace = namespace] = caSecret.split('/').reverse();
  return { kind: 'Secret', name, namespace: ownNamespace };
}

/** Throws if a run would overwrite the user's CA with the certificate that this CA signs. */
export function checkCaSecretIsSeparate(options: Options): void {
  const ref = caSecretRefOf(options);
  if (ref && displayName(ref) === displayName(secretRefOf(options)))
    throw new Failure(
      'usage',
      `${displayName(ref)} cannot hold both the CA and the certificate.`,
      'Give the certificate a Secret of its own.',
    );
}

/** Returns the Secret keys that the flags ask for. The type kubernetes.io/tls implies its standard keys. */
export function requestedKeys(options: Options): KeyLayout {
  return perRole((role) => {
    return options[`${role}Name`] ?? (options.secretType === TLS_SECRET_TYPE ? [TLS_KEYS[role]] : []);
  });
}

export function selectionOf(options: Options): TargetSelection {
  const { namespace } = secretRefOf(options);
  const webhookNameApplies: Partial<Record<TargetKind, boolean>> = {
    ValidatingWebhookConfiguration: options.patchValidating ?? true,
    MutatingWebhookConfiguration: options.patchMutating ?? true,
  };
  const named = new Map<string, TargetRef>();
  for (const kind of TARGET_KINDS) {
    const fromWebhookName = webhookNameApplies[kind] ? options.webhookName : [];
    for (const { name, conversion } of [...fromWebhookName, ...options[TARGETS[kind].option]]) {
      const key = displayName({ kind, name });
      // A target that is named twice keeps its conversion.
      if (conversion) named.set(key, { kind, name, conversion: withServiceNamespace(conversion, namespace) });
      else if (!named.has(key)) named.set(key, { kind, name });
    }
  }
  const services = options.service.map((name) => ({ namespace, name }));
  return { named: [...named.values()], crdGroups: options.crdApiGroups, services, all: options.all };
}

/** Returns true if the flags select targets by name, by CRD group or by Service. --all does not count. */
export function selectsTargets(options: Options): boolean {
  const selection = selectionOf(options);
  return !hasNoTargetFlags(selection) || selection.services.length > 0;
}

/** Returns a copy of the options in which `refs` replace the values of the per-kind flags, such as --validating-name. */
export function withTargets(options: Options, refs: readonly TargetRef[]): Options {
  const changed = { ...options };
  for (const kind of TARGET_KINDS) {
    const names = new Set(refs.filter((ref) => ref.kind === kind).map(({ name }) => name));
    changed[TARGETS[kind].option] = [...names].map((name) => ({ name }));
  }
  return changed;
}

/** Returns true if later runs are certain to follow, from a CronJob or as passes of --interval. */
export function runsRepeatedly({ schedule, interval }: Options): boolean {
  return schedule !== undefined || interval !== undefined;
}

export function requestsDrop({
  dropPrevious,
  dropPreviousAfter,
}: Pick<Options, 'dropPrevious' | 'dropPreviousAfter'>): boolean {
  return dropPrevious === true || dropPreviousAfter !== undefined;
}
