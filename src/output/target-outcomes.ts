// What is said of each thing that a run does to a target.

import { claimed, IDLE } from '../inspect/findings.ts';
import { nameOf } from '../kube/objects.ts';
import type { TargetOutcome } from '../rotation/outcomes.ts';
import type { OutcomeLog } from './log.ts';

export function logTargetOutcome(log: OutcomeLog, outcome: TargetOutcome): void {
  const { target, state } = outcome;
  const name = nameOf(target.ref);
  switch (outcome.type) {
    case 'patched':
      log.changed(name, 'patch', `${name} with the CA bundle of ${state.name}.`, {
        entries: target.entries.map((entry) => entry.name),
        failurePolicy: outcome.failurePolicy,
      });
      break;
    case 'up-to-date':
      log.unchanged(name, `${name} already has the CA bundle of ${state.name}.`);
      break;
    case 'idle':
      log.warn(`${name} ${IDLE[target.ref.kind]}, so it is left alone.`);
      break;
    case 'fails-open':
      log.warn(
        `${name} goes from failurePolicy Fail to Ignore, so requests pass unchecked while the webhook is down. kube-webhook-certgen skipped this value; leave out --patch-failure-policy=Ignore to keep Fail.`,
      );
      break;
    case 'claimed':
      log.warn(
        `${claimed(target.ref, outcome.annotation)} Remove the annotation, or leave this target to cert-manager.`,
      );
      break;
    case 'host-not-covered':
      log.warn(
        `${name} (${outcome.entry.name}) calls ${outcome.entry.host}, which the certificate in ${state.name} does not cover, so its calls will fail. Renew it with that name in --host.`,
      );
      break;
    default:
      outcome satisfies never;
  }
}
