// Decides whether the staged certificate may go live now. The plan sends no request itself.

import type { RunMode } from '../../backends/workspace.ts';
import type { TimeSource } from '../../common/time.ts';
import { displayName } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { selectsTargets, settleTimeOf } from '../../options/options.ts';
import { createBundleParser, excludeCertificates } from '../../pki/bundle.ts';
import { bundleTrusts } from '../../pki/trust.ts';
import { hostsCoveredOnlyBy, whyUnusable } from '../../secret/checks.ts';
import { liveValidity, waitDeadline } from '../../secret/deadlines.ts';
import { earliestPromotionTime } from '../../secret/plan.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { calledHosts, deployedEntryFor, hasEntries, type Target } from '../../targets/selection.ts';
import {
  checkTargets,
  type RevokedCaIds,
  revokedCasIn,
  type SelectedTargets,
  type TargetCheck,
  type TargetObserver,
} from '../selection/index.ts';
import type { Obstacle } from '../step/index.ts';

export const PROMOTE_COMMAND = '"patch --promote" with all of the Secret\'s targets';
const APPLY_FIRST =
  'The targets must trust the new CA first. Apply this output. Then run the command again with --live, or pass this output to -f. If you used --renew, leave it out.';

const NO_ENTRIES: Obstacle = {
  code: 'no-entries',
  problem:
    'The targets that use the Secret may not trust the new CA yet, because none of the selected targets calls a server.',
  remedy: "Check the target flags, and run the command again with all of the Secret's targets.",
};

export interface PromotionInput {
  secret: SecretState;
  /** The targets after the Secret's bundle has been injected into them. */
  selected: SelectedTargets;
  revoked: RevokedCaIds;
  /** The value of --promote. */
  isRequested: boolean;
  /** True if the staged certificate was not yet in the Secret when the run began. */
  wasStagedDuringRun: boolean;
}

export interface PromotionSettings extends Pick<RunMode, 'usesManifests' | 'mergesWithCluster' | 'shouldSettle'> {
  options: Options;
  clock: TimeSource;
}

export type PromotionPlan =
  /** No certificate is staged. */
  | { step: 'skip' }
  /** The certificate stays staged until the user takes the next step, which `advice` names. */
  | { step: 'defer'; advice: string }
  /** A client certificate must stay staged until every pod has its CA. */
  | { step: 'not-due'; dueAt: number }
  /** `obstacle` is undefined if a problem of the targets already explains the wait. The wait ends at `deadline`. */
  | { step: 'wait'; obstacle: Obstacle | undefined; deadline: number }
  /** `check` has an obstacle if there is no time left to wait for it. `pause` is the time for --settle. */
  | { step: 'promote'; check: TargetCheck; pause: number };

export async function planPromotion(
  settings: PromotionSettings,
  input: PromotionInput,
  observer: TargetObserver,
): Promise<PromotionPlan> {
  const { options, clock, shouldSettle } = settings;
  const { secret, selected } = input;
  if (!secret.staged) return { step: 'skip' };
  const advice = whyDeferred(settings, input);
  if (advice) return { step: 'defer', advice };
  const pause = shouldSettle ? settleTimeOf(options) : 0;
  const dueAt = earliestPromotionTime(secret);
  if (clock.now() + pause < dueAt) return { step: 'not-due', dueAt };

  const validity = liveValidity(secret);
  const stagedAt = secret.staged.chain[0]?.issuedAt;
  const deadline = validity ? waitDeadline(validity, options.renewBefore, stagedAt) : 0;
  // If no selected entry trusts the new CA, a promotion could only break webhooks sooner than the expiry would.
  const lacksEntries = selectsTargets(options) && !hasEntries(selected.targets);
  const check = await checkTargets(selected, !lacksEntries && clock.now() >= deadline, observer);
  if (!check.mayProceed) {
    const obstacle = check.obstacle?.code === 'failed-target' ? undefined : check.obstacle;
    return { step: 'wait', obstacle, deadline };
  }
  // A failed target that has passed the check was deleted, and no other target needs the old certificate.
  if (!lacksEntries || selected.failed.length > 0) return { step: 'promote', check, pause };
  return { step: 'wait', obstacle: selected.uncalledServices.length > 0 ? undefined : NO_ENTRIES, deadline };
}

function whyDeferred(settings: PromotionSettings, input: PromotionInput): string | undefined {
  const { clock, usesManifests, mergesWithCluster } = settings;
  const { secret, selected } = input;
  if (!input.isRequested) return `To promote it, run ${PROMOTE_COMMAND}.`;
  if (usesManifests && input.wasStagedDuringRun) return APPLY_FIRST;
  const problem = whyStagedCannotServe(input, clock);
  if (problem) return `It cannot be promoted, because ${problem}. Run "create" or "ensure" to stage a new certificate.`;
  if (mergesWithCluster && findTargetWithoutStagedCa(secret, selected.targets, clock.now())) return APPLY_FIRST;
  return undefined;
}

function whyStagedCannotServe({ secret, selected, revoked }: PromotionInput, time: TimeSource): string | undefined {
  const { live, staged = live, bundle } = secret;
  const hosts = hostsCoveredOnlyBy(live, staged, calledHosts(selected.targets));
  const lacking = hosts.length > 0 ? `it does not cover ${hosts.join(', ')}, which a target calls` : undefined;
  const cas = excludeCertificates(bundle.cas, revokedCasIn(secret, revoked));
  return whyUnusable(staged, { ...bundle, cas }, time)?.text ?? lacking;
}

export interface TargetChanges {
  /** A target whose entries have changed, or that does not trust the staged certificate. */
  changed: Target | undefined;
  /**
   * True if a target has been written, but has the same entries as before. Usually the write was to another field. But the
   * bundle may also have been replaced and repaired, and then the API servers' caches may still hold the wrong one.
   */
  wasEdited: boolean;
}

/** Compares the targets before and after the wait of --settle. */
export function compareTargets(
  secret: SecretState,
  before: SelectedTargets,
  after: Target[],
  now: number,
): TargetChanges {
  // The promotion is going ahead without the targets that exist but could not be patched.
  const unpatched = before.failed
    .filter(({ failure }) => failure.code !== 'missing')
    .map(({ ref }) => displayName(ref));
  const current = after.filter(({ ref }) => !unpatched.includes(displayName(ref)));

  const findDifference = (describe: (target: Target) => string): Target | undefined => {
    const byName = (list: Target[]): Map<string, string> =>
      new Map(list.map((target) => [displayName(target.ref), describe(target)]));
    const earlier = byName(before.targets);
    const later = byName(current);
    return [...before.targets, ...current].find(
      ({ ref }) => earlier.get(displayName(ref)) !== later.get(displayName(ref)),
    );
  };
  const withOtherEntries = findDifference(({ allEntries }) =>
    JSON.stringify(allEntries.map(({ host, bundle }) => [host, bundle])),
  );
  return {
    changed: withOtherEntries ?? findTargetWithoutStagedCa(secret, current, now),
    wasEdited: findDifference(({ revision }) => revision) !== undefined,
  };
}

function findTargetWithoutStagedCa(secret: SecretState, targets: Target[], now: number): Target | undefined {
  const parse = createBundleParser([[secret.bundle.pem, secret.bundle.cas]]);
  const lacks = (entry: Entry | undefined): boolean =>
    entry !== undefined && !bundleTrusts(parse(entry.bundle), secret.staged?.chain ?? [], now);
  return targets.find((target) => target.entries.some((entry) => lacks(deployedEntryFor(target, entry))));
}
