// Commands that mend, ready to paste.
import { SECOND } from '../common/time.ts';
import type { Finding } from '../inspect/findings.ts';
import type { SecretReport } from '../inspect/report.ts';
import type { TargetKind } from '../kube/kinds.ts';
import type { Ref } from '../kube/objects.ts';
import type { Policy } from '../secret/checks.ts';

/** How this run was called, so that a remedy reaches the same objects. */
export interface Invocation {
  offline: boolean;
  /** The flags that say where the Secret is. */
  secretFlags: string[];
  targetFlags: string[];
}

export type Remedies = (finding: Finding) => string;

export const TARGET_FLAGS: Record<TargetKind, string> = {
  ValidatingWebhookConfiguration: 'validating-name',
  MutatingWebhookConfiguration: 'mutating-name',
  APIService: 'apiservice-name',
  CustomResourceDefinition: 'crds',
};

function shellWord(word: string): string {
  return /^[\w./:=,@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function commandLine({ secretFlags, targetFlags }: Invocation, command: string, ...more: string[]): string {
  return ['webhook-certgen', command, ...secretFlags, ...targetFlags, ...more].map(shellWord).join(' ');
}

export function findTarget({ kind }: Ref, offline: boolean): string {
  const flavour = /^(Validating|Mutating)/.exec(kind)?.[0].toLowerCase();
  const hint = flavour ? ` If --webhook-name has no ${flavour} configuration, add --patch-${flavour}=false.` : '';
  return `Check the name, or ${offline ? 'pass its file with -f' : 'apply it first'}.${hint}`;
}

export function remediesFor(invocation: Invocation, secret: SecretReport, policy: Policy): Remedies {
  const patch = `Run: ${commandLine(invocation, 'patch')}`;
  const status = `Then run again: ${commandLine(invocation, 'status')}`;
  return ({ remedy, ref }) => {
    switch (remedy) {
      case 'renew':
        return renewal(invocation, secret, policy);
      case 'patch':
        return patch;
      case 'find-target':
        return `${ref ? findTarget(ref, invocation.offline) : ''} ${patch}`;
      case 'look-again':
        return status;
      case 'probe-again':
        return `${status} --probe=HOST:PORT`;
      case 'restart':
        return `Restart it: kubectl rollout restart --namespace ${secret.namespace} deployment/NAME`;
      case 'unclaim':
        return 'If that is not meant, remove it with "kubectl annotate".';
      case undefined:
        return '';
    }
  };
}

/** Makes the Secret right, and its targets if any were named. */
function renewal(invocation: Invocation, secret: SecretReport, policy: Policy): string {
  const hasTargets = invocation.targetFlags.length > 0;
  const foreign = secret.origin === 'foreign' || secret.origin === 'newer-release';
  // `create` insists on a host, and keeps the live certificate's beside it.
  const hosts = policy.hosts.length > 0 || hasTargets ? policy.hosts : [secret.hosts?.[0] ?? 'HOST'];
  const flags = [
    ...(hosts.length > 0 ? [`--host=${hosts.join(',')}`] : []),
    ...(policy.renewBefore === undefined ? [] : [`--renew-before=${policy.renewBefore / SECOND}s`]),
    ...(foreign ? ['--adopt'] : []),
  ];
  const lead = `${foreign ? 'Mend it at its source, or take it over' : 'Run'}${hasTargets ? '' : ' (then "patch --promote" with its targets)'}`;
  return `${lead}: ${commandLine(invocation, hasTargets ? 'ensure' : 'create', ...flags)}`;
}
