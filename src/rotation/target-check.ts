// Decides whether the targets that a run could not patch, or did not select, keep the servers from changing certificates.

import type { Failure } from '../common/failure.ts';
import type { TargetEntry } from '../targets/selection.ts';

export const ALLOW_LIST_REMEDY =
  'To let the run check that, allow "list" on all four kinds of target. The RBAC that "manifests" prints includes that permission.';

/** The entries outside the selection that a step would affect. */
export interface UnselectedEntries {
  targetEntries: TargetEntry[];
  /** False if RBAC hid some kind of target, so that there may be more such entries. */
  isComplete: boolean;
}

export interface TargetCheckInput {
  /** The failures of the selected targets that the run could not read or patch. */
  failures: Failure[];
  /** True if the certificate that the servers present is in the last quarter of its renewal window. */
  isPastDeadline: boolean;
  findUnselected(): Promise<UnselectedEntries>;
}

export interface TargetCheck {
  /**
   * - `failed-target`: a selected target exists, or may exist, but could not be patched.
   * - `unselected-entries`: the step would break `unselected`.
   * - `unverified-name`: a named target is missing, and its name may be a typo for a target that the run cannot list.
   */
  obstacle?: 'failed-target' | 'unselected-entries' | 'unverified-name';
  /** True if there is no obstacle, or if there is no time left to wait for it. */
  mayProceed: boolean;
  /** This is undefined if the decision did not need the list of all targets. */
  unselected?: UnselectedEntries;
}

export async function checkTargets(input: TargetCheckInput): Promise<TargetCheck> {
  const { failures, isPastDeadline, findUnselected } = input;
  if (failures.some(isMomentary)) return { obstacle: 'failed-target', mayProceed: false };
  if (failures.some(({ code }) => code !== 'missing')) return { obstacle: 'failed-target', mayProceed: isPastDeadline };

  const unselected = await findUnselected();
  if (unselected.targetEntries.length > 0)
    return { obstacle: 'unselected-entries', mayProceed: isPastDeadline, unselected };
  if (failures.length > 0 && !unselected.isComplete)
    return { obstacle: 'unverified-name', mayProceed: isPastDeadline, unselected };
  return { mayProceed: true, unselected };
}

/** Returns true if the next attempt is likely to succeed. A broken admission webhook can stay broken for weeks. */
function isMomentary({ code, webhook }: Failure): boolean {
  return code === 'conflict' || (code === 'unavailable' && !webhook);
}
