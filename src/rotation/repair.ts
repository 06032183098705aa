// Restores wiped bundles before the run writes to the Secret. The API server may send that write to the very webhook
// that needs the repair.

import { displayName } from '../kube/objects.ts';
import { excludeCertificates, unexpired } from '../pki/bundle.ts';
import { containsPrivateKey } from '../pki/keys.ts';
import { stagedCas } from '../secret/ca-retention.ts';
import { isRevoked } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import type { Target } from '../targets/selection.ts';
import { otherWriterOf } from './conflicts.ts';
import { injectCaBundles, prepareInjection, wasWiped } from './inject.ts';
import { revokedCas } from './revocation.ts';
import type { Run } from './run.ts';
import type { SelectedTargets } from './selected-targets.ts';

/** Injects the Secret's current bundle into each target that lacks a CA which a server may need. */
export async function repairBundles(run: Run, selected: SelectedTargets, state: SecretState): Promise<SelectedTargets> {
  const now = run.clock.now();
  const revoked = revokedCas(state, selected.targets);
  // A later step replaces such a Secret, or reports it.
  if (run.usesManifests || containsPrivateKey(state.bundle.pem) || isRevoked(state.live, revoked)) return selected;

  const injection = prepareInjection(state, now, { revoked });
  // Injecting a CA that does not make the Secret's own certificate trusted would repair nothing.
  if (state.live.chain.length > 0 && !injection.trustsItself) return selected;

  const needed = excludeCertificates(unexpired(injection.source.cas, now), stagedCas(state));
  const needsRepair = (target: Target): boolean =>
    target.entries.some((entry) => excludeCertificates(needed, injection.casOf(entry)).length > 0);
  const broken = new Set(selected.targets.filter(needsRepair));
  if (broken.size === 0) return selected;

  const wiped = [...broken].filter(({ ref, entries }) =>
    entries.some((entry) => wasWiped(run.memory, injection, ref, entry)),
  );
  const { targets, failed } = await injectCaBundles(run, injection, { ...selected, targets: [...broken] });
  // After a conflict, reading again repairs the target sooner than a write to the Secret that the target may block.
  if (failed.some(({ failure }) => failure.code === 'conflict')) run.problems.throwIfMomentary();
  const repaired = new Map(targets.map((target) => [target.ref, target]));
  for (const { ref, object } of wiped.filter((target) => repaired.has(target.ref))) {
    run.memory.repairCount++;
    run.memory.noteConflict('bundle-wiped', displayName(ref), now, otherWriterOf(object));
  }
  const current = selected.targets.flatMap((target) =>
    broken.has(target) ? (repaired.get(target.ref) ?? []) : target,
  );
  return { targets: current, failed };
}
