// Decides whether the targets that a run could not patch, or did not select, keep the servers from changing certificates.

import type { Failure } from '../../common/failure.ts';
import type { Obstacle } from '../step/index.ts';
import type { SelectedTargets } from './selected-targets.ts';
import { targetNamesOf, type UnselectedEntries } from './unselected-entries.ts';

export const ALLOW_LIST_REMEDY =
  'To let the run check that, allow "list" on all four kinds of target. The RBAC that "manifests" prints includes that permission.';

const FAILED_TARGET: Obstacle = {
  code: 'failed-target',
  problem: 'A selected target could not be read or patched.',
  remedy: '',
};

const UNVERIFIED_NAME: Obstacle = {
  code: 'unverified-name',
  problem: 'The missing name may be a typo for a target that needs the new CA.',
  remedy: ALLOW_LIST_REMEDY,
};

/** The one thing that a plan may have to ask the cluster. Listing every target is expensive, so a plan asks last. */
export interface TargetObserver {
  /** Returns the entries outside the selection that the new certificate would break. */
  findBrokenEntries(): Promise<UnselectedEntries>;
}

export interface TargetCheck {
  obstacle?: Obstacle;
  /** True if there is no obstacle, or if there is no time left to wait for it. */
  mayProceed: boolean;
  /** This is undefined if the decision did not need the list of all targets. */
  unselected?: UnselectedEntries;
}

/** `isPastDeadline` is true if the certificate that the servers present is about to expire. */
export async function checkTargets(
  { failed }: Pick<SelectedTargets, 'failed'>,
  isPastDeadline: boolean,
  observer: TargetObserver,
): Promise<TargetCheck> {
  const failures = failed.map(({ failure }) => failure);
  if (failures.some(isLikelyToSucceedNextTime)) return { obstacle: FAILED_TARGET, mayProceed: false };
  if (failures.some(({ code }) => code !== 'missing')) return { obstacle: FAILED_TARGET, mayProceed: isPastDeadline };

  const unselected = await observer.findBrokenEntries();
  if (unselected.targetEntries.length > 0)
    return { obstacle: unselectedEntriesObstacle(unselected), mayProceed: isPastDeadline, unselected };
  if (failures.length > 0 && !unselected.isComplete)
    return { obstacle: UNVERIFIED_NAME, mayProceed: isPastDeadline, unselected };
  return { mayProceed: true, unselected };
}

function unselectedEntriesObstacle({ targetEntries, remedy }: UnselectedEntries): Obstacle {
  const problem = `The new certificate would break calls from targets that are not selected: ${targetNamesOf(targetEntries)}.`;
  return { code: 'unselected-entries', problem, remedy };
}

/** An admission webhook that is down can stay down for weeks, unlike an API server. */
function isLikelyToSucceedNextTime({ code, webhook }: Failure): boolean {
  return code === 'conflict' || (code === 'unavailable' && !webhook);
}
