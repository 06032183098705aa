// Carries out the plan for a promotion: waits for --settle, reads the targets again, and updates the Secret.

import { catchFailure, Failure } from '../../common/failure.ts';
import { formatDuration, formatTime } from '../../common/time.ts';
import { displayName, refOf } from '../../kube/objects.ts';
import { selectionOf } from '../../options/options.ts';
import { liveValidity } from '../../secret/deadlines.ts';
import { promoteStaged } from '../../secret/edit.ts';
import type { SecretState } from '../../secret/state.ts';
import { readTargets } from '../../targets/read.ts';
import { withoutObject } from '../../targets/selection.ts';
import {
  ALLOW_LIST_REMEDY,
  brokenByPromotion,
  findUnselectedEntries,
  type TargetCheck,
  targetNamesOf,
} from '../selection/index.ts';
import { readWorkloads, whyOldPodsStay } from '../servers/index.ts';
import {
  failed,
  logDetails,
  type Notice,
  type Obstacle,
  PER_OBJECT_FAILURE_CODES,
  parseStoredSecret,
  problem,
  reportObstacle,
  type SecretResult,
  type StepContext,
  updateIfAllowed,
  warning,
  writeWarning,
} from '../step/index.ts';
import { compareTargets, type PromotionInput, planPromotion } from './plan.ts';

/** Some controllers edit a target every second, so a run waits for --settle only this often before it goes ahead. */
const MAX_SETTLE_PERIODS = 3;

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

async function waitForCaches({ log, clock }: StepContext, { name }: SecretState, pause: number): Promise<void> {
  log.progress(`Waiting ${formatDuration(pause)} for the API servers to load the new CA bundle`);
  const cause = await catchFailure(clock.sleep(pause), 'timeout');
  if (!cause) return;
  const message = `${cause.problem} The targets trust the new CA of ${name}, but the new certificate is still staged.`;
  const remedy = 'Run the command again with a --timeout that is much longer than --settle.';
  throw new Failure('timeout', message, remedy, { cause });
}

/** Waits for the API servers' caches, and reads the targets again. Throws a conflict if another writer has changed an entry. */
async function settle(context: StepContext, { secret, selected }: PromotionInput, pause: number): Promise<void> {
  const { options, clock, writesToCluster } = context;
  let before = selected;
  for (let period = 1; period <= MAX_SETTLE_PERIODS; period++) {
    if (pause > 0) await waitForCaches(context, secret, pause);
    if (!writesToCluster) return;
    const { targets } = await readTargets(context, selectionOf(options), PER_OBJECT_FAILURE_CODES, withoutObject);
    const { changed, wasEdited } = compareTargets(secret, before, targets, clock.now());
    if (changed)
      throw new Failure(
        'conflict',
        `${displayName(changed.ref)} changed during the --settle wait before the promotion.`,
        'If this keeps happening, find out what else updates the target. A chart or a GitOps tool must not set the caBundle.',
      );
    if (!wasEdited || clock.timeLeft() < 2 * pause) return;
    const watched = new Set(before.targets.map(({ ref }) => displayName(ref)));
    before = { ...before, targets: targets.filter(({ ref }) => watched.has(displayName(ref))) };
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
  if (stored instanceof Failure) {
    const rejection = problem('renewal-overdue', `${stillStagedMessage(before)} ${stored.problem}`, stored.remedy);
    return { secret: before, notices: [rejection] };
  }
  const secret = parseStoredSecret(options, stored);
  const what = `the staged certificate in ${name}. The previous certificate stays trusted while servers reload.`;
  log.changed(name, 'promote', what, logDetails(secret));
  if (!check.obstacle && !check.unselected?.isComplete)
    log.info(`This run could not check whether any other target uses ${name}. ${ALLOW_LIST_REMEDY}`);
  // The drop comes before the promotion, so the drop of the CA that was just replaced has not been planned yet.
  return { secret, wasPromoted: true, notices: reportSkippedTargets(secret, check), nextWorkAt: clock.now() };
}

/** Reports the targets that a promotion went ahead without. */
function reportSkippedTargets({ name }: SecretState, { obstacle, unselected }: TargetCheck): Notice[] {
  if (!obstacle) return [];
  const promoted = `The certificate in ${name} was promoted because the previous one expires soon`;
  if (obstacle.code !== 'unselected-entries')
    return [writeWarning(`${promoted}, although a named target does not have the new CA.`)];
  const names = targetNamesOf(unselected?.targetEntries ?? []);
  const message = `${promoted}. Calls from these targets will fail, because they are not selected and do not trust the new CA: ${names}.`;
  return [failed(new Failure('rejected', message, obstacle.remedy))];
}

function reportWait(secret: SecretState, obstacle: Obstacle): Notice {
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

export function stillStagedWarning(secret: SecretState, advice: string): Notice {
  return warning(`${stillStagedMessage(secret)} ${advice}`);
}

function stillStagedMessage({ name }: SecretState): string {
  return `${name} has a staged certificate that is not live yet.`;
}
