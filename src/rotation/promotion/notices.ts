// Builds the notices about a certificate that stays staged, or that was promoted without some targets.

import { Failure } from '../../common/failure.ts';
import { formatTime } from '../../common/time.ts';
import { liveValidity } from '../../secret/deadlines.ts';
import type { SecretState } from '../../secret/state.ts';
import { type TargetCheck, targetNamesOf } from '../selection/index.ts';
import { failed, type Notice, type Obstacle, problem, reportObstacle, warning, writeWarning } from '../step/index.ts';

/** Reports the targets that a promotion went ahead without. */
export function reportSkippedTargets({ name }: SecretState, { obstacle, unselected }: TargetCheck): Notice[] {
  if (!obstacle) return [];
  const promoted = `The certificate in ${name} was promoted because the previous one expires soon`;
  if (obstacle.code !== 'unselected-entries')
    return [writeWarning(`${promoted}, although a named target does not have the new CA.`)];
  const names = targetNamesOf(unselected?.targetEntries ?? []);
  const message = `${promoted}. Calls from these targets will fail, because they are not selected and do not trust the new CA: ${names}.`;
  return [failed(new Failure('rejected', message, obstacle.remedy))];
}

/** Reports the obstacle that keeps the certificate staged. */
export function reportWait(secret: SecretState, obstacle: Obstacle): Notice {
  const validity = liveValidity(secret);
  return reportObstacle(obstacle, {
    code: 'renewal-overdue',
    summary: `The staged certificate in ${secret.name} was not promoted.`,
    consequence: validity && `The live certificate expires at ${formatTime(validity.notAfter)}.`,
    failsRun: true,
  });
}

/** Says that a staged client certificate cannot go live before the time `until`. */
export function postponement(secret: SecretState, until: number): Notice {
  const message = `${stillStagedMessage(secret)} It is also a client certificate, so every pod must load the new CA first.`;
  return { type: 'postponed', message, until };
}

/** Reports that the API server has rejected the write that promotes the certificate. */
export function reportRejectedPromotion(secret: SecretState, rejection: Failure): Notice {
  return problem('renewal-overdue', `${stillStagedMessage(secret)} ${rejection.problem}`, rejection.remedy);
}

export function stillStagedWarning(secret: SecretState, advice: string): Notice {
  return warning(`${stillStagedMessage(secret)} ${advice}`);
}

function stillStagedMessage({ name }: SecretState): string {
  return `${name} has a staged certificate that is not live yet.`;
}
