// From flags to each command's options, with the defaults.

import type { StatusOptions } from '../commands/status.ts';
import type { SurveyOptions } from '../commands/status-all.ts';
import { SECOND } from '../common/time.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { nameOf } from '../kube/objects.ts';
import type { Invocation } from '../output/remedies.ts';
import type { ManifestsOptions } from '../render/manifests.ts';
import type { CreateOptions } from '../rotation/issue.ts';
import type { PatchOptions } from '../rotation/round.ts';
import type { SecretOptions } from '../rotation/secret-reader.ts';
import { type Layout, perRole, TLS_NAMES, TLS_TYPE } from '../secret/layout.ts';
import { withServiceIn } from '../targets/conversion.ts';
import type { Selection, TargetRef } from '../targets/selection.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { asArguments, type FlagName, type Flags, namesOf, TARGETS, type Typed } from './flags.ts';

export const SECRET_FLAGS: FlagName[] = ['secret-name', 'secret-type', 'ca-name', 'cert-name', 'key-name'];

export const timeoutOf = (flags: Flags): number => flags.timeout ?? 60 * SECOND;

/** Whether cert-manager's Certificates in the manifests say which Secrets there are. */
export function readsCertificates(flags: Flags): boolean {
  return flags.filename.length > 0 && !flags['secret-name'] && !flags.all;
}

export function askedKeys(flags: Flags): Layout {
  return perRole((role) => {
    const name = flags[`${role}-name`] ?? (flags['secret-type'] === TLS_TYPE ? TLS_NAMES[role] : undefined);
    return name ? [name] : [];
  });
}

export function selectionOf(flags: Flags, namespace = 'default'): Selection {
  const refs = (kind: TargetKind, ...lists: string[][]): TargetRef[] => lists.flat().map((name) => ({ kind, name }));
  const both = (wanted = true): string[] => (wanted ? flags['webhook-name'] : []);
  const all = [
    ...refs('ValidatingWebhookConfiguration', both(flags['patch-validating']), flags['validating-name']),
    ...refs('MutatingWebhookConfiguration', both(flags['patch-mutating']), flags['mutating-name']),
    ...refs('APIService', flags['apiservice-name']),
    ...flags.crds.map((crd) =>
      crd.conversion ? { ...crd, conversion: withServiceIn(crd.conversion, namespace) } : crd,
    ),
  ];
  const named = new Map<string, TargetRef>();
  for (const ref of all) named.set(nameOf(ref), { ...named.get(nameOf(ref)), ...ref });
  return {
    named: [...named.values()],
    crdGroups: flags['crd-api-groups'],
    services: flags.service.map((name) => ({ namespace, name })),
  };
}

function secretOptions(flags: Flags, namespace: string): SecretOptions {
  return { ref: { kind: 'Secret', name: flags['secret-name'] ?? '', namespace }, asked: askedKeys(flags) };
}

export function createOptions(flags: Flags, namespace: string): CreateOptions {
  return {
    ...secretOptions(flags, namespace),
    policy: {
      hosts: flags.host,
      keyType: flags['key-type'],
      keyEncoding: flags['key-encoding'],
      clientAuth: flags['client-auth'],
      validity: flags.validity,
      renewBefore: flags['renew-before'],
      renew: flags.renew ?? false,
    },
    metadata: { labels: flags.label, annotations: flags.annotation },
    owner: flags.owner && { ...flags.owner, namespace },
    type: flags['secret-type'],
    adopt: flags.adopt ?? false,
    immediate: flags.immediate ?? false,
  };
}

export function patchOptions(
  command: CommandName,
  flags: Flags,
  namespace: string,
  selection: Selection,
): PatchOptions {
  return {
    ...secretOptions(flags, namespace),
    selection,
    failurePolicy: flags['patch-failure-policy'],
    jsonPatch: flags['patch-mode'] === 'patch',
    promote: flags.promote ?? command === 'ensure',
    settle: flags.settle ?? 2 * SECOND,
    dropPrevious: flags['drop-previous'] ?? false,
    dropPreviousAfter: flags['drop-previous-after'],
    restart: flags.restart.map((workload) => ({ ...workload, namespace })),
  };
}

export function invocationOf(flags: Flags, typed: Typed, namespace: string): Invocation {
  return {
    offline: flags.filename.length > 0,
    live: flags.live ?? false,
    standsIn: readsCertificates(flags),
    accessFlags: asArguments(typed, ['kubeconfig', 'context', 'server', 'filename', 'live']),
    secretFlags: [`--namespace=${namespace}`, ...asArguments(typed, SECRET_FLAGS)],
    targetFlags: asArguments(typed, namesOf(TARGETS)),
  };
}

export function statusOptions(flags: Flags, namespace: string, selection: Selection): StatusOptions {
  return {
    ...secretOptions(flags, namespace),
    selection,
    policy: { hosts: flags.host, renewBefore: flags['renew-before'] },
    probe: flags.probe,
    expiresWithin: flags['expires-within'],
    probeTimeout: probeTimeoutOf(flags),
  };
}

export function surveyOptions(flags: Flags): SurveyOptions {
  return { expiresWithin: flags['expires-within'], probe: flags.probe === 'auto', probeTimeout: probeTimeoutOf(flags) };
}

function probeTimeoutOf(flags: Flags): number {
  return Math.min(5 * SECOND, timeoutOf(flags) / 4);
}

export function manifestsOptions(flags: Flags, typed: Typed): ManifestsOptions {
  // Not the context's: the same flags are to print the same bytes anywhere.
  const namespace = flags.namespace ?? 'default';
  const local: FlagName[] = ['namespace', 'kubeconfig', 'context', 'filename'];
  const argsOf = (command: 'create' | 'patch' | 'ensure'): string[] => {
    const passed = COMMANDS[command].flags.filter((name) => !local.includes(name) && name !== 'secret-name');
    const promote = command === 'patch' && flags.promote === undefined ? ['--promote'] : [];
    return [
      command,
      `--namespace=${namespace}`,
      `--secret-name=${flags['secret-name']}`,
      ...asArguments(typed, passed),
      ...promote,
    ];
  };
  return {
    namespace,
    secretName: flags['secret-name'] ?? '',
    selection: selectionOf(flags),
    restart: flags.restart,
    owner: flags.owner,
    jsonPatch: flags['patch-mode'] === 'patch',
    image: flags.image ?? '',
    pullSecrets: flags['image-pull-secret'],
    controlPlane: flags['control-plane'] ?? false,
    apiServer: flags['api-server'],
    timeout: timeoutOf(flags),
    name: flags.name,
    schedule: flags.schedule,
    hook: flags.hook,
    overrides: flags.overrides,
    args: { create: argsOf('create'), patch: argsOf('patch'), ensure: argsOf('ensure') },
  };
}
