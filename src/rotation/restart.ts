// Restarts the pods of servers that do not reload their certificate. An annotation on the pod template records the
// certificate, so a later run can finish what a killed one started.

import { Failure } from '../common/failure.ts';
import { fieldAt, withValue } from '../common/json.ts';
import { displayName, type KubeObject, notFoundMessage, type ObjectRef, refOf } from '../kube/objects.ts';
import { isRolledOut, restartAnnotationPath, whyRolloutIsStuck } from '../kube/workloads.ts';
import type { Options } from '../options/flags.ts';
import { coversAnyHost, whyUnusable } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { calledHosts, type Target } from '../targets/selection.ts';
import type { Run } from './run.ts';

export function workloadsOf({ restart, namespace }: Options): ObjectRef[] {
  return restart.map((workload) => ({ ...workload, namespace }));
}

export function hasLiveCertificate(workload: KubeObject, { secret, live }: SecretState): boolean {
  const [leaf] = live.chain;
  return leaf !== undefined && fieldAt(workload, ...restartAnnotationPath(secret.metadata.name)) === leaf.fingerprint;
}

/** Returns the workload if it needs a restart, and its new pods would work. `create` has no `targets` to pass. */
export async function findWorkloadToRestart(
  { store, summary, clock, offline }: Run,
  state: SecretState,
  ref: ObjectRef,
  targets: Target[] | undefined,
): Promise<KubeObject | undefined> {
  const name = displayName(ref);
  const certificate = `the live certificate in ${state.name}`;
  const workload = await store.get(ref);
  if (!workload) throw new Failure('missing', notFoundMessage(ref, offline), 'Check --restart and --namespace.');

  // Do not replace pods that may still work with pods whose certificate cannot work.
  const why = whyUnusable(state.live, state.bundle, clock)?.text ?? (targets && whyNoTargetCallsIt(state, targets));
  if (why) summary.warn(`${name} was not restarted. New pods could not use ${certificate}, because ${why}.`);
  else if (hasLiveCertificate(workload, state))
    summary.unchanged(name, `${name} has already been restarted for ${certificate}.`);
  else return workload;
  return undefined;
}

export async function restartWorkload({ store, log }: Run, state: SecretState, workload: KubeObject): Promise<void> {
  const name = displayName(refOf(workload));
  const path = restartAnnotationPath(state.secret.metadata.name);
  const stored = await store.update(workload, withValue(workload, path, state.live.chain[0]?.fingerprint), {
    jsonPatch: true,
  });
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
  { store, cluster, options }: Run,
  state: SecretState,
): Promise<ObjectRef[]> {
  const refs = workloadsOf(options);
  const workloads = await Promise.all(refs.map((ref) => (cluster ?? store).get(ref)));
  const done = workloads.map((workload) => workload && hasLiveCertificate(workload, state) && isRolledOut(workload));
  return refs.filter((_ref, index) => !done[index]);
}

/** Returns the workloads in --restart that exist. */
export async function readWorkloads({ store, options }: Run): Promise<KubeObject[]> {
  const workloads = await Promise.all(workloadsOf(options).map((ref) => store.get(ref)));
  return workloads.filter((workload) => workload !== undefined);
}
