// Decides whether a workload of --restart will keep its old pods, and so their certificate, unless someone acts.

import { MINUTE } from '../../common/time.ts';
import { displayName, type KubeObject, refOf } from '../../kube/objects.ts';
import {
  hasOldPods,
  lastProgressTime,
  lastTemplateWrite,
  type StuckRollout,
  unreadyPodsRemedy,
  whyRolloutIsStuck,
} from '../../kube/workloads.ts';
import { liveValidity, renewalWindow } from '../../secret/deadlines.ts';
import { liveSince, previousValidity, stuckWorkloadNames } from '../../secret/live-annotation.ts';
import type { SecretState } from '../../secret/state.ts';

/** After a late renewal, a restart gets at least this long, which is a Deployment's default progress deadline. */
const MIN_RESTART_TIME = 10 * MINUTE;
/** A write to the pod template within this time after a promotion is taken to be the restart for that promotion. */
const RESTART_DELAY = MINUTE;

export interface RolloutFacts {
  secret: SecretState;
  renewBefore: number | undefined;
  now: number;
}

export function whyOldPodsStay(workload: KubeObject, facts: RolloutFacts): StuckRollout | undefined {
  if (!hasOldPods(workload)) return undefined;
  const overdue = { text: 'its old pods have not been replaced in time', remedy: unreadyPodsRemedy(workload) };
  return whyRolloutIsStuck(workload) ?? (facts.now >= rolloutDeadline(workload, facts) ? overdue : undefined);
}

/**
 * Returns the time by which the workload's current rollout must have replaced every old pod. Kubernetes has such a deadline
 * only for a Deployment, and each restart resets it.
 */
export function rolloutDeadline(workload: KubeObject, { secret: state, renewBefore }: RolloutFacts): number {
  const { secret, live } = state;
  const start = lastTemplateWrite(workload);
  const validity = liveValidity(state);
  if (start === undefined || !validity) return Number.POSITIVE_INFINITY;
  const lastProgress = Math.max(start, lastProgressTime(workload) ?? start);
  const deadline = lastProgress + renewalWindow(validity, renewBefore) / 4;

  const promotedAt = liveSince(secret, live.chain[0]) ?? 0;
  if (start >= promotedAt + RESTART_DELAY) return deadline;
  if (stuckWorkloadNames(secret).includes(displayName(refOf(workload)))) return promotedAt;
  const halfwayToExpiry = (promotedAt + (previousValidity(secret)?.notAfter ?? Number.POSITIVE_INFINITY)) / 2;
  return Math.min(deadline, Math.max(halfwayToExpiry, lastProgress + MIN_RESTART_TIME));
}
