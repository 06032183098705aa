// What is said when standing in for cert-manager.
import { formatDuration } from '../common/time.ts';
import { nameOf } from '../kube/objects.ts';
import type { StandInOutcome } from '../rotation/outcomes.ts';
import type { OutcomeLog } from './log.ts';

export function logStandInOutcome(log: OutcomeLog, outcome: StandInOutcome): void {
  switch (outcome.type) {
    case 'refused': {
      const { object, reason, remedy } = outcome.refusal;
      log.error(`${object} cannot be honoured, because ${reason}. ${remedy}`);
      break;
    }
    case 'never-renewed':
      log.info(
        `Nothing would renew ${outcome.certificate}, so its certificate lasts 100 years, not ${formatDuration(outcome.duration)}. For renewals, use "manifests" with --schedule.`,
      );
      break;
    case 'creates-certificates':
      log.warn(
        `${nameOf(outcome.role)} may create Certificates, so this operator may need cert-manager while it runs.`,
      );
      break;
    case 'judges-job':
      log.warn(
        `${nameOf(outcome.ref)} (${outcome.entry.name}) fails closed and judges the pods of the namespace ${outcome.namespace}, so it may refuse the Job that makes its own certificate. Exempt that namespace, or the label app.kubernetes.io/name=webhook-certgen, or use "ensure -f", which needs no pod.`,
      );
      break;
    default:
      outcome satisfies never;
  }
}
