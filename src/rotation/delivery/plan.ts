// Decides which workloads to restart, and whether the servers may get the live certificate at all. The plan sends no
// request itself.

import type { TimeSource } from '../../common/time.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { excludeCertificates } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { coversAnyHost, hostsCoveredOnlyBy, mayBeForHost, whyUnusable } from '../../secret/checks.ts';
import { type Validity, waitDeadline } from '../../secret/deadlines.ts';
import { skippedPromotion } from '../../secret/live-annotation.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { calledHosts, type Target } from '../../targets/selection.ts';
import { checkTargets, type SelectedTargets, type TargetObserver } from '../selection/index.ts';
import { previousValidities, type RestartMemory, wasRestarted } from '../servers/index.ts';
import type { Obstacle } from '../step/index.ts';

/** A target after the injection, with the CAs from outside the Secret that each of its entries has kept. */
export type TargetWithKeptCas = Target & { updates: { entry: Entry; kept: readonly unknown[] }[] };

export interface DeliveryRequest {
  secret: SecretState;
  /** The targets, which must already trust the live certificate. `create` has none. */
  selected: SelectedTargets<TargetWithKeptCas> | undefined;
  /** The workloads of --restart that exist. */
  workloads: KubeObject[];
  restarts: RestartMemory;
  /** True in `ensure`. In `patch`, a selected entry may call a server that uses another Secret. */
  servesEveryEntry: boolean;
  /** True if the files in --cert-dir differ from the Secret. */
  hasOutdatedFiles: boolean;
  renewBefore: number | undefined;
  time: TimeSource;
}

export interface DeliveryObserver extends TargetObserver {
  findServedCertificates(): Promise<Certificate[]>;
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

export async function planDelivery(request: DeliveryRequest, observer: DeliveryObserver): Promise<DeliveryPlan> {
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

function whyNewPodsWouldFail({ secret, selected, servesEveryEntry, time }: DeliveryRequest): string | undefined {
  const { live, staged, bundle } = secret;
  const unusable = whyUnusable(live, bundle, time);
  if (unusable || !selected) return unusable?.text;
  const hosts = calledHosts(selected.targets);
  // After a mistyped host, or if there is no entry at all, no target is known to accept the live certificate.
  if (!coversAnyHost(live, hosts)) return 'it does not cover any host that the selected targets call';
  const awaited = staged ? hostsCoveredOnlyBy(staged, live, hosts) : [];
  if (awaited.length > 0) return `only the staged certificate covers ${awaited.join(', ')}`;
  // A recreated Secret may lack a host that the lost certificate covered. Either the Secret records the loss, or an entry
  // shows it by keeping the old CA.
  const updates = servesEveryEntry ? selected.targets.flatMap((target) => target.updates) : [];
  const affectedByLoss = skippedPromotion(secret.secret) ? updates : updates.filter(({ kept }) => kept.length > 0);
  const uncovered = affectedByLoss.find(({ entry }) => !mayBeForHost(live, entry.host));
  return uncovered && `it does not cover ${uncovered.entry.host}`;
}

/**
 * A promoted certificate has passed these checks already. But a certificate in a recreated or repaired Secret goes live
 * without them, while the running servers may still work with an earlier one.
 */
async function findObstacle(request: DeliveryRequest, observer: DeliveryObserver): Promise<Obstacle | undefined> {
  const { secret, selected, renewBefore, time } = request;
  if (!selected) return undefined;
  const keepsOtherCas = selected.targets.some(({ updates }) => updates.some(({ kept }) => kept.length > 0));
  if (selected.failed.length === 0 && !keepsOtherCas && !skippedPromotion(secret.secret)) return undefined;
  // Finding the deadline takes probes, so this first asks whether an obstacle exists that the deadline would lift.
  const { obstacle, mayProceed } = await checkTargets(selected, true, observer);
  if (!obstacle || !mayProceed) return obstacle;

  // Without a probe, the servers most likely have the certificate that was issued last before the live one.
  const observed = excludeCertificates(await observer.findServedCertificates(), secret.live.chain);
  const earlier: Validity[] = observed.length > 0 ? observed : previousValidities(secret, selected.targets);
  const startOf = ({ notAfter, lifetime }: Validity): number => notAfter - lifetime;
  const [served] = earlier.toSorted((a, b) => startOf(b) - startOf(a));
  const [live] = secret.live.chain;
  const isPastDeadline = served && live && time.now() >= waitDeadline(served, renewBefore, live.issuedAt);
  return isPastDeadline ? undefined : obstacle;
}
