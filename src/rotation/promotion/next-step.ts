// Tells the user of `create` which command completes its work.

import { usesCertificateResources } from '../../options/options.ts';
import { earliestPromotionTime } from '../../secret/plan.ts';
import type { SecretState } from '../../secret/state.ts';
import type { StepContext, StepResult } from '../step/index.ts';
import { postponement } from './notices.ts';
import { PROMOTE_COMMAND } from './plan.ts';

/** `isLiveNew` is true if the live certificate was not in the Secret when the run began. */
export function describeNextStep(context: StepContext, secret: SecretState, isLiveNew: boolean): StepResult {
  const { options, cliOptions, clock } = context;
  const next = (message: string): StepResult => ({ notices: [{ type: 'info', message: `Next: ${message}` }] });
  const promotionTime = earliestPromotionTime(secret);
  if (options.immediate && clock.now() < promotionTime) return { notices: [postponement(secret, promotionTime)] };
  if (secret.staged) return next(`to promote the staged certificate, run ${PROMOTE_COMMAND}.`);
  // A cert-manager Certificate gets here only if it has no target.
  if (!isLiveNew || usesCertificateResources(cliOptions)) return {};
  return next('run "patch", so that the API server trusts the new certificate.');
}
