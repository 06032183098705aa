// What is said of each thing that a run does to a target.

import { counted } from '../common/words.ts';
import { claimed, IDLE } from '../inspect/findings.ts';
import { nameOf } from '../kube/objects.ts';
import type { TargetOutcome } from '../rotation/outcomes.ts';
import { MOST_OTHER_CAS } from '../targets/merge.ts';
import { isCertifiable } from '../targets/selection.ts';
import type { OutcomeLog } from './log.ts';

export function logTargetOutcome(log: OutcomeLog, outcome: TargetOutcome): void {
  const { target, state } = outcome;
  const name = nameOf(target.ref);
  switch (outcome.type) {
    case 'patched': {
      const removal = outcome.removed > 0 ? `, which removes ${counted(outcome.removed, 'CA')}` : '';
      log.changed(name, 'patch', `${name} with the CA bundle of ${state.name}${removal}.`, {
        entries: target.entries.map((entry) => entry.name),
        failurePolicy: outcome.failurePolicy,
      });
      break;
    }
    case 'evicted':
      log.warn(
        `${name} trusted more than ${MOST_OTHER_CAS} CAs that ${state.name} does not hold, so the oldest left: ${counted(outcome.count, 'CA')}. Restart any server that still needs one.`,
      );
      break;
    case 'up-to-date':
      log.unchanged(name, `${name} already has the CA bundle of ${state.name}.`);
      break;
    case 'idle':
      log.warn(`${name} ${IDLE[target.ref.kind]}, so it is left alone.`);
      break;
    case 'calls-others':
      log.warn(`${name} calls none of the Services in --service, so it is left alone.`);
      break;
    case 'fails-open':
      log.warn(
        `${name} goes from failurePolicy Fail to Ignore, so requests pass unchecked while the webhook is down. kube-webhook-certgen skipped this value; leave out --patch-failure-policy=Ignore to keep Fail.`,
      );
      break;
    case 'claimed':
      log.warn(
        `${claimed(target.ref, outcome.claim)} Remove the annotation, or leave this target to ${outcome.claim.injector}.`,
      );
      break;
    case 'host-not-covered':
      log.warn(`${name} (${outcome.entry.name}) calls ${notCovered(outcome)}`);
      break;
    default:
      outcome satisfies never;
  }
}

function notCovered({ entry: { host = '' }, state, shared }: TargetOutcome & { type: 'host-not-covered' }): string {
  if (!isCertifiable(host)) return `"${host}", which is no host name, so its calls will fail. Correct the target.`;
  const effect = shared ? 'its calls will fail unless another Secret serves it' : 'its calls will fail';
  return `${host}, which the certificate in ${state.name} does not cover, so ${effect}. Renew it with that name in --host.`;
}
