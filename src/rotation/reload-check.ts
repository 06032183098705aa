// A renewal is finished only when the servers present the new certificate. This check fails the run while there is still
// time to act, if a server keeps presenting a certificate that is about to expire.

import { Failure } from '../common/failure.ts';
import { formatTime, HOUR, MINUTE } from '../common/time.ts';
import { displayName, type KubeObject, refOf } from '../kube/objects.ts';
import { isRolledOut, whyRolloutIsStuck } from '../kube/workloads.ts';
import type { Certificate } from '../pki/certificate.ts';
import { type Probe, serverNamesOf, servesCertificate } from '../probe/result.ts';
import { reloadDeadline, renewalWindow, type Validity } from '../secret/deadlines.ts';
import { liveSince } from '../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import { targetEntriesOf } from '../targets/selection.ts';
import { type InjectedTarget, previousValidities } from './inject.ts';
import { readWorkloads, waitForOldPodsToLeave, wasRestarted } from './restart.ts';
import type { Run } from './run.ts';
import { probeEntries } from './server-probes.ts';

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

export async function checkServersReloaded(run: Run, state: SecretState, targets: InjectedTarget[]): Promise<void> {
  const { options, memory, dueTimes, clock } = run;
  const [liveLeaf] = state.live.chain;
  if (run.usesManifests || !mayModify(state) || !liveLeaf) return;
  // A certificate that was created together with its Secret has no record, and went live when it was issued.
  const since = liveSince(state.secret, liveLeaf) ?? liveLeaf.notAfter - liveLeaf.lifetime;
  const firstCheck = reloadCheckTime(previousValidities(state, targets), since, options.renewBefore);
  const { fingerprint } = liveLeaf;
  const nextCheck = memory.nextReloadCheck?.fingerprint === fingerprint ? memory.nextReloadCheck.time : 0;
  if (clock.now() < firstCheck) dueTimes.push(firstCheck);
  if (clock.now() < Math.max(firstCheck, nextCheck)) return;

  const isOutdated = (probe: Probe): boolean => !servesCertificate(probe, liveLeaf);
  const isOverdue = (probe: Probe): boolean =>
    probe.chain[0] !== undefined &&
    isOutdated(probe) &&
    clock.now() >= reloadDeadline(probe.chain[0], options.renewBefore);
  const findOverdue = async (): Promise<Probe[]> => {
    const probes = await probeEntries(run, targetEntriesOf(targets), isOutdated);
    return [...probes.values()].flat().filter(isOverdue);
  };
  let overdue = await findOverdue();
  const workloads = overdue.length > 0 ? await readWorkloads(run) : [];
  // The rollouts may have finished only just now, and then the probes have reached pods that are being removed.
  if (workloads.length > 0 && workloads.every(isRolledOut)) {
    await waitForOldPodsToLeave(run);
    overdue = await findOverdue();
  }
  if (overdue.length === 0) {
    // Probing in every pass for weeks would load the servers, and a probe that times out would delay repairs.
    const pause = Math.min(HOUR, renewalWindow(liveLeaf, options.renewBefore) / 100);
    memory.nextReloadCheck = { fingerprint, time: clock.now() + pause };
    return;
  }

  const cause = findCause(run, state, workloads);
  const servers = serverNamesOf(overdue);
  const expiry = Math.min(...overdue.map(({ chain }) => (chain[0] as Certificate).notAfter));
  const problem = `These servers still present a previous certificate of ${state.name}, which ${expiry < clock.now() ? 'expired' : 'expires'} at ${formatTime(expiry)}: ${servers}. ${cause.problem}`;
  run.problems.fail(
    new Failure(cause.mayPass && run.writesToCluster ? 'pending' : 'rejected', problem, cause.remedy),
    'server-not-reloaded',
  );
}

interface Cause {
  problem: string;
  remedy: string;
  /** True if the servers may still load the certificate without anyone's help. */
  mayPass?: boolean;
}

function findCause(
  { options, memory }: Pick<Run, 'options' | 'memory'>,
  state: SecretState,
  workloads: KubeObject[],
): Cause {
  for (const workload of workloads) {
    const name = displayName(refOf(workload));
    if (!wasRestarted(memory, workload, state))
      return { problem: `${name} has not been restarted for the live certificate.`, remedy: 'Restart the servers.' };
    if (isRolledOut(workload)) continue;
    const stuck = whyRolloutIsStuck(workload);
    if (stuck) return { problem: `The rollout of ${name} cannot finish, because ${stuck.text}.`, remedy: stuck.remedy };
    const remedy = 'Check "kubectl rollout status", and find out why the new pods do not become ready.';
    return { problem: `The rollout of ${name} has not finished.`, remedy, mayPass: true };
  }
  if (workloads.length > 0)
    return {
      problem:
        'The workloads in --restart have been restarted, so these servers belong to another workload or use another Secret.',
      remedy: 'Add their workload to --restart, or use --service to select only the Services that use this Secret.',
    };
  return {
    problem: 'They do not reload their certificate, and --restart is not set.',
    remedy:
      'Restart the servers now. To restart them after every renewal, add --restart=deployment/NAME with the name of their workload.',
    mayPass: options.certDir !== undefined,
  };
}
