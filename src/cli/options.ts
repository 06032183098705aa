// From flags to each command's options: the defaults, and the rules that tie one flag to another.

import type { StatusOptions } from '../commands/status.ts';
import { Failure } from '../common/failure.ts';
import { SECOND } from '../common/time.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { nameOf } from '../kube/objects.ts';
import { keyClash, renewBeforeTooLong } from '../output/obstacles.ts';
import type { Invocation } from '../output/remedies.ts';
import type { ManifestsOptions } from '../render/manifests.ts';
import type { CreateOptions } from '../rotation/issue.ts';
import type { PatchOptions } from '../rotation/round.ts';
import type { SecretOptions } from '../rotation/secret-reader.ts';
import { clashingKey, type Layout, perRole, TLS_NAMES, TLS_TYPE } from '../secret/layout.ts';
import { withServiceIn } from '../targets/conversion.ts';
import { isEmpty, type Selection, type TargetRef } from '../targets/selection.ts';
import { COMMANDS, type CommandName } from './commands.ts';
import { asArguments, type FlagName, type Flags, namesOf, TARGETS, type Typed } from './flags.ts';

export const timeoutOf = (flags: Flags): number => flags.timeout ?? 60 * SECOND;

/** All that can be known to be wrong before anything is read. */
export function checkUsage(command: CommandName, flags: Flags): void {
  const rendering = command === 'manifests';
  const needsTargets = rendering || (['patch', 'ensure'].includes(command) && flags.filename.length === 0);
  const bothOff =
    flags['webhook-name'].length > 0 && flags['patch-validating'] === false && flags['patch-mutating'] === false;
  const noTarget = isEmpty(selectionOf(flags));
  const rules: [unknown, string][] = [
    [!flags['secret-name'], '--secret-name is required.'],
    [
      command === 'create' && flags.host.length === 0 && !flags.renew,
      '--host is required: the names by which the server is called, such as SERVICE.NAMESPACE.svc.',
    ],
    [noTarget && bothOff, '--patch-validating and --patch-mutating are both false, so --webhook-name names no target.'],
    [
      noTarget && needsTargets,
      'No target is named. Give --webhook-name, --validating-name, --mutating-name, --apiservice-name, --crds or --crd-api-groups.',
    ],
    [
      flags.renew && flags['drop-previous'],
      '--drop-previous cannot go with --renew: servers need the earlier CA until they have reloaded.',
    ],
    [rendering && !flags.image, '--image is required.'],
    [rendering && flags.filename.length > 0, '--filename cannot go with "manifests": the Job works on the cluster.'],
    [rendering && flags['cert-dir'], '--cert-dir cannot go with "manifests": the Job has nowhere to write.'],
    [flags.server && flags['api-server'], '--server and --api-server both name the API endpoint. Give one.'],
    [flags.schedule && flags.renew, '--schedule cannot go with --renew: every run would renew.'],
    [
      flags.schedule && flags['drop-previous'],
      '--schedule cannot go with --drop-previous: a run could drop a CA that servers still need.',
    ],
    [flags.hook && flags.host.length === 0, '--hook needs --host: "create" runs before the targets exist.'],
  ];
  const broken = rules.find(([isBroken]) => isBroken);
  if (broken) throw new Failure('usage', broken[1]);
  const key = clashingKey(askedKeys(flags));
  if (key !== undefined) throw new Failure('usage', ...keyClash(key));
  const { validity, 'renew-before': renewBefore = 0 } = flags;
  if (validity && renewBefore >= validity) throw new Failure('usage', ...renewBeforeTooLong(renewBefore, validity));
}

function askedKeys(flags: Flags): Layout {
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
  return { named: [...named.values()], crdGroups: flags['crd-api-groups'] };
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
      validity: flags.validity,
      renewBefore: flags['renew-before'],
      renew: flags.renew ?? false,
    },
    metadata: { labels: flags.label, annotations: flags.annotation },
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
  };
}

export function invocationOf(flags: Flags, typed: Typed, namespace: string): Invocation {
  const where: FlagName[] = [
    'secret-name',
    'secret-type',
    'ca-name',
    'cert-name',
    'key-name',
    'kubeconfig',
    'context',
    'server',
    'filename',
  ];
  return {
    offline: flags.filename.length > 0,
    secretFlags: [`--namespace=${namespace}`, ...asArguments(typed, where)],
    targetFlags: asArguments(typed, namesOf(TARGETS)),
  };
}

export function statusOptions(flags: Flags, namespace: string, selection: Selection): StatusOptions {
  return {
    ...secretOptions(flags, namespace),
    selection,
    policy: { hosts: flags.host, renewBefore: flags['renew-before'] },
    probe: flags.probe,
    probeTimeout: Math.min(5 * SECOND, timeoutOf(flags) / 4),
  };
}

export function manifestsOptions(flags: Flags, typed: Typed): ManifestsOptions {
  // Not the context's: the same flags are to print the same bytes anywhere.
  const namespace = flags.namespace ?? 'default';
  const local: FlagName[] = ['namespace', 'kubeconfig', 'context'];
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
    jsonPatch: flags['patch-mode'] === 'patch',
    image: flags.image ?? '',
    pullSecrets: flags['image-pull-secret'],
    controlPlane: flags['control-plane'] ?? false,
    apiServer: flags['api-server'],
    timeout: timeoutOf(flags),
    name: flags.name,
    schedule: flags.schedule,
    hook: flags.hook,
    args: { create: argsOf('create'), patch: argsOf('patch'), ensure: argsOf('ensure') },
  };
}
