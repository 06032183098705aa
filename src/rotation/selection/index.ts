// Reads the targets that the flags select, and finds the ones that the flags leave out. Nothing here writes.

export { checkLiveNotRevoked, findRevokedCaIds, type RevokedCaIds, revokedCasIn } from './revocation.ts';
export { NO_TARGETS, readSelectedTargets, type SelectedTargets, targetsThatWereRead } from './selected-targets.ts';
export { ALLOW_LIST_REMEDY, checkTargets, type TargetCheck, type TargetObserver } from './target-check.ts';
export {
  brokenByPromotion,
  brokenByReload,
  findUnselectedEntries,
  targetNamesOf,
  targetRefsOf,
  type UnselectedEntries,
} from './unselected-entries.ts';
