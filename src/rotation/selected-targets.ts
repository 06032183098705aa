// Reads the targets that the flags select. A target that cannot be read does not stop the work on the others.

import { mapConcurrently } from '../common/collections.ts';
import { Failure } from '../common/failure.ts';
import { displayName, notFoundMessage } from '../kube/objects.ts';
import { selectionOf } from '../options/options.ts';
import { entriesOf } from '../targets/entries.ts';
import { CHECK_SERVICE_REMEDY, missingTargetRemedy, readTargets, uncalledServicesMessage } from '../targets/read.ts';
import { hasEntries, type Target, type TargetRef } from '../targets/selection.ts';
import { PER_OBJECT_FAILURE_CODES } from './problems.ts';
import type { Run } from './run.ts';

/** A selected target that does not exist, or that the run could not read or patch. */
export interface FailedTarget {
  ref: TargetRef;
  failure: Failure;
}

export interface SelectedTargets<T extends Target = Target> {
  targets: T[];
  /** These targets are not in `targets`, and the run does not know which CAs they trust. */
  failed: FailedTarget[];
}

/** Reads the targets, and adds a failure to the run for each one that is missing or unreadable. */
export async function readSelectedTargets(run: Run): Promise<SelectedTargets> {
  const { store, log, deferredLog, problems, usesManifests } = run;
  // A target that is reported as absent may exist by the next attempt.
  const readLog = { ...log, warn: (message: string) => deferredLog.warn(message) };
  const read = await readTargets({ store, log: readLog }, selectionOf(run.options), PER_OBJECT_FAILURE_CODES);
  run.memory.selectedTargets = read.targets.map(({ ref }) => ref);
  const failed = read.unreadTargets.map(({ ref, failure }) => ({
    ref,
    failure:
      failure ?? new Failure('missing', notFoundMessage(ref, usesManifests), missingTargetRemedy(ref, usesManifests)),
  }));
  for (const { ref, failure } of failed)
    problems.fail(failure, failure.code === 'missing' ? 'target-missing' : 'pass-failed', displayName(ref));
  if (read.uncalledServices.length > 0) {
    const failure = new Failure('missing', uncalledServicesMessage(read.uncalledServices), CHECK_SERVICE_REMEDY);
    if (hasEntries(read.targets)) deferredLog.warn(failure.message);
    else problems.fail(failure, 'target-missing');
  }
  return { targets: await withDeployedEntries(run, read.targets), failed };
}

/** With --live, adds the entries that each target of the manifests has in the cluster. */
async function withDeployedEntries({ mergesWithCluster, cluster, log }: Run, targets: Target[]): Promise<Target[]> {
  if (!mergesWithCluster || !cluster) return targets;
  return mapConcurrently(log, "Reading the cluster's targets", targets, async (target) => {
    const object = await cluster.get(target.ref);
    return { ...target, deployedEntries: object ? entriesOf(object) : [] };
  });
}
