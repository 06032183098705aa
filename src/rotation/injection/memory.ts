// What a process remembers about the bundles that it has injected, so that it can restore a wiped one completely.

import { displayName, type ObjectRef } from '../../kube/objects.ts';
import type { Certificate } from '../../pki/certificate.ts';
import type { Entry } from '../../targets/entries.ts';
import type { RevocationMemory } from '../selection/index.ts';
import type { Conflict } from '../step/index.ts';

export type RememberedBundle = Pick<Entry, 'bundle' | 'owners'>;

/** The bundle that each entry had after the last injection, by `bundleKey`. */
export type BundleMemory = ReadonlyMap<string, RememberedBundle>;

/** The CAs that each entry's servers may need, by `bundleKey`. */
export type NeededCas = ReadonlyMap<string, Certificate[]>;

/** What an injection restores if someone has removed it from a target. */
export interface InjectionMemory {
  bundles: BundleMemory;
  neededCas: NeededCas;
  revocations: RevocationMemory;
}

export interface WipeMemory {
  /** How often a wiped bundle has been restored. */
  readonly repairCount: number;
  /** The recent wipes of each target, by display name. */
  readonly byTarget: ReadonlyMap<string, Conflict>;
}

export const NO_WIPES: WipeMemory = { repairCount: 0, byTarget: new Map() };

/** Entries are remembered by their host, so that a webhook that is renamed or added gets the same CAs. */
export function bundleKey(target: ObjectRef, { host }: Entry): string {
  return `${displayName(target)} ${host}`;
}
