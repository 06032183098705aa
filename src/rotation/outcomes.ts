// What a step did, or what stopped it, as facts. The words for each are in output/.

import type { Refusal } from '../certmanager/refusal.ts';
import type { Failure } from '../common/failure.ts';
import type { Caller } from '../inspect/callers.ts';
import type { Ref } from '../kube/objects.ts';
import type { Reason } from '../secret/checks.ts';
import type { Plan } from '../secret/plan.ts';
import type { SecretState } from '../secret/state.ts';
import type { Claim, Entry, FailurePolicy, ServiceRef } from '../targets/entries.ts';
import type { Selection, Target } from '../targets/selection.ts';

/** Why pods cannot work with a Secret unless it is written. */
export type Defect = { unusable: Reason } | { missingKeys: string[] };

/** What a Secret that is not ours lacks. */
export interface Shortfall {
  unusable: Reason | undefined;
  due: Reason | undefined;
  missingKeys: string[];
  lacksMetadata: boolean;
}

export type SecretOutcome = { state: SecretState } & (
  | { type: 'created' | 'kept' | 'recreated' | 'promoted' | 'needs-patch' | 'needs-promotion' }
  | { type: 'written'; before: SecretState; plan: Plan }
  | { type: 'not-written'; plan: Plan; refusal: Failure }
  | { type: 'owned'; owner: Ref }
  | { type: 'not-owned'; owner: Ref; cause: WhyNotOwned }
  | { type: 'type-stays'; wanted: string }
  | { type: 'left-to-owner'; shortfall: Shortfall }
  | { type: 'clock-skew'; start: number }
  | { type: 'unusable'; reason: Reason }
  | { type: 'dropped'; count: number }
  | { type: 'nothing-to-drop' | 'not-dropped' | 'labelled' | 'timed' }
  | { type: 'not-timed'; refusal?: Failure }
  | { type: 'drop-not-due'; due: number }
  | { type: 'drop-put-off'; workloads: readonly Ref[] }
  | { type: 'others-kept'; count: number; entries: number; droppable: boolean }
  | { type: 'stays-staged'; hold: Hold }
);

/** Why a staged pair is not promoted, where that is no failure. */
export type Hold =
  | { why: 'not-asked' | 'not-applied' }
  | { why: 'unusable'; reason: Reason }
  | { why: 'hosts-lost'; hosts: string[] }
  | { why: 'too-soon'; until: number }
  | { why: 'refused'; refusal: Failure };

export type WhyNotOwned =
  | { why: 'missing' | 'being-deleted' | 'foreign' }
  | { why: 'hook'; annotation: string }
  | { why: 'refused'; refusal: Failure };

export type TargetOutcome = { target: Target; state: SecretState } & (
  | { type: 'up-to-date' | 'idle' | 'calls-others' | 'fails-open' }
  | { type: 'patched'; removed: number; failurePolicy: FailurePolicy | undefined }
  | { type: 'evicted'; count: number }
  | { type: 'claimed'; claim: Claim }
  | { type: 'host-not-covered'; entry: Entry; shared: boolean }
);

export type WorkloadOutcome = { workload: Ref; state: SecretState } & (
  | { type: 'restarted' | 'already-restarted' }
  | { type: 'not-restarted'; reason: Reason }
);

export type StandInOutcome =
  | { type: 'refused'; refusal: Refusal }
  | { type: 'never-renewed'; certificate: string; duration: number }
  | { type: 'creates-certificates'; role: Ref }
  | { type: 'judges-job'; ref: Ref; entry: Entry; namespace: string };

export type Outcome =
  | StandInOutcome
  | SecretOutcome
  | TargetOutcome
  | WorkloadOutcome
  | { type: 'uncalled'; services: ServiceRef[] }
  | { type: 'empty-group'; group: string }
  | { type: 'files'; directory: string; written: string[] };

/** The Secret as a step left it, and what the step did. */
export interface Done {
  state: SecretState;
  outcomes: Outcome[];
}

export type Obstacle =
  | { type: 'secret-missing' | 'target-missing' | 'workload-missing'; ref: Ref }
  | { type: 'uncalled'; services: ServiceRef[] }
  | { type: 'rolling-out'; workloads: readonly Ref[] }
  | { type: 'key-clash'; key: string }
  | { type: 'renew-before-too-long'; renewBefore: number; lifetime: number }
  | { type: 'no-host' | 'ca-holds-key' | 'keys-taken' | 'no-entries' | 'lost-to-rival'; state: SecretState }
  | { type: 'key-not-replaced'; state: SecretState }
  | { type: 'left-out'; state: SecretState; callers: Caller[]; selection: Selection }
  | { type: 'changed-while-settling'; ref: Ref | undefined }
  | { type: 'no-ca' | 'foreign-without-ca'; state: SecretState; reason: Reason }
  | { type: 'beyond-repair'; state: SecretState; defect: Defect; refusal: Failure }
  | { type: 'immutable' | 'no-certificates' | 'staged-for-other-hosts' }
  | { type: 'finalizers'; finalizers: unknown[] }
  | { type: 'not-recreated'; denial: Failure; refusal: Failure }
  | { type: 'may-be-gone' | 'repair-blocked' | 'settle-cut-short'; state: SecretState; cause: Failure }
  | { type: 'wrong-ca'; state: SecretState; target: Target }
  | { type: 'bundle-altered'; target: Target }
  | { type: 'steps-failed' | 'needs-cert-manager'; count: number }
  | { type: 'several-services'; hosts: string[] }
  | { type: 'no-callers'; namespace: string; hosts: string[] }
  | { type: 'no-files'; directory: string; state: SecretState; reason: Reason };
