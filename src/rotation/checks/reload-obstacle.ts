// Says why the servers have not loaded the live certificate, and what the user can do about it.

import { displayName, refOf } from '../../kube/objects.ts';
import { isRolledOut, whyRolloutIsStuck } from '../../kube/workloads.ts';
import type { Options } from '../../options/flags.ts';
import { settleTimeOf } from '../../options/options.ts';
import { type RestartMemory, type RolloutFacts, wasRestarted, whyOldPodsStay } from '../servers/index.ts';
import type { Obstacle } from '../step/index.ts';
import type { Observation } from './observe.ts';

export function findReloadObstacle(
  options: Options,
  facts: RolloutFacts,
  { workloads, haveRolloutsJustFinished }: Observation,
  restarts: RestartMemory,
): Obstacle {
  const stuck = (problem: string, remedy: string): Obstacle => ({ code: 'stuck-server', problem, remedy });
  // A stuck rollout is named first, because waiting for the others would not help.
  for (const workload of [...workloads.filter((each) => whyOldPodsStay(each, facts)), ...workloads]) {
    const name = displayName(refOf(workload));
    if (!wasRestarted(restarts, workload, facts.secret))
      return stuck(`${name} has not been restarted for the live certificate.`, 'Restart the servers.');
    if (isRolledOut(workload)) continue;
    const reason = whyOldPodsStay(workload, facts) ?? whyRolloutIsStuck(workload);
    if (reason) return stuck(`The rollout of ${name} cannot finish, because ${reason.text}.`, reason.remedy);
    const remedy = 'Check "kubectl rollout status", and find out why the new pods do not become ready.';
    return { code: 'rollout', problem: `The rollout of ${name} has not finished.`, remedy };
  }
  if (workloads.length === 0)
    return stuck(
      'They have not reloaded their certificate, and --restart is not set.',
      'Restart the servers now. To restart them after every renewal, add --restart=deployment/NAME with the name of their workload.',
    );

  const remedy =
    'Restart the servers now. Then add their workload to --restart, or use --service to select only the Services that use this Secret.';
  // A rollout is complete once its last old pod is terminating, but the Service lists that pod a moment longer.
  if (haveRolloutsJustFinished) {
    const problem = 'The workloads in --restart have been restarted, but their old pods may not have left yet.';
    return { code: 'rollout', problem, remedy, retryAfterMs: settleTimeOf(options) };
  }
  const problem =
    'The workloads in --restart have been restarted, so these servers belong to another workload or use another Secret.';
  return stuck(problem, remedy);
}
