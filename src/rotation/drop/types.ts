// The inputs and the result of the plan for a drop.

import type { TimeSource } from '../../common/time.ts';
import type { ObjectRef } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import type { Certificate } from '../../pki/certificate.ts';
import type { Probe } from '../../probe/result.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { SelectedTargets, UnselectedEntries } from '../selection/index.ts';
import type { ProbesByEntry } from '../servers/index.ts';
import type { Obstacle } from '../step/index.ts';

export interface DropRequest {
  options: Pick<Options, 'dropPrevious' | 'dropPreviousAfter' | 'force' | 'restart' | 'renewBefore' | 'probe'>;
  hasCluster: boolean;
  state: SecretState;
  /** The Secret as the run first read it. */
  initialState: SecretState | undefined;
  selected: SelectedTargets;
  time: TimeSource;
}

export interface DropObserver {
  /** Returns the workloads of --restart that may still have a pod with a previous certificate. */
  unfinishedRollouts(): Promise<ObjectRef[]>;
  /** Probes the entries' servers. `remaining` are the CAs that the Secret will hold after the drop. */
  probe(targetEntries: TargetEntry[], remaining: Certificate[]): Promise<ProbesByEntry>;
  /** Returns the entries outside the selection that trust one of these CAs. */
  unselectedEntriesTrusting(cas: Certificate[]): Promise<UnselectedEntries>;
}

export interface Drop {
  step: 'drop';
  /** The CAs to remove from the Secret. With --drop-previous, the entries also lose the CAs that the Secret lacks. */
  cas: Certificate[];
  /** For each entry, the CAs from outside the Secret that stay because a server needs them. */
  casInUse: ReadonlyMap<Entry, Certificate[]>;
  /** This is set if --drop-previous has to leave one of those CAs for later. */
  obstacle?: Obstacle | undefined;
  probes: Probe[];
  /** The entries that go on trusting `cas`, because the flags do not select them. */
  unselected?: UnselectedEntries | undefined;
}

export type DropPlan =
  /** There is no CA to drop. */
  | { step: 'skip' }
  /** The Secret does not record when its certificate went live, so the delay of --drop-previous-after starts now. */
  | { step: 'start-timer' }
  | { step: 'not-due'; dueAt: number }
  /** The flags are probably mistaken, and waiting would not help. */
  | { step: 'refuse'; reason: string }
  | { step: 'wait'; obstacle: Obstacle }
  | Drop;
