import type { StatusOptions } from '../commands/status.ts';
import { SECOND } from '../common/time.ts';
import { isOurs, type SecretState } from '../secret/state.ts';

/** Commands that mend, ready to paste. Each is a sentence's end. */
export interface Remedies {
  /** Makes the Secret right, and its targets if any were named. */
  renew: string;
  patch: string;
  status: string;
  restart: string;
}

function shellWord(word: string): string {
  return /^[\w./:=,@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function remediesFor({ flags, policy, ref }: StatusOptions, state: SecretState | undefined): Remedies {
  const command = (name: string, ...rest: string[]): string =>
    ['webhook-certgen', name, ...flags.secret, ...rest].map(shellWord).join(' ');
  const hasTargets = flags.targets.length > 0;
  const foreign = state !== undefined && !isOurs(state);
  // `create` insists on a host, and keeps the live certificate's beside it.
  const hosts =
    policy.hosts.length > 0 || hasTargets ? policy.hosts : [[...(state?.live.chain[0]?.hosts ?? [])][0] ?? 'HOST'];
  const wishes = [
    ...(hosts.length > 0 ? [`--host=${hosts.join(',')}`] : []),
    ...(policy.renewBefore === undefined ? [] : [`--renew-before=${policy.renewBefore / SECOND}s`]),
    ...(foreign ? ['--adopt'] : []),
  ];
  const lead = `${foreign ? 'Mend it at its source, or take it over' : 'Run'}${hasTargets ? '' : ' (then "patch --promote" with its targets)'}`;
  return {
    renew: `${lead}: ${command(hasTargets ? 'ensure' : 'create', ...flags.targets, ...wishes)}`,
    patch: `Run: ${command('patch', ...flags.targets)}`,
    status: `Then run again: ${command('status', ...flags.targets)}`,
    restart: `Restart it: kubectl rollout restart --namespace ${ref.namespace} deployment/NAME`,
  };
}
