// Reads the targets that the flags select, and finds the ones that the flags leave out. Nothing here writes.

export {
  findRevokedCas,
  type RevocationMemory,
  type RevokedCaIds,
  revokedCasIn,
  throwIfLiveRevoked,
} from './revocation.ts';
export { includingUnpatched, NO_TARGETS, readSelectedTargets, type SelectedTargets } from './selected-targets.ts';
export { ALLOW_LIST_REMEDY, checkTargets, type TargetCheck, type TargetObserver } from './target-check.ts';
export {
  brokenByPromotion,
  findEntriesBrokenByReload,
  findUnselectedEntries,
  targetNamesOf,
  targetRefsOf,
  type UnselectedEntries,
} from './unselected-entries.ts';
