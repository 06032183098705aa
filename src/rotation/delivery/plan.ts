// Decides which workloads to restart, and whether the servers may get the live certificate at all. The plan sends no
// request itself.

import type { TimeSource } from '../../common/time.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { coversAnyHost, hostsCoveredOnlyBy, whyUnusable } from '../../secret/checks.ts';
import { type Validity, waitDeadline } from '../../secret/deadlines.ts';
import type { SecretState } from '../../secret/state.ts';
import { calledHosts, type Target } from '../../targets/selection.ts';
import { checkTargets, type SelectedTargets, type TargetObserver } from '../selection/index.ts';
import { previousValidities, type RestartMemory, wasRestarted } from '../servers/index.ts';
import type { Obstacle } from '../step/index.ts';

/** A target after the injection, with the CAs from outside the Secret that each of its entries has kept. */
export type TargetWithKeptCas = Target & { updates: { kept: readonly unknown[] }[] };

export interface DeliveryRequest {
  secret: SecretState;
  /** The targets, which must already trust the live certificate. `create` has none. */
  selected: SelectedTargets<TargetWithKeptCas> | undefined;
  /** The workloads of --restart that exist. */
  workloads: KubeObject[];
  restarts: RestartMemory;
  /** True if the files in --cert-dir differ from the Secret. */
  hasOutdatedFiles: boolean;
  renewBefore: number | undefined;
  time: TimeSource;
}

export interface DeliveryPlan {
  /** The workloads that have been restarted for the live certificate already. */
  upToDate: KubeObject[];
  toRestart: KubeObject[];
  /** If this is set, no workload is restarted, because new pods would not work. It is a clause that follows "because". */
  whyNoRestart?: string | undefined;
  /** If this is set, neither the files nor the workloads may get the certificate yet. */
  obstacle?: Obstacle | undefined;
}

export async function planDelivery(request: DeliveryRequest, observer: TargetObserver): Promise<DeliveryPlan> {
  const plan = planRestarts(request);
  const hasWork = plan.toRestart.length > 0 || request.hasOutdatedFiles;
  const obstacle = hasWork ? await findObstacle(request, observer) : undefined;
  return obstacle ? { ...plan, toRestart: [], obstacle } : plan;
}

function planRestarts(request: DeliveryRequest): DeliveryPlan {
  const { secret, workloads, restarts } = request;
  // Pods that may still work are not replaced with pods whose certificate cannot work.
  const whyNoRestart = workloads.length > 0 ? whyNewPodsWouldFail(request) : undefined;
  if (whyNoRestart) return { upToDate: [], toRestart: [], whyNoRestart };
  const upToDate = workloads.filter((workload) => wasRestarted(restarts, workload, secret));
  return { upToDate, toRestart: workloads.filter((workload) => !upToDate.includes(workload)) };
}

function whyNewPodsWouldFail({ secret, selected, time }: DeliveryRequest): string | undefined {
  const { live, staged, bundle } = secret;
  const unusable = whyUnusable(live, bundle, time);
  if (unusable || !selected) return unusable?.text;
  const hosts = calledHosts(selected.targets);
  // After a mistyped host, or if there is no entry at all, no target is known to accept the live certificate.
  if (!coversAnyHost(live, hosts)) return 'it does not cover any host that the selected targets call';
  const awaited = staged ? hostsCoveredOnlyBy(staged, live, hosts) : [];
  return awaited.length > 0 ? `only the staged certificate covers ${awaited.join(', ')}` : undefined;
}

/**
 * A promoted certificate has passed these checks already. But a certificate in a recreated Secret goes live without
 * them, while the running servers still work with the old one.
 */
async function findObstacle(request: DeliveryRequest, observer: TargetObserver): Promise<Obstacle | undefined> {
  const { secret, selected, renewBefore, time } = request;
  if (!selected) return undefined;
  const keepsOtherCas = selected.targets.some(({ updates }) => updates.some(({ kept }) => kept.length > 0));
  if (selected.failed.length === 0 && !keepsOtherCas) return undefined;

  // The servers most likely have the certificate that was issued last before the live one.
  const startOf = ({ notAfter, lifetime }: Validity): number => notAfter - lifetime;
  const [served] = previousValidities(secret, selected.targets).sort((a, b) => startOf(b) - startOf(a));
  const [live] = secret.live.chain;
  const isPastDeadline = served && live && time.now() >= waitDeadline(served, renewBefore, live.issuedAt);
  const { obstacle, mayProceed } = await checkTargets(selected, isPastDeadline === true, observer);
  return mayProceed ? undefined : obstacle;
}
