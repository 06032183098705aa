// Commands that mend, ready to paste.

import { SECOND } from '../common/time.ts';
import type { Finding, Remedy } from '../inspect/findings.ts';
import type { Diagnosis } from '../inspect/report.ts';
import type { Options } from '../options/flags.ts';
import { commandLine, readsCertificates, selectionOf, shellLine } from '../options/options.ts';
import type { Policy } from '../secret/checks.ts';
import { CHECK_SERVICE, findTarget } from '../targets/read.ts';
import { isEmpty } from '../targets/selection.ts';
import type { Remedies } from './findings.ts';

/** For the findings of one Secret. Each command is put together once, since it may name a thousand targets. */
export function remediesFor(given: Options, diagnosis: Diagnosis, policy: Policy): Remedies {
  const offline = given.filename.length > 0;
  const run = offline ? 'Run this, and apply its output' : 'Run';
  const patch = commandLine(given, 'patch');
  const fixed: Partial<Record<Remedy, string>> = {
    renew: renewal(given, diagnosis, policy),
    'renew-now': renewal(given, diagnosis, policy, '--renew'),
    patch:
      diagnosis.secret.cas?.length === 0
        ? 'Put the CA that signed the certificate into the caBundle.'
        : `${run}: ${patch}`,
    drop: `If no server needs that any more, run: ${patch} --drop-previous`,
    'look-again': `Then run again: ${commandLine(given, 'status')}`,
    'find-callers': CHECK_SERVICE,
    'name-targets': 'Name them with the flags of "patch", or check the whole cluster with "status --all".',
    'shorten-window': 'Shorten --renew-before, or renew with a longer --validity.',
    unclaim: 'If that is not meant, remove it with "kubectl annotate".',
  };
  return (finding) => {
    const { remedy, ref } = finding;
    if (remedy === 'find-target' && ref) return findTarget(ref, offline);
    return (remedy && fixed[remedy]) ?? serviceRemedy(finding, diagnosis.secret.namespace);
  };
}

export function serviceRemedy({ remedy, ref }: Finding, namespace = 'NAMESPACE'): string {
  switch (remedy) {
    case 'restart':
      return `Restart the server: kubectl rollout restart --namespace ${shellLine(namespace)} deployment/NAME`;
    case 'find-service':
      return 'Correct the targets that call it, or delete them if their server is gone for good.';
    case 'find-pods':
      return `Look at its pods: kubectl get pods --namespace ${shellLine(ref?.namespace ?? namespace)}`;
    case 'probe-again':
      return 'Run this in the cluster, or reach one server through "kubectl port-forward" and --probe=HOST:PORT.';
    default:
      return '';
  }
}

/** Makes the Secret right, and its targets if any were checked. */
function renewal(given: Options, { secret, targets, findings }: Diagnosis, policy: Policy, ...more: string[]): string {
  if (secret.origin === 'newer-release')
    return 'A newer release of webhook-certgen wrote the Secret: use that release.';
  if (readsCertificates(given) && secret.origin !== 'foreign')
    return `Run this, and apply its output: ${commandLine(given, 'ensure', ...more)}`;
  // In manifests, `ensure` finds the targets as `status` did.
  const hasTargets = !isEmpty(selectionOf(given)) || targets.length > 0;
  const foreign = secret.origin === 'foreign';
  // `create` insists on a host, and keeps the live certificate's beside it.
  const hosts = policy.hosts.length > 0 || hasTargets ? policy.hosts : [secret.hosts?.[0] ?? 'HOST'];
  const window = findings.some(({ code }) => code === 'renew-before-too-long') ? undefined : policy.renewBefore;
  const flags = [
    ...(hosts.length > 0 && !readsCertificates(given) ? [`--host=${hosts.join(',')}`] : []),
    ...(window === undefined ? [] : [`--renew-before=${window / SECOND}s`]),
    ...more,
    ...(foreign ? ['--adopt'] : []),
  ];
  let lead = foreign ? 'Mend it at its source, or take it over' : 'Run';
  if (!hasTargets) lead += ' (then "patch --promote" with its targets)';
  else if (given.filename.length > 0)
    lead += ' (apply its output, and if it staged a certificate, run it again on that)';
  return `${lead}: ${commandLine(given, hasTargets ? 'ensure' : 'create', ...flags)}`;
}
