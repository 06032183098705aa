// Restarts the pods of servers that do not reload their certificate. An annotation on the pod template records the
// certificate, so a later run can finish what a killed one started.

import { catchFailure, Failure } from '../../common/failure.ts';
import { withValue } from '../../common/json.ts';
import { displayName, type KubeObject, notFoundMessage, refOf } from '../../kube/objects.ts';
import { restartAnnotationPath, whyRolloutIsStuck } from '../../kube/workloads.ts';
import type { SecretState } from '../../secret/state.ts';
import { workloadsOf } from '../servers/index.ts';
import { failed, type Notice, PER_OBJECT_FAILURE_CODES, type StepContext, writeWarning } from '../step/index.ts';

/** The workloads for which a request succeeded, and the notices, which include a problem for each of the others. */
interface WorkloadResults {
  workloads: KubeObject[];
  notices: Notice[];
}

export async function readWorkloadsToRestart({ store, options, usesManifests }: StepContext): Promise<WorkloadResults> {
  const workloads: KubeObject[] = [];
  const notices: Notice[] = [];
  for (const ref of workloadsOf(options)) {
    const workload = await catchFailure(store.get(ref), ...PER_OBJECT_FAILURE_CODES);
    if (workload instanceof Failure) {
      notices.push(failed(workload));
    } else if (workload) {
      workloads.push(workload);
    } else {
      const failure = new Failure('missing', notFoundMessage(ref, usesManifests), 'Check --restart and --namespace.');
      notices.push(failed(failure, 'workload-missing', displayName(ref)));
    }
  }
  return { workloads, notices };
}

export async function restartWorkloads(
  { store, log }: StepContext,
  state: SecretState,
  toRestart: KubeObject[],
): Promise<WorkloadResults> {
  const workloads: KubeObject[] = [];
  const notices: Notice[] = [];
  for (const workload of toRestart) {
    const name = displayName(refOf(workload));
    const path = restartAnnotationPath(state.secret.metadata.name);
    const annotated = withValue(workload, path, state.live.chain[0]?.fingerprint);
    const update = store.update(workload, annotated, { jsonPatch: true });
    const stored = await catchFailure(update, ...PER_OBJECT_FAILURE_CODES);
    if (stored instanceof Failure) {
      notices.push(failed(stored));
      continue;
    }
    workloads.push(stored);
    log.changed(name, 'restart', `${name}, so that its pods load the live certificate in ${state.name}.`);
    const stuck = whyRolloutIsStuck(stored);
    if (stuck)
      notices.push(writeWarning(`The pods of ${name} are not replaced yet, because ${stuck.text}. ${stuck.remedy}`));
  }
  return { workloads, notices };
}
