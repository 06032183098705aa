// Phrases that more than one command uses.

import { formatTime } from '../common/time.ts';
import { type KubeObject, nameOf, type Ref, refOf } from '../kube/objects.ts';
import type { Details } from '../rotation/run.ts';
import { ROLES } from '../secret/layout.ts';
import type { Pair, SecretState } from '../secret/state.ts';
import { certManagerClaim } from '../targets/entries.ts';

export function describe(state: SecretState, { chain: [leaf] }: Pair = state.live): Details {
  return {
    hosts: leaf && [...leaf.hosts],
    keyType: leaf?.keyType,
    expires: leaf && formatTime(leaf.notAfter),
    keys: ROLES.flatMap((role) => state.layout[role]),
  };
}

export function quoted(names: readonly string[]): string {
  return names.map((name) => `"${name}"`).join(', ');
}

export function kubectlDelete({ name, namespace }: Ref): string {
  return `kubectl delete secret ${name} --namespace ${namespace}`;
}

/** Why a Secret that is not ours is left alone, and what to do about it. */
export function notOurs({ origin }: SecretState): string {
  return origin === 'newer-release'
    ? 'A newer release of webhook-certgen wrote it, so this one leaves it alone: use that release.'
    : 'Another tool or a person made it, so it is left alone: mend it at its source, or take it over with --adopt.';
}

export function claimWarning(target: KubeObject): string | undefined {
  const annotation = certManagerClaim(target);
  const effect = 'so cert-manager writes its caBundle too, and the last to write wins';
  return annotation && `${nameOf(refOf(target))} has the annotation ${annotation}, ${effect}.`;
}
