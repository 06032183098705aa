// Notices another writer that keeps undoing this process's work, and stops redoing that work where it would do harm.
// Every new certificate adds a CA, and a bundle holds only so many.

import { FIELD_MANAGER } from '../backends/cluster/api-store.ts';
import { fieldAt, listAt, stringAt } from '../common/json.ts';
import { MINUTE, type TimeSource } from '../common/time.ts';
import type { KubeObject } from '../kube/objects.ts';
import { type IssuingPolicy, planSecret, type SecretPlan } from '../secret/plan.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import { MAX_OTHER_CAS } from '../targets/merge.ts';
import { CONFLICT_QUIET_TIME, type Conflict, type ConflictKind, type Memory } from './memory.ts';
import type { Run } from './run.ts';

/** A process redoes its work this often before it gives way. One round is an accident or a deliberate change. */
const MAX_ROUNDS = 2;

/** After giving way, a process tries again after this time. The pause is eight times as long after each further round. */
const FIRST_RETRY_PAUSE = MINUTE;

interface ConflictReport {
  /** The conflict is a problem from this many rounds on, until it has been quiet for `quietTime`. */
  minRounds: number;
  quietTime: number;
  /** Returns the message and the remedy. */
  describe(conflict: Conflict): [string, string];
}

const CONFLICT_REPORTS: Record<ConflictKind, ConflictReport> = {
  'bundle-wiped': {
    minRounds: 3,
    quietTime: CONFLICT_QUIET_TIME,
    describe: ({ object, detail }) => [
      `${detail ? `The field manager "${detail}"` : 'Another writer'} keeps overwriting the caBundle of ${object}. Calls fail each time, until the bundle is restored.`,
      'Remove the caBundle from the manifests that it applies. If you cannot, make it ignore that field: in Argo CD with ignoreDifferences and RespectIgnoreDifferences=true, and in Flux with spec.ignore.',
    ],
  },
  'secret-emptied': {
    minRounds: MAX_ROUNDS + 1,
    quietTime: CONFLICT_QUIET_TIME,
    describe: ({ object }) => [
      `Another writer keeps deleting or emptying ${object}, so it is now restored with the same key instead of a new one.`,
      'Remove the Secret from the manifests that you deploy, and check that no GitOps tool prunes it. To get a new key, run "ensure --renew".',
    ],
  },
  'certificate-replaced': {
    minRounds: MAX_ROUNDS,
    quietTime: FIRST_RETRY_PAUSE,
    describe: ({ object, detail }) => [
      `Another writer keeps putting a certificate into ${object} that does not match the flags of this process: ${detail}. This process leaves that certificate in place, and tries again at ever longer intervals.`,
      'Find the other Deployment, CronJob or Job that manages the Secret, and remove it or give it the same flags. During a rolling update of this Deployment, the other writer is the old pod, and you need not do anything.',
    ],
  },
};

export function reportConflicts({ memory, problems, dueTimes, clock }: Run): void {
  for (const conflict of memory.currentConflicts(clock.now())) {
    const { minRounds, quietTime, describe } = CONFLICT_REPORTS[conflict.kind];
    const reportUntil = conflict.lastSeen + quietTime;
    if (conflict.rounds < minRounds || clock.now() >= reportUntil) continue;
    problems.warn('other-writer', ...describe(conflict), conflict.object);
    dueTimes.push(reportUntil);
  }
}

/** Returns the field manager that has set the target's caBundle or, if the field was removed, the last other writer. */
export function otherWriterOf(target: KubeObject): string | undefined {
  const others = listAt(target, 'metadata', 'managedFields').filter(
    (entry) => stringAt(entry, 'manager') !== FIELD_MANAGER && !fieldAt(entry, 'subresource'),
  );
  const timeOf = (entry: unknown): string => stringAt(entry, 'time') ?? '';
  const oldestFirst = others.toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)));
  const owner = oldestFirst.findLast((entry) => JSON.stringify(entry).includes('"f:caBundle"'));
  return stringAt(owner ?? oldestFirst.at(-1), 'manager');
}

/**
 * Returns the reason for a plan that rejects a certificate only because another writer has issued it with other
 * settings. Returns undefined if the certificate would be replaced anyway.
 */
export function whyDisputed(
  state: SecretState,
  policy: IssuingPolicy,
  plan: SecretPlan,
  time: TimeSource,
): string | undefined {
  if (plan.step !== 'stage' && plan.step !== 'discard') return undefined;
  const lifetime = (state.staged ?? state.live).chain[0]?.lifetime ?? 0;
  const { keyType, keyEncoding, clientAuth, validity, renewBefore = lifetime, ...undisputed } = policy;
  const lenient = renewBefore < lifetime ? { ...undisputed, renewBefore } : undisputed;
  return planSecret(state, lenient, time).step === 'keep' ? plan.reason.text : undefined;
}

/**
 * Returns the time until which the process leaves a disputed certificate alone. The process must try again eventually,
 * because the other writer may have been only the old pod of its own Deployment.
 */
export function givesWayUntil(memory: Memory, { name }: SecretState): number {
  const { rounds = 0, lastRedone = 0 } = memory.conflictOver('certificate-replaced', name) ?? {};
  return rounds < MAX_ROUNDS ? 0 : lastRedone + FIRST_RETRY_PAUSE * 8 ** (rounds - MAX_ROUNDS);
}

/** Returns the Secret's last content if that should be restored, because the Secret keeps being deleted or emptied. */
export function contentToRestore(memory: Memory, policy: IssuingPolicy, time: TimeSource): SecretState | undefined {
  const { lastSecret, keptCaCount } = memory;
  if (!lastSecret || !mayModify(lastSecret)) return undefined;
  const { rounds = 0 } = memory.conflictOver('secret-emptied', lastSecret.name) ?? {};
  const isRepeated = rounds >= MAX_ROUNDS || keptCaCount >= MAX_OTHER_CAS;
  return isRepeated && planSecret(lastSecret, policy, time).step === 'keep' ? lastSecret : undefined;
}
