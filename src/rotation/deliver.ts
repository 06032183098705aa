// Hands the live certificate to the servers that do not get it from a mounted Secret: it writes the files of --cert-dir,
// and restarts the workloads of --restart.

import { outdatedCertFiles, writeCertDir } from '../backends/cert-dir.ts';
import { Failure } from '../common/failure.ts';
import type { KubeObject } from '../kube/objects.ts';
import { waitDeadline } from '../secret/deadlines.ts';
import type { SecretState } from '../secret/state.ts';
import { type InjectedTarget, previousValidities } from './inject.ts';
import { PER_OBJECT_FAILURE_CODES } from './problems.ts';
import { findWorkloadToRestart, restartWorkload, workloadsOf } from './restart.ts';
import type { Run } from './run.ts';
import type { SelectedTargets } from './selected-targets.ts';
import { ALLOW_LIST_REMEDY, checkTargets } from './target-check.ts';
import { brokenByReload, findUnselectedEntries, selectEntriesRemedy, targetNamesOf } from './unselected-entries.ts';

/** `injected` must already trust the live certificate. `create`, which has no targets, leaves it out. */
export async function deliverLiveCertificate(
  run: Run,
  state: SecretState,
  injected?: SelectedTargets<InjectedTarget>,
): Promise<void> {
  const { options, problems, usesManifests } = run;
  const toRestart: KubeObject[] = [];
  for (const ref of workloadsOf(options)) {
    const search = findWorkloadToRestart(run, state, ref, injected?.targets);
    const workload = await problems.collect(search, PER_OBJECT_FAILURE_CODES);
    if (workload) toRestart.push(workload);
  }
  // With -f, the files are written at the very end, once the manifests have been printed without an error.
  const writesFiles = !usesManifests;
  const hasWork = toRestart.length > 0 || (writesFiles && outdatedCertFiles(options, state).length > 0);
  if (hasWork && injected && !(await mayServersSwitch(run, state, injected))) return;

  if (writesFiles)
    writeCertDir({ ...run, log: { ...run.log, unchanged: (...line) => run.deferredLog.unchanged(...line) } }, state);
  for (const workload of toRestart)
    await problems.collect(restartWorkload(run, state, workload), PER_OBJECT_FAILURE_CODES);
}

/**
 * A promoted certificate has passed these checks already. But a certificate in a recreated Secret goes live without
 * them, while the running servers still work with the old one.
 */
async function mayServersSwitch(
  run: Run,
  state: SecretState,
  { targets, failed }: SelectedTargets<InjectedTarget>,
): Promise<boolean> {
  const { options, clock, problems } = run;
  const keepsOtherCas = targets.some(({ updates }) => updates.some(({ kept }) => kept.length > 0));
  if (failed.length === 0 && !keepsOtherCas) return true;

  const deadlines = previousValidities(state, targets).map((validity) => waitDeadline(validity, options.renewBefore));
  const { obstacle, mayProceed, unselected } = await checkTargets({
    failures: failed.map(({ failure }) => failure),
    isPastDeadline: clock.now() >= Math.min(...deadlines),
    findUnselected: () => findUnselectedEntries(run, targets, brokenByReload(state, clock.now())),
  });
  if (mayProceed) return true;

  const problem = `The live certificate in ${state.name} was not passed on by --restart or --cert-dir`;
  const entries = unselected?.targetEntries ?? [];
  if (obstacle === 'unselected-entries') {
    const cause = `because these targets are not selected and do not trust it: ${targetNamesOf(entries)}`;
    problems.fail(
      new Failure('rejected', `${problem}, ${cause}.`, selectEntriesRemedy(run, entries)),
      'renewal-overdue',
    );
  } else if (obstacle === 'unverified-name') {
    const cause = 'because the missing name may be a typo for a target that does not trust it';
    problems.fail(new Failure('missing', `${problem}, ${cause}.`, ALLOW_LIST_REMEDY), 'renewal-overdue');
  }
  return false;
}
