// What earlier rounds and passes have seen. Each part belongs to one folder, which defines how it changes. A step returns a
// new version of a part instead of changing it. The loop only sets the times for which a result is reused. A single run, and a new process, start with an empty memory.

import type { Observation } from './checks/index.ts';
import type { BlockedDrop } from './drop/index.ts';
import { type BundleMemory, type NeededCas, NO_WIPES, type WipeMemory } from './injection/index.ts';
import { NO_RUN_HISTORY, type RunHistory, type SecretConflicts, type SecretMemory } from './issuing/index.ts';
import type { RevocationMemory } from './selection/index.ts';
import type { ProbeHistory, RestartMemory } from './servers/index.ts';

export interface Memory {
  // issuing/
  readonly run: RunHistory;
  readonly secret: SecretMemory;
  readonly secretConflicts: SecretConflicts;
  readonly hasSeenOwner: boolean;
  // selection/
  readonly revocations: RevocationMemory;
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
  readonly observation: Observation | undefined;
  readonly failingProbes: ProbeHistory;
  readonly neededCas: NeededCas;
}

export const EMPTY_MEMORY: Memory = {
  run: NO_RUN_HISTORY,
  secret: {},
  secretConflicts: {},
  hasSeenOwner: false,
  revocations: new Map(),
  bundles: new Map(),
  wipes: NO_WIPES,
  probes: new Map(),
  restarts: new Map(),
  blockedDrop: undefined,
  observation: undefined,
  failingProbes: new Map(),
  neededCas: new Map(),
};
