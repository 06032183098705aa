// Carries out the plan for a promotion.

import { Failure } from '../../common/failure.ts';
import { displayName, refOf } from '../../kube/objects.ts';
import { promoteStaged } from '../../secret/edit.ts';
import type { SecretState } from '../../secret/state.ts';
import { ALLOW_LIST_REMEDY, brokenByPromotion, findUnselectedEntries, type TargetCheck } from '../selection/index.ts';
import { readWorkloads, whyOldPodsStay } from '../servers/index.ts';
import { logDetails, parseStoredSecret, type SecretResult, type StepContext, updateIfAllowed } from '../step/index.ts';
import {
  postponement,
  reportRejectedPromotion,
  reportSkippedTargets,
  reportWait,
  stillStagedWarning,
} from './notices.ts';
import { type PromotionInput, planPromotion } from './plan.ts';
import { settle } from './settle.ts';

export interface PromotionResult extends SecretResult {
  wasPromoted?: boolean;
}

/** If the Secret has changed since it was read, the write conflicts. */
export async function promoteIfSafe(context: StepContext, input: PromotionInput): Promise<PromotionResult> {
  const { secret, selected } = input;
  const { clock } = context;
  const plan = await planPromotion(context, input, {
    findBrokenEntries: () => findUnselectedEntries(context, selected.targets, brokenByPromotion(secret, clock)),
  });
  switch (plan.step) {
    case 'skip':
      return { secret };
    case 'defer':
      return { secret, notices: [stillStagedWarning(secret, plan.advice)] };
    case 'not-due':
      return { secret, notices: [postponement(secret, plan.dueAt)], nextWorkAt: plan.dueAt };
    case 'wait': {
      const notices = plan.obstacle ? [reportWait(secret, plan.obstacle)] : [];
      return { secret, notices, nextWorkAt: clock.now() < plan.deadline ? plan.deadline : undefined };
    }
    case 'promote': {
      const facts = { secret, renewBefore: context.options.renewBefore, now: clock.now() };
      const stuck = (await readWorkloads(context)).filter((workload) => whyOldPodsStay(workload, facts));
      // The pause is needed even if this run wrote nothing, because the run that did may have been killed a moment ago.
      // It follows the search for other targets, so that it also covers one that another run has only just patched.
      await settle(context, input, plan.pause);
      return promote(context, secret, plan.check, stuck.map(refOf).map(displayName));
    }
  }
}

async function promote(
  context: StepContext,
  before: SecretState,
  check: TargetCheck,
  stuckWorkloads: string[],
): Promise<PromotionResult> {
  const { options, log, clock } = context;
  const { name } = before;
  const stored = await updateIfAllowed(context, before.secret, promoteStaged(before, clock.now(), stuckWorkloads));
  if (stored instanceof Failure) return { secret: before, notices: [reportRejectedPromotion(before, stored)] };
  const secret = parseStoredSecret(options, stored);
  const what = `the staged certificate in ${name}. The previous certificate stays trusted while servers reload.`;
  log.changed(name, 'promote', what, logDetails(secret));
  if (!check.obstacle && !check.unselected?.isComplete)
    log.info(`This run could not check whether any other target uses ${name}. ${ALLOW_LIST_REMEDY}`);
  // The drop comes before the promotion, so the drop of the CA that was just replaced has not been planned yet.
  return { secret, wasPromoted: true, notices: reportSkippedTargets(secret, check), nextWorkAt: clock.now() };
}
