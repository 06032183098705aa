// Waits for --settle before a promotion, and then confirms that the targets still trust the staged certificate.

import { catchFailure, Failure } from '../../common/failure.ts';
import { formatDuration } from '../../common/time.ts';
import { displayName } from '../../kube/objects.ts';
import { selectionOf } from '../../options/options.ts';
import type { SecretState } from '../../secret/state.ts';
import { readTargets } from '../../targets/read.ts';
import { withoutObject } from '../../targets/selection.ts';
import { PER_OBJECT_FAILURE_CODES, type StepContext } from '../step/index.ts';
import { compareTargets, type PromotionInput } from './plan.ts';

/** Some controllers edit a target every second, so a run waits for --settle only this often before it goes ahead. */
const MAX_SETTLE_PERIODS = 3;

/** Waits for the API servers' caches, and reads the targets again. Throws a conflict if another writer has changed an entry. */
export async function settle(context: StepContext, { secret, selected }: PromotionInput, pause: number): Promise<void> {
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

async function waitForCaches({ log, clock }: StepContext, { name }: SecretState, pause: number): Promise<void> {
  log.progress(`Waiting ${formatDuration(pause)} for the API servers to load the new CA bundle`);
  const cause = await catchFailure(clock.sleep(pause), 'timeout');
  if (!cause) return;
  const message = `${cause.problem} The targets trust the new CA of ${name}, but the new certificate is still staged.`;
  const remedy = 'Run the command again with a --timeout that is much longer than --settle.';
  throw new Failure('timeout', message, remedy, { cause });
}
