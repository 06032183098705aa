// Finds out whether the workloads of --restart have been restarted for the live certificate, and have finished rolling out.

import { catchFailure, Failure } from '../../common/failure.ts';
import { fieldAt } from '../../common/json.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../../kube/objects.ts';
import { isRolledOut, restartAnnotationPath } from '../../kube/workloads.ts';
import type { Options } from '../../options/flags.ts';
import { settleTimeOf } from '../../options/options.ts';
import type { SecretState } from '../../secret/state.ts';
import type { StepContext } from '../step/index.ts';

/** The fingerprint of the certificate for which each workload was last restarted, by display name. */
export type RestartMemory = ReadonlyMap<string, string>;

export function workloadsOf({ restart, namespace }: Options): ObjectRef[] {
  return restart.map((workload) => ({ ...workload, namespace }));
}

/**
 * Returns true if the workload has been restarted for the live certificate. Another writer may remove the annotation
 * afterwards. That starts a rollout of its own, so the workload needs no second restart.
 */
export function wasRestarted(restarts: RestartMemory, workload: KubeObject, { secret, live }: SecretState): boolean {
  const fingerprint = live.chain[0]?.fingerprint;
  if (fingerprint === undefined) return false;
  const annotated = fieldAt(workload, ...restartAnnotationPath(secret.metadata.name));
  return annotated === fingerprint || restarts.get(displayName(refOf(workload))) === fingerprint;
}

/** Returns the workloads in --restart that may still have a pod with a previous certificate. */
export async function findUnfinishedRollouts(
  { store, cluster, options, writesToCluster }: StepContext,
  state: SecretState,
  restarts: RestartMemory,
): Promise<ObjectRef[]> {
  const refs = workloadsOf(options);
  const workloads = await Promise.all(refs.map((ref) => (cluster ?? store).get(ref)));
  // With --live or --dry-run, this run's own restart has not reached the cluster.
  const known = writesToCluster ? restarts : new Map();
  const done = workloads.map((workload) => workload && wasRestarted(known, workload, state) && isRolledOut(workload));
  return refs.filter((_ref, index) => !done[index]);
}

/** Returns the workloads in --restart that exist and can be read. The step that restarts them reports the others. */
export async function readWorkloads({ store, options }: StepContext): Promise<KubeObject[]> {
  const workloads = await Promise.all(workloadsOf(options).map((ref) => catchFailure(store.get(ref), 'denied')));
  return workloads.flatMap((workload) => (workload instanceof Failure ? [] : (workload ?? [])));
}

/** A rollout is complete once its last old pod is terminating, but the Service sends calls to that pod a moment longer. */
export async function waitForOldPodsToLeave({ options, shouldSettle, log, clock }: StepContext): Promise<void> {
  if (options.restart.length === 0 || !shouldSettle) return;
  log.progress('Waiting for the old pods to be removed from their Services');
  await clock.sleep(settleTimeOf(options));
}
