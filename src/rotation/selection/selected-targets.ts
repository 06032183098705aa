// Reads the targets that the flags select. A target that cannot be read does not stop the work on the others.

import { mapConcurrently } from '../../common/collections.ts';
import { Failure } from '../../common/failure.ts';
import { displayName, notFoundMessage } from '../../kube/objects.ts';
import { selectionOf } from '../../options/options.ts';
import { entriesOf, type ServiceRef } from '../../targets/entries.ts';
import {
  CHECK_SERVICE_REMEDY,
  emptyGroupWarning,
  missingTargetRemedy,
  readTargets,
  uncalledServicesMessage,
} from '../../targets/read.ts';
import { hasEntries, type Target, type TargetRef } from '../../targets/selection.ts';
import { failed, PER_OBJECT_FAILURE_CODES, type StepContext, type StepResult, warning } from '../step/index.ts';

/** A selected target that does not exist, or that the run could not read or patch. */
export interface FailedTarget {
  ref: TargetRef;
  failure: Failure;
  /** The target as it was read. It is set if only the patch failed. */
  target?: Target;
}

export interface SelectedTargets<T extends Target = Target> {
  targets: T[];
  /** These targets are not in `targets`, and the run does not know which CAs they trust. */
  failed: FailedTarget[];
  /** The Services of --service that no entry calls. */
  uncalledServices: ServiceRef[];
}

export const NO_TARGETS: SelectedTargets<never> = { targets: [], failed: [], uncalledServices: [] };

/** Returns the targets whose entries are known, including those that the run has failed to patch. */
export function includingUnpatched(selected: SelectedTargets): Target[] {
  return [...selected.targets, ...selected.failed.flatMap(({ target }) => target ?? [])];
}

/** Reads the targets, and returns a problem for each one that is missing or unreadable. */
export async function readSelectedTargets(context: StepContext): Promise<StepResult & { selected: SelectedTargets }> {
  const { options, usesManifests } = context;
  const read = await readTargets(context, selectionOf(options), PER_OBJECT_FAILURE_CODES);
  const { uncalledServices } = read;
  const unread = read.unreadTargets.map(({ ref, failure }) => ({
    ref,
    failure:
      failure ?? new Failure('missing', notFoundMessage(ref, usesManifests), missingTargetRemedy(ref, usesManifests)),
  }));

  const notices = read.emptyGroups.map((group) => warning(emptyGroupWarning(group)));
  for (const { ref, failure } of unread)
    notices.push(failed(failure, failure.code === 'missing' ? 'target-missing' : 'pass-failed', displayName(ref)));
  if (uncalledServices.length > 0) {
    const failure = new Failure('missing', uncalledServicesMessage(uncalledServices), CHECK_SERVICE_REMEDY);
    notices.push(hasEntries(read.targets) ? warning(failure.message) : failed(failure, 'target-missing'));
  }
  const targets = await withDeployedEntries(context, read.targets);
  return { selected: { targets, failed: unread, uncalledServices }, notices };
}

/** With --live, adds the entries that each target of the manifests has in the cluster. */
async function withDeployedEntries(context: StepContext, targets: Target[]): Promise<Target[]> {
  const { mergesWithCluster, cluster, log } = context;
  if (!mergesWithCluster || !cluster) return targets;
  return mapConcurrently(log, "Reading the cluster's targets", targets, async (target) => {
    const object = await cluster.get(target.ref);
    return { ...target, deployedEntries: object ? entriesOf(object) : [] };
  });
}
