// What earlier rounds and passes have seen. Each part belongs to one folder, whose steps return a new version of that part
// instead of changing it. A single run, and a new process, start with an empty memory.

import type { NextReloadCheck } from './checks/index.ts';
import type { BlockedDrop } from './drop/index.ts';
import { type BundleMemory, NO_WIPES, type WipeMemory } from './injection/index.ts';
import { NO_RUN_HISTORY, type RunHistory, type SecretConflicts, type SecretMemory } from './issuing/index.ts';
import type { ProbeHistory, RestartMemory } from './servers/index.ts';

export interface Memory {
  // issuing/
  readonly run: RunHistory;
  readonly secret: SecretMemory;
  readonly secretConflicts: SecretConflicts;
  readonly hasSeenOwner: boolean;
  // injection/
  readonly bundles: BundleMemory;
  readonly wipes: WipeMemory;
  // servers/
  readonly probes: ProbeHistory;
  // delivery/
  readonly restarts: RestartMemory;
  // drop/
  readonly blockedDrop: BlockedDrop | undefined;
  // checks/
  readonly nextReloadCheck: NextReloadCheck | undefined;
}

export const EMPTY_MEMORY: Memory = {
  run: NO_RUN_HISTORY,
  secret: {},
  secretConflicts: {},
  hasSeenOwner: false,
  bundles: new Map(),
  wipes: NO_WIPES,
  probes: new Map(),
  restarts: new Map(),
  blockedDrop: undefined,
  nextReloadCheck: undefined,
};
