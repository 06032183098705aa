import { nameOf, type Ref } from '../kube/objects.ts';
import type { SecretState } from '../secret/state.ts';

/** Why a Secret that is not ours is left alone, and what to do about it. */
export function notOurs({ origin }: SecretState): string {
  return origin === 'newer-release'
    ? 'A newer release of webhook-certgen wrote it, so this one leaves it alone: use that release.'
    : 'Another tool or a person made it, so it is left alone: mend it at its source, or take it over with --adopt.';
}

/** The way out when a Secret cannot be written. */
export function orDelete({ secret: { metadata } }: SecretState, remedy: string): string {
  const deletion = `"kubectl delete secret ${metadata.name} --namespace ${metadata.namespace}", and then "create" and "patch". The targets go on trusting the old CA, for pods that have not reloaded.`;
  return remedy ? `${remedy} Or run ${deletion}` : `Run ${deletion}`;
}

export function notRolledOutOn(workloads: readonly Ref[]): string {
  const verb = workloads.length === 1 ? 'has' : 'have';
  return `${workloads.map(nameOf).join(', ')} ${verb} not rolled out on the live certificate.`;
}
