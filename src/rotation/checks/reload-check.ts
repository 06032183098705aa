// A renewal is finished only when the servers present the new certificate. This check fails the run while there is still
// time to act, if a server keeps presenting a certificate that is about to expire.

import { formatTime, HOUR, MINUTE } from '../../common/time.ts';
import { displayName, type KubeObject, refOf } from '../../kube/objects.ts';
import { isRolledOut, whyRolloutIsStuck } from '../../kube/workloads.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { type Probe, serverNamesOf, servesCertificate } from '../../probe/result.ts';
import { reloadDeadline, renewalWindow, type Validity } from '../../secret/deadlines.ts';
import { liveSince } from '../../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import { type Target, targetEntriesOf } from '../../targets/selection.ts';
import {
  type ProbeHistory,
  previousValidities,
  probeAllServers,
  type RestartMemory,
  readWorkloads,
  waitForOldPodsToLeave,
  wasRestarted,
} from '../servers/index.ts';
import { type Obstacle, reportObstacle, type StepContext, type StepResult } from '../step/index.ts';

/** After a check that found no overdue server, the next one for the same certificate waits until this time. */
export interface NextReloadCheck {
  fingerprint: string;
  time: number;
}

interface ReloadMemory {
  probes: ProbeHistory;
  nextReloadCheck: NextReloadCheck | undefined;
}

/** The kubelet can take 90 seconds to update a mounted Secret, and a rollout takes a while too. */
const RELOAD_ALLOWANCE = 3 * MINUTE;

/**
 * Returns the time from which a run probes the servers. After a late renewal, the servers first get a moment to load the
 * certificate. Returns infinity if no server can have a previous certificate.
 */
export function reloadCheckTime(previous: Validity[], since: number, renewBefore?: number): number {
  const times = previous.map((validity) => {
    // The allowance is shortened only if that helps to report the problem before the expiry.
    const limit = since < validity.notAfter ? renewalWindow(validity, renewBefore) / 4 : RELOAD_ALLOWANCE;
    return Math.max(reloadDeadline(validity, renewBefore), since + Math.min(RELOAD_ALLOWANCE, limit));
  });
  return Math.min(...times);
}

export async function checkServersReloaded(
  context: StepContext,
  state: SecretState,
  targets: Target[],
  memory: ReloadMemory & { restarts: RestartMemory },
): Promise<StepResult<Partial<ReloadMemory>>> {
  const { options, clock } = context;
  const [liveLeaf] = state.live.chain;
  // --drop-previous has already probed the servers, and waits for them.
  if (options.dropPrevious || context.usesManifests || !mayModify(state) || !liveLeaf) return {};
  // A certificate that was created together with its Secret has no record, and went live when it was issued.
  const since = liveSince(state.secret, liveLeaf) ?? liveLeaf.notAfter - liveLeaf.lifetime;
  const firstCheck = reloadCheckTime(previousValidities(state, targets), since, options.renewBefore);
  if (clock.now() < firstCheck) return { nextWorkAt: firstCheck };
  const { fingerprint } = liveLeaf;
  if (memory.nextReloadCheck?.fingerprint === fingerprint && clock.now() < memory.nextReloadCheck.time) return {};

  let found = await findOverdueServers(context, liveLeaf, targets, memory.probes);
  const workloads = found.overdue.length > 0 ? await readWorkloads(context) : [];
  // The rollouts may have finished only just now, and then the probes have reached pods that are being removed.
  if (workloads.length > 0 && workloads.every(isRolledOut)) {
    await waitForOldPodsToLeave(context);
    found = await findOverdueServers(context, liveLeaf, targets, found.history);
  }
  const { overdue, history: probes } = found;
  if (overdue.length === 0) {
    // Probing in every pass for weeks would load the servers, and a probe that times out would delay repairs.
    const pause = Math.min(HOUR, renewalWindow(liveLeaf, options.renewBefore) / 100);
    return { memory: { probes, nextReloadCheck: { fingerprint, time: clock.now() + pause } } };
  }

  const expiry = Math.min(...overdue.map(({ chain }) => (chain[0] as Certificate).notAfter));
  const summary = `These servers still present a previous certificate of ${state.name}, which ${expiry < clock.now() ? 'expired' : 'expires'} at ${formatTime(expiry)}: ${serverNamesOf(overdue)}.`;
  const cause = findCause(state, workloads, memory.restarts, options.certDir !== undefined);
  // A dry run reports on the current state, and waits for nothing.
  const obstacle: Obstacle = context.writesToCluster ? cause : { ...cause, code: 'stuck-server' };
  const notice = reportObstacle(obstacle, { code: 'server-not-reloaded', summary, failsRun: true });
  return { notices: [notice], memory: { probes } };
}

async function findOverdueServers(
  context: StepContext,
  liveLeaf: Certificate,
  targets: Target[],
  earlier: ProbeHistory,
): Promise<{ overdue: Probe[]; history: ProbeHistory }> {
  const isOutdated = (probe: Probe): boolean => !servesCertificate(probe, liveLeaf);
  const isOverdue = (probe: Probe): boolean =>
    probe.chain[0] !== undefined &&
    isOutdated(probe) &&
    context.clock.now() >= reloadDeadline(probe.chain[0], context.options.renewBefore);
  const { probes, history } = await probeAllServers(context, targetEntriesOf(targets), earlier, isOutdated);
  return { overdue: [...probes.values()].flat().filter(isOverdue), history };
}

function findCause(
  state: SecretState,
  workloads: KubeObject[],
  restarts: RestartMemory,
  hasCertDir: boolean,
): Obstacle {
  const stuck = (problem: string, remedy: string): Obstacle => ({ code: 'stuck-server', problem, remedy });
  for (const workload of workloads) {
    const name = displayName(refOf(workload));
    if (!wasRestarted(restarts, workload, state))
      return stuck(`${name} has not been restarted for the live certificate.`, 'Restart the servers.');
    if (isRolledOut(workload)) continue;
    const reason = whyRolloutIsStuck(workload);
    if (reason) return stuck(`The rollout of ${name} cannot finish, because ${reason.text}.`, reason.remedy);
    const remedy = 'Check "kubectl rollout status", and find out why the new pods do not become ready.';
    return { code: 'rollout', problem: `The rollout of ${name} has not finished.`, remedy };
  }
  if (workloads.length > 0)
    return stuck(
      'The workloads in --restart have been restarted, so these servers belong to another workload or use another Secret.',
      'Add their workload to --restart, or use --service to select only the Services that use this Secret.',
    );
  return {
    // A server that reads --cert-dir may be about to notice the new files.
    code: hasCertDir ? 'outdated-server' : 'stuck-server',
    problem: 'They do not reload their certificate, and --restart is not set.',
    remedy:
      'Restart the servers now. To restart them after every renewal, add --restart=deployment/NAME with the name of their workload.',
  };
}
