// Rolls the pods of servers that never reload. All state is in the workload, so any run makes up for a killed one.
import { at, withValue } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isRolledOut, restartAnnotation, type WorkloadRef } from '../kube/workloads.ts';
import { type Reason, uncovered, whyUnusable } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { hostsCalled, type Target } from '../targets/selection.ts';
import type { Outcome } from './outcomes.ts';
import type { Run } from './run.ts';

function hasLiveCertificate(workload: KubeObject, { secret, live }: SecretState): boolean {
  const [leaf] = live.chain;
  return leaf !== undefined && at(workload, ...restartAnnotation(secret.metadata.name)) === leaf.fingerprint;
}

/** Call only when the targets trust the live certificate. */
export async function restart(run: Run, state: SecretState, targets: Target[], ref: WorkloadRef): Promise<Outcome> {
  const { live, bundle, secret } = state;
  const workload = await run.store.get(ref);
  if (!workload) throw run.failure('missing', { type: 'workload-missing', ref });
  // New pods could not serve it, and the old ones may still work.
  const reason = whyUnusable(live, bundle, run.clock) ?? whyUncalled(state, targets);
  if (reason) return { type: 'not-restarted', workload: ref, state, reason };
  if (hasLiveCertificate(workload, state)) return { type: 'already-restarted', workload: ref, state };

  const rolling = withValue(workload, restartAnnotation(secret.metadata.name), live.chain[0]?.fingerprint);
  await run.store.update(workload, rolling, { jsonPatch: true });
  return { type: 'restarted', workload: ref, state };
}

/** After a mistyped host, or with no entry at all, nothing is known to accept the live certificate. */
function whyUncalled({ live }: SecretState, targets: Target[]): Reason | undefined {
  const hosts = hostsCalled(targets);
  if (uncovered(live, hosts).length < hosts.length) return undefined;
  return { code: 'host-not-covered', text: 'it covers no host that a selected target calls' };
}

/** Those that may still have a pod with an earlier certificate than the live one. */
export async function notRolledOut(run: Run, state: SecretState, refs: readonly WorkloadRef[]): Promise<WorkloadRef[]> {
  const workloads = await Promise.all(refs.map((ref) => run.store.get(ref)));
  const done = workloads.map((workload) => workload && hasLiveCertificate(workload, state) && isRolledOut(workload));
  return refs.filter((_ref, index) => !done[index]);
}
