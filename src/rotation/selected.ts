import { mapConcurrently } from '../common/concurrently.ts';
import { readTargets } from '../inspect/read-targets.ts';
import { entriesOf } from '../targets/entries.ts';
import { hasEntries, type Selection, type Target } from '../targets/selection.ts';
import { Failures, OF_ONE_OBJECT } from './failures.ts';
import type { Run } from './run.ts';

export interface Selected {
  targets: Target[];
  /** So far, those of the targets that could not be read. */
  failures: Failures;
}

/** The start of a round. */
export async function readSelected(
  run: Run,
  selection: Selection,
  keep?: (target: Target) => Target,
): Promise<Selected> {
  const { targets, unread, emptyGroups, uncalled } = await readTargets(run, selection, OF_ONE_OBJECT, keep);
  const failures = new Failures(run);
  for (const group of emptyGroups) run.report({ type: 'empty-group', group });
  for (const { ref, failure } of unread)
    failures.add(failure ?? run.failure('missing', { type: 'target-missing', ref }));
  if (uncalled.length > 0 && hasEntries(targets)) run.report({ type: 'uncalled', services: uncalled });
  else if (uncalled.length > 0) failures.add(run.failure('missing', { type: 'uncalled', services: uncalled }));
  return { targets: await withDeployed(run, targets), failures };
}

async function withDeployed({ live, log }: Run, targets: Target[]): Promise<Target[]> {
  if (!live) return targets;
  return mapConcurrently(log, "Reading the cluster's targets", targets, async (target) => {
    const object = await live.get(target.ref);
    return { ...target, deployed: object ? entriesOf(object) : [] };
  });
}
