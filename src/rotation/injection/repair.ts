// Restores wiped bundles before the run writes to the Secret. The API server may send that write to the very webhook
// that needs the repair.

import { FIELD_MANAGER } from '../../backends/cluster/api-store.ts';
import { fieldAt, listAt, stringAt } from '../../common/json.ts';
import { displayName, type KubeObject } from '../../kube/objects.ts';
import { excludeCertificates, unexpired } from '../../pki/bundle.ts';
import { containsPrivateKey } from '../../pki/keys.ts';
import { stagedCas } from '../../secret/ca-retention.ts';
import { isRevoked } from '../../secret/checks.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { Target } from '../../targets/selection.ts';
import { type RevokedCaIds, revokedCasIn, type SelectedTargets } from '../selection/index.ts';
import { currentConflict, type StepContext, type StepResult, withRedo } from '../step/index.ts';
import { applyInjection } from './inject.ts';
import type { BundleMemory, InjectionMemory, WipeMemory } from './memory.ts';
import { bundleBeforeWipe, lostCas, prepareInjection } from './plan.ts';

interface RepairMemory {
  bundles: BundleMemory;
  wipes: WipeMemory;
}

/** Injects the Secret's current bundle into each target that lacks a CA which a server may need. */
export async function repairBundles(
  context: StepContext,
  selected: SelectedTargets,
  { secret, revoked }: { secret: SecretState | undefined; revoked: RevokedCaIds },
  memory: RepairMemory & InjectionMemory,
): Promise<StepResult<RepairMemory> & { selected: SelectedTargets }> {
  if (!secret || context.usesManifests) return { selected };
  // A later step replaces such a Secret, or reports it.
  if (containsPrivateKey(secret.bundle.pem) || isRevoked(secret.live, revokedCasIn(secret, revoked)))
    return { selected };
  const injection = prepareInjection(context, { secret, revoked }, memory);
  // Injecting a CA that does not make the Secret's own certificate trusted would repair nothing.
  if (secret.live.chain.length > 0 && !injection.trustsItself) return { selected };

  const needed = excludeCertificates(unexpired(injection.source.cas, injection.now), stagedCas(secret));
  const needsRepair = (target: Target): boolean =>
    target.entries.some(
      (entry) =>
        [...excludeCertificates(needed, injection.casOf(entry)), ...lostCas(injection, target, entry)].length > 0,
    );
  const broken = new Set(selected.targets.filter(needsRepair));
  if (broken.size === 0) return { selected };

  const result = await applyInjection(context, { ...selected, targets: [...broken] }, injection);
  const repaired = new Map(result.selected.targets.map((target) => [target.ref, target]));
  const withWipedEntries = (target: Target): Target => ({
    ...target,
    entries: target.entries.filter((entry) => bundleBeforeWipe(injection, target.ref, entry)),
  });
  const wiped = [...broken].map(withWipedEntries).filter(({ ref, entries }) => repaired.has(ref) && entries.length > 0);
  const targets = selected.targets.flatMap((target) =>
    broken.has(target) ? (repaired.get(target.ref) ?? []) : target,
  );
  return {
    selected: { ...result.selected, targets },
    notices: result.notices,
    memory: { ...result.memory, wipes: withWipes(memory.wipes, wiped, injection.now) },
  };
}

function withWipes(memory: WipeMemory, wiped: Target[], now: number): WipeMemory {
  const byTarget = new Map([...memory.byTarget].filter(([, conflict]) => currentConflict(conflict, now)));
  for (const { ref, object, entries } of wiped) {
    const manager = entries.map((entry) => otherWriterOf(object, entry)).find(Boolean);
    byTarget.set(displayName(ref), withRedo(byTarget.get(displayName(ref)), now, manager));
  }
  return { repairCount: memory.repairCount + wiped.length, byTarget };
}

/** Returns the field manager that has set an entry's caBundle. Kubernetes does not record who has removed a field. */
export function otherWriterOf(target: KubeObject, { name, path }: Pick<Entry, 'name' | 'path'>): string | undefined {
  // In managedFields, a webhook is identified by its name instead of its index.
  const keyOf = (step: string | number): string =>
    typeof step === 'number' ? `k:${JSON.stringify({ name })}` : `f:${step}`;
  const fieldPath = [...path, 'caBundle'].map(keyOf);
  const managers = listAt(target, 'metadata', 'managedFields').filter((entry) =>
    fieldAt(entry, 'fieldsV1', ...fieldPath),
  );
  return managers.map((entry) => stringAt(entry, 'manager')).find((manager) => manager !== FIELD_MANAGER);
}
