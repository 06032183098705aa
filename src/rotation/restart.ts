// Restarts the pods of servers that do not reload their certificate. An annotation on the pod template records the
// certificate, so a later run can finish what a killed one started.

import { Failure } from '../common/failure.ts';
import { fieldAt, withValue } from '../common/json.ts';
import { displayName, type KubeObject, notFoundMessage, type ObjectRef, refOf } from '../kube/objects.ts';
import { isRolledOut, restartAnnotationPath, whyRolloutIsStuck } from '../kube/workloads.ts';
import type { Options } from '../options/flags.ts';
import { settleTimeOf } from '../options/options.ts';
import { coversAnyHost, whyUnusable } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { calledHosts, type Target } from '../targets/selection.ts';
import type { Memory } from './memory.ts';
import type { Run } from './run.ts';

export function workloadsOf({ restart, namespace }: Options): ObjectRef[] {
  return restart.map((workload) => ({ ...workload, namespace }));
}

/**
 * Returns true if the workload has been restarted for the live certificate. Another writer may remove the annotation
 * afterwards. That starts a rollout of its own, so the workload needs no second restart.
 */
export function wasRestarted(
  { restarts }: Pick<Memory, 'restarts'>,
  workload: KubeObject,
  { secret, live }: SecretState,
): boolean {
  const name = displayName(refOf(workload));
  const fingerprint = live.chain[0]?.fingerprint;
  if (fingerprint === undefined) return false;
  if (fieldAt(workload, ...restartAnnotationPath(secret.metadata.name)) === fingerprint)
    restarts.set(name, fingerprint);
  return restarts.get(name) === fingerprint;
}

/** Returns the workload if it needs a restart, and its new pods would work. `create` has no `targets` to pass. */
export async function findWorkloadToRestart(
  { store, deferredLog, problems, memory, clock, usesManifests }: Run,
  state: SecretState,
  ref: ObjectRef,
  targets: Target[] | undefined,
): Promise<KubeObject | undefined> {
  const name = displayName(ref);
  const certificate = `the live certificate in ${state.name}`;
  const workload = await store.get(ref);
  if (!workload) {
    const failure = new Failure('missing', notFoundMessage(ref, usesManifests), 'Check --restart and --namespace.');
    throw problems.fail(failure, 'workload-missing', name);
  }

  // Do not replace pods that may still work with pods whose certificate cannot work.
  const why = whyUnusable(state.live, state.bundle, clock)?.text ?? (targets && whyNoTargetCallsIt(state, targets));
  if (why) deferredLog.warn(`${name} was not restarted. New pods could not use ${certificate}, because ${why}.`);
  else if (wasRestarted(memory, workload, state))
    deferredLog.unchanged(name, `${name} has already been restarted for ${certificate}.`);
  else return workload;
  return undefined;
}

export async function restartWorkload(
  { store, log, memory }: Run,
  state: SecretState,
  workload: KubeObject,
): Promise<void> {
  const name = displayName(refOf(workload));
  const path = restartAnnotationPath(state.secret.metadata.name);
  const fingerprint = state.live.chain[0]?.fingerprint ?? '';
  const stored = await store.update(workload, withValue(workload, path, fingerprint), { jsonPatch: true });
  memory.restarts.set(name, fingerprint);
  log.changed(name, 'restart', `${name}, so that its pods load the live certificate in ${state.name}.`);
  const stuck = whyRolloutIsStuck(stored);
  if (stuck) log.warn(`The pods of ${name} are not replaced yet, because ${stuck.text}. ${stuck.remedy}`);
}

/** After a mistyped host, or if there is no entry at all, no target is known to accept the live certificate. */
function whyNoTargetCallsIt({ live }: SecretState, targets: Target[]): string | undefined {
  return coversAnyHost(live, calledHosts(targets))
    ? undefined
    : 'it does not cover any host that the selected targets call';
}

/** Returns the workloads in --restart that may still have a pod with a previous certificate. */
export async function workloadsNotRolledOut(
  { store, cluster, options, memory, writesToCluster }: Run,
  state: SecretState,
): Promise<ObjectRef[]> {
  const refs = workloadsOf(options);
  const workloads = await Promise.all(refs.map((ref) => (cluster ?? store).get(ref)));
  // With --live or --dry-run, this run's own restart has not reached the cluster.
  const known = writesToCluster ? memory : { restarts: new Map() };
  const done = workloads.map((workload) => workload && wasRestarted(known, workload, state) && isRolledOut(workload));
  return refs.filter((_ref, index) => !done[index]);
}

/** Returns the workloads in --restart that exist. */
export async function readWorkloads({ store, options }: Run): Promise<KubeObject[]> {
  const workloads = await Promise.all(workloadsOf(options).map((ref) => store.get(ref)));
  return workloads.filter((workload) => workload !== undefined);
}

/**
 * A rollout is complete once its last old pod is terminating, but the Service sends calls to that pod a moment longer.
 */
export async function waitForOldPodsToLeave({ options, shouldSettle, log, clock }: Run): Promise<void> {
  if (options.restart.length === 0 || !shouldSettle) return;
  log.progress('Waiting for the old pods to be removed from their Services');
  await clock.sleep(settleTimeOf(options));
}
