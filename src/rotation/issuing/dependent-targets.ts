// With -f and --live, finds the cluster's targets that rely on the live certificate but are not in the manifests. If there
// are none, the manifests replace everything at once, and a new certificate need not be staged.

import { displayName } from '../../kube/objects.ts';
import type { SecretState } from '../../secret/state.ts';
import type { TargetRef } from '../../targets/selection.ts';
import { brokenByPromotion, findUnselectedEntries, targetRefsOf } from '../selection/index.ts';
import { type StepContext, type StepResult, writeWarning } from '../step/index.ts';
import { type PolicyMemory, type SecretRequest, wouldRenew } from './policy.ts';

/** `dependents` is undefined if this run does not renew the certificate, or does not use --live. */
export async function findDependentTargets(
  context: StepContext,
  state: SecretState,
  request: SecretRequest,
  memory: PolicyMemory,
): Promise<StepResult & { dependents: TargetRef[] | undefined }> {
  if (!context.mergesWithCluster || !wouldRenew(context, state, request, memory)) return { dependents: undefined };
  const found = await findUnselectedEntries(context, [], brokenByPromotion(state, context.clock));
  const updated = new Set(request.targets?.map(({ ref }) => displayName(ref)));
  const dependents = targetRefsOf(found.targetEntries).filter((ref) => !updated.has(displayName(ref)));
  if (found.isComplete || dependents.length > 0) return { dependents };
  const unchecked = writeWarning(
    `This run has no permission to list the other targets that may use ${state.name}, so the certificate is replaced without being staged. If other targets use the Secret, run "patch" for them before the server reloads.`,
  );
  return { dependents, notices: [unchecked] };
}
