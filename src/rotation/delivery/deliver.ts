// Carries out the plan for a delivery: writes the files of --cert-dir, and restarts the workloads of --restart.

import { outdatedCertFiles, upToDateMessage, writeCertDir } from '../../backends/cert-dir.ts';
import { displayName, refOf } from '../../kube/objects.ts';
import type { SecretState } from '../../secret/state.ts';
import { findEntriesBrokenByReload } from '../selection/index.ts';
import { findServedCertificates, type RestartMemory } from '../servers/index.ts';
import { type Notice, reportObstacle, type StepContext, type StepResult, unchanged, warning } from '../step/index.ts';
import { type DeliveryPlan, type DeliveryRequest, planDelivery } from './plan.ts';
import { readWorkloadsToRestart, restartWorkloads } from './restart.ts';

export async function deliverLiveCertificate(
  context: StepContext,
  { secret, selected }: Pick<DeliveryRequest, 'secret' | 'selected'>,
  restarts: RestartMemory,
): Promise<StepResult<{ restarts: RestartMemory }>> {
  const { options, clock } = context;
  const { workloads, notices } = await readWorkloadsToRestart(context);
  // With -f, the files are written at the very end, once the manifests have been printed without an error.
  const certDir = context.usesManifests ? undefined : options.certDir;
  const hasOutdatedFiles = certDir !== undefined && outdatedCertFiles(options, secret).length > 0;
  const request = { secret, selected, workloads, restarts, hasOutdatedFiles, renewBefore: options.renewBefore };
  const targets = selected?.targets ?? [];
  const plan = await planDelivery(
    { ...request, servesEveryEntry: context.command === 'ensure', time: clock },
    {
      findBrokenEntries: () => findEntriesBrokenByReload(context, secret, targets),
      findServedCertificates: () => findServedCertificates(context, targets),
    },
  );
  notices.push(...describePlan(secret, request, plan));

  if (certDir && !plan.obstacle && writeCertDir(context, secret).length === 0)
    notices.push(unchanged(certDir, upToDateMessage(certDir)));
  const restarted = await restartWorkloads(context, secret, plan.toRestart);
  notices.push(...restarted.notices);

  const known = new Map(restarts);
  for (const workload of [...plan.upToDate, ...restarted.workloads])
    known.set(displayName(refOf(workload)), secret.live.chain[0]?.fingerprint ?? '');
  return { notices, memory: { restarts: known } };
}

function describePlan(
  secret: SecretState,
  { workloads }: Pick<DeliveryRequest, 'workloads'>,
  { upToDate, whyNoRestart, obstacle }: DeliveryPlan,
): Notice[] {
  const certificate = `the live certificate in ${secret.name}`;
  const notices: Notice[] = [];
  for (const workload of workloads) {
    const name = displayName(refOf(workload));
    if (whyNoRestart)
      notices.push(
        warning(`${name} was not restarted. New pods could not use ${certificate}, because ${whyNoRestart}.`),
      );
    if (upToDate.includes(workload))
      notices.push(unchanged(name, `${name} has already been restarted for ${certificate}.`));
  }
  // A target that could not be patched has a problem of its own.
  if (obstacle && obstacle.code !== 'failed-target') {
    const summary = `The live certificate in ${secret.name} was not passed on by --restart or --cert-dir.`;
    notices.push(reportObstacle(obstacle, { code: 'renewal-overdue', summary, failsRun: true }));
  }
  return notices;
}
