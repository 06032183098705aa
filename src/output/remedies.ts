// Commands that mend, ready to paste.
import { SECOND } from '../common/time.ts';
import type { Finding, Remedy } from '../inspect/findings.ts';
import type { Diagnosis } from '../inspect/report.ts';
import type { TargetKind } from '../kube/kinds.ts';
import type { Ref } from '../kube/objects.ts';
import type { Policy } from '../secret/checks.ts';
import type { Remedies } from './findings.ts';

/** How this run was called, so that a remedy reaches the same objects. */
export interface Invocation {
  offline: boolean;
  live: boolean;
  /** The Secrets and their targets come from Certificates. */
  standsIn: boolean;
  /** The flags that name the cluster or the files. */
  accessFlags: string[];
  secretFlags: string[];
  targetFlags: string[];
}

export const TARGET_FLAGS = {
  ValidatingWebhookConfiguration: 'validating-name',
  MutatingWebhookConfiguration: 'mutating-name',
  APIService: 'apiservice-name',
  CustomResourceDefinition: 'crds',
} as const satisfies Record<TargetKind, string>;

export const CHECK_SERVICE = 'Check --service, --namespace and any target flags.';

function shellWord(word: string): string {
  return /^[\w./:=,@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function commandLine(
  { standsIn, accessFlags, secretFlags, targetFlags }: Invocation,
  command: string,
  ...more: string[]
): string {
  const name = standsIn && command !== 'status' ? 'ensure' : command;
  return ['webhook-certgen', name, ...secretFlags, ...accessFlags, ...targetFlags, ...more].map(shellWord).join(' ');
}

export function findTarget({ kind }: Ref, offline: boolean): string {
  const flavour = /^(Validating|Mutating)/.exec(kind)?.[0].toLowerCase();
  const hint = flavour ? ` If --webhook-name has no ${flavour} configuration, add --patch-${flavour}=false.` : '';
  return `Check the name, or ${offline ? 'pass its file with -f' : 'apply it first'}.${hint}`;
}

/** For the findings of one Secret. Each command is put together once, since it may name a thousand targets. */
export function remediesFor(invocation: Invocation, diagnosis: Diagnosis, policy: Policy): Remedies {
  const run = invocation.offline ? 'Run this, and apply its output' : 'Run';
  const patch = commandLine(invocation, 'patch');
  const fixed: Partial<Record<Remedy, string>> = {
    renew: renewal(invocation, diagnosis, policy),
    'renew-now': renewal(invocation, diagnosis, policy, '--renew'),
    patch:
      diagnosis.secret.cas?.length === 0
        ? 'Put the CA that signed the certificate into the caBundle.'
        : `${run}: ${patch}`,
    drop: `If no server needs that any more, run: ${patch} --drop-previous`,
    'look-again': `Then run again: ${commandLine(invocation, 'status')}`,
    'find-callers': CHECK_SERVICE,
    'name-targets': 'Name them with the flags of "patch", or check the whole cluster with "status --all".',
    'shorten-window': 'Shorten --renew-before, or renew with a longer --validity.',
    unclaim: 'If that is not meant, remove it with "kubectl annotate".',
  };
  return (finding) => {
    const { remedy, ref } = finding;
    if (remedy === 'find-target' && ref) return findTarget(ref, invocation.offline);
    return (remedy && fixed[remedy]) ?? serviceRemedy(finding, diagnosis.secret.namespace);
  };
}

export function serviceRemedy({ remedy, ref }: Finding, namespace = 'NAMESPACE'): string {
  switch (remedy) {
    case 'restart':
      return `Restart the server: kubectl rollout restart --namespace ${shellWord(namespace)} deployment/NAME`;
    case 'find-service':
      return 'Correct the targets that call it, or delete them if their server is gone for good.';
    case 'find-pods':
      return `Look at its pods: kubectl get pods --namespace ${shellWord(ref?.namespace ?? namespace)}`;
    case 'probe-again':
      return 'Run this in the cluster, or reach one server through "kubectl port-forward" and --probe=HOST:PORT.';
    default:
      return '';
  }
}

/** Makes the Secret right, and its targets if any were checked. */
function renewal(
  invocation: Invocation,
  { secret, targets, findings }: Diagnosis,
  policy: Policy,
  ...more: string[]
): string {
  if (secret.origin === 'newer-release')
    return 'A newer release of webhook-certgen wrote the Secret: use that release.';
  if (invocation.standsIn && secret.origin !== 'foreign')
    return `Run this, and apply its output: ${commandLine(invocation, 'ensure', ...more)}`;
  // In manifests, `ensure` finds the targets as `status` did.
  const hasTargets = invocation.targetFlags.length > 0 || targets.length > 0;
  const foreign = secret.origin === 'foreign';
  // `create` insists on a host, and keeps the live certificate's beside it.
  const hosts = policy.hosts.length > 0 || hasTargets ? policy.hosts : [secret.hosts?.[0] ?? 'HOST'];
  const window = findings.some(({ code }) => code === 'renew-before-too-long') ? undefined : policy.renewBefore;
  const flags = [
    ...(hosts.length > 0 && !invocation.standsIn ? [`--host=${hosts.join(',')}`] : []),
    ...(window === undefined ? [] : [`--renew-before=${window / SECOND}s`]),
    ...more,
    ...(foreign ? ['--adopt'] : []),
  ];
  let lead = foreign ? 'Mend it at its source, or take it over' : 'Run';
  if (!hasTargets) lead += ' (then "patch --promote" with its targets)';
  else if (invocation.offline) lead += ' (apply its output, and if it staged a certificate, run it again on that)';
  return `${lead}: ${commandLine(invocation, hasTargets ? 'ensure' : 'create', ...flags)}`;
}
