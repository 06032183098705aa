// Makes the staged certificate live, after checking that this breaks no call that works now.

import { catchFailure, Failure } from '../common/failure.ts';
import { formatDuration, formatTime, type TimeSource } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import { selectionOf, selectsTargets, settleTimeOf } from '../options/options.ts';
import { bundleTrusts } from '../pki/trust.ts';
import { hostsLostByPromotion, whyUnusable } from '../secret/checks.ts';
import { liveValidity, waitDeadline } from '../secret/deadlines.ts';
import { promoteStaged } from '../secret/edit.ts';
import { earliestPromotionTime } from '../secret/plan.ts';
import type { SecretState } from '../secret/state.ts';
import type { Entry } from '../targets/entries.ts';
import { readTargets } from '../targets/read.ts';
import { calledHosts, deployedEntryFor, hasEntries, type Target, withoutObject } from '../targets/selection.ts';
import type { Injection } from './inject.ts';
import { PER_OBJECT_FAILURE_CODES } from './problems.ts';
import { updateIfAllowed } from './refusal.ts';
import { logDetails, type Run } from './run.ts';
import type { SelectedTargets } from './selected-targets.ts';
import { ALLOW_LIST_REMEDY, checkTargets, type TargetCheck } from './target-check.ts';
import { brokenByPromotion, findUnselectedEntries, selectEntriesRemedy, targetNamesOf } from './unselected-entries.ts';

export const PROMOTE_COMMAND = '"patch --promote" with all of the Secret\'s targets';
const APPLY_FIRST =
  'The targets must trust the new CA first. Apply this output. Then run the command again with --live, or pass this output to -f. If you used --renew, leave it out.';

/**
 * The caller must first have injected the bundle into every target. If the Secret has changed since it was read, the
 * write conflicts. `requested` is the value of --promote.
 */
export async function promoteIfSafe(
  run: Run,
  injection: Injection,
  selected: SelectedTargets,
  requested: boolean,
): Promise<SecretState> {
  const { options, log, clock } = run;
  const { state } = injection;
  if (!state.staged) return state;
  if (!requested) return warnStillStaged(run, state, `To promote it, run ${PROMOTE_COMMAND}.`);
  const pause = run.shouldSettle ? settleTimeOf(options) : 0;
  const reason = whyPromotionDeferred(run, injection, selected.targets);
  if (reason) return warnStillStaged(run, state, reason);
  if (clock.now() + pause < earliestPromotionTime(state)) return reportPromotionDelay(run, state);

  // This check precedes the pause, so that the pause also covers a target that another run has only just patched.
  const check = await checkSelection(run, state, selected);
  if (!check.mayProceed) return state;
  // The pause is needed even if this run wrote nothing, because the run that did may have been killed a moment ago.
  if (pause > 0) await waitForCaches(run, state, pause);
  if (run.writesToCluster) await checkTargetsUnchanged(run, injection, selected);

  const stored = await updateIfAllowed(run, state.secret, promoteStaged(state, clock.now()));
  if (stored instanceof Failure) {
    run.problems.warn('renewal-overdue', `${stillStagedMessage(state)} ${stored.problem}`, stored.remedy);
    return state;
  }
  const after = run.secretReader.parseSecret(stored);
  const what = `the staged certificate in ${state.name}. The previous certificate stays trusted while servers reload.`;
  log.changed(state.name, 'promote', what, logDetails(after));
  reportSkippedTargets(run, state, check);
  // The drop comes before the promotion, so only the next pass can plan the drop of the CA that was just replaced.
  run.dueTimes.push(clock.now());
  return after;
}

export function warnStillStaged({ deferredLog }: Run, state: SecretState, why: string): SecretState {
  deferredLog.warn(`${stillStagedMessage(state)} ${why}`);
  return state;
}

function stillStagedMessage({ name }: SecretState): string {
  return `${name} has a staged certificate that is not live yet.`;
}

/** Says when a staged client certificate can go live. That is a warning only if the user has to start the next run. */
export function reportPromotionDelay(run: Run, state: SecretState): SecretState {
  const cause = 'It is also a client certificate, so every pod must load the new CA first.';
  const time = formatTime(earliestPromotionTime(state));
  if (!run.options.interval) return warnStillStaged(run, state, `${cause} Run the command again after ${time}.`);
  run.dueTimes.push(earliestPromotionTime(state));
  run.deferredLog.info(
    `${state.name} has a staged certificate. ${cause} The certificate will be promoted automatically after ${time}.`,
  );
  return state;
}

/** Returns the reason why the certificate stays staged for now, in the cases where that is only a warning. */
function whyPromotionDeferred(run: Run, injection: Injection, targets: Target[]): string | undefined {
  const { state } = injection;
  if (run.usesManifests && run.secretReader.appearedDuringRun(state.staged)) return APPLY_FIRST;
  const problem = whyStagedCannotServe(run.clock, injection, targets);
  if (problem) return `It cannot be promoted, because ${problem}. Run "create" or "ensure" to stage a new certificate.`;
  if (run.mergesWithCluster && findTargetWithoutStagedCa(run.clock, injection, targets)) return APPLY_FIRST;
  return undefined;
}

function whyStagedCannotServe(clock: TimeSource, { state, source }: Injection, targets: Target[]): string | undefined {
  const { live, staged = live, bundle } = state;
  const hosts = hostsLostByPromotion(live, staged, calledHosts(targets));
  const lacking = hosts.length > 0 ? `it does not cover ${hosts.join(', ')}, which a target calls` : undefined;
  return whyUnusable(staged, { ...bundle, cas: source.cas }, clock)?.text ?? lacking;
}

/** Checks the targets that may not trust the new CA. If they block the promotion, this adds a failure to the run. */
async function checkSelection(run: Run, state: SecretState, selected: SelectedTargets): Promise<TargetCheck> {
  const { options, clock, problems } = run;
  const { targets, failed } = selected;
  const validity = liveValidity(state);
  const deadline = validity ? waitDeadline(validity, options.renewBefore) : 0;
  // If no selected entry trusts the new CA, a promotion could only break webhooks sooner than the expiry would.
  const lacksEntries = selectsTargets(options) && !hasEntries(targets);
  const check = await checkTargets({
    failures: failed.map(({ failure }) => failure),
    isPastDeadline: !lacksEntries && clock.now() >= deadline,
    findUnselected: () => findUnselectedEntries(run, targets, brokenByPromotion(state, clock.now())),
  });
  // Without an obstacle, a failed target is one that was deleted, and no other target needs the old certificate.
  if (check.mayProceed && (!lacksEntries || failed.length > 0)) return check;

  if (clock.now() < deadline) run.dueTimes.push(deadline);
  const block = (failure: Failure): Failure => problems.fail(failure, 'renewal-overdue');
  const notPromoted = `The staged certificate in ${state.name} was not promoted`;
  const expiry = validity ? ` The live certificate expires at ${formatTime(validity.notAfter)}.` : '';
  const unselected = check.unselected?.targetEntries ?? [];
  if (check.obstacle === 'unselected-entries') {
    const problem = `${notPromoted}, because that would break calls from targets that are not selected: ${targetNamesOf(unselected)}.${expiry}`;
    block(new Failure('rejected', problem, selectEntriesRemedy(run, unselected)));
  } else if (check.obstacle === 'unverified-name') {
    const problem = `${notPromoted}, because the missing name may be a typo for a target that needs the new CA.${expiry}`;
    block(new Failure('missing', problem, ALLOW_LIST_REMEDY));
  } else if (!problems.hasFailure) {
    const problem = `${notPromoted}, because none of the selected targets calls a server. The targets that use the Secret may not trust the new CA yet.`;
    const remedy = "Check the target flags, and run the command again with all of the Secret's targets.";
    block(new Failure('rejected', problem, remedy));
  }
  return { ...check, mayProceed: false };
}

/** Reports the targets that a promotion went ahead without, and those that the run could not look for. */
function reportSkippedTargets(run: Run, { name }: SecretState, { obstacle, unselected }: TargetCheck): void {
  const promoted = `The certificate in ${name} was promoted because the previous one expires soon`;
  if (obstacle === 'unselected-entries') {
    const entries = unselected?.targetEntries ?? [];
    const problem = `${promoted}. Calls from these targets will fail, because they are not selected and do not trust the new CA: ${targetNamesOf(entries)}.`;
    run.problems.fail(new Failure('rejected', problem, selectEntriesRemedy(run, entries)));
  } else if (obstacle) {
    run.log.warn(`${promoted}, although a named target does not have the new CA.`);
  } else if (!unselected?.isComplete) {
    run.log.info(`This run could not check whether any other target uses ${name}. ${ALLOW_LIST_REMEDY}`);
  }
}

async function waitForCaches({ log, clock }: Run, { name }: SecretState, pause: number): Promise<void> {
  log.progress(`Waiting ${formatDuration(pause)} for the API servers to load the new CA bundle`);
  const cause = await catchFailure(clock.sleep(pause), 'timeout');
  if (!cause) return;
  const problem = `${cause.problem} The targets trust the new CA of ${name}, but the new certificate is still staged.`;
  throw new Failure('timeout', problem, 'Run the command again with a --timeout that is much longer than --settle.', {
    cause,
  });
}

/**
 * Reads the targets again, and throws a conflict if one has changed. A deploy or a GitOps tool may have restored an
 * earlier bundle. Even if another run has repaired that since, the API servers' caches may still hold it.
 */
async function checkTargetsUnchanged(run: Run, injection: Injection, selected: SelectedTargets): Promise<void> {
  const source = { store: run.store, log: { ...run.log, warn: run.log.debug } };
  const read = await readTargets(source, selectionOf(run.options), PER_OBJECT_FAILURE_CODES, withoutObject);
  // The promotion is going ahead without the targets that exist but could not be patched.
  const unpatched = selected.failed
    .filter(({ failure }) => failure.code !== 'missing')
    .map(({ ref }) => displayName(ref));
  const targets = read.targets.filter(({ ref }) => !unpatched.includes(displayName(ref)));

  const revisionsOf = (list: Target[]): Map<string, string> =>
    new Map(list.map(({ ref, revision }) => [displayName(ref), revision]));
  const before = revisionsOf(selected.targets);
  const after = revisionsOf(targets);
  const changed =
    [...selected.targets, ...targets].find(({ ref }) => before.get(displayName(ref)) !== after.get(displayName(ref))) ??
    findTargetWithoutStagedCa(run.clock, injection, targets);
  if (!changed) return;
  throw new Failure(
    'conflict',
    `${displayName(changed.ref)} changed during the --settle wait before the promotion.`,
    'If this keeps happening, find out what else updates the target. A chart or a GitOps tool must not set the caBundle.',
  );
}

function findTargetWithoutStagedCa(
  clock: TimeSource,
  { state, casOf }: Injection,
  targets: Target[],
): Target | undefined {
  const lacks = (entry: Entry | undefined): boolean =>
    entry !== undefined && !bundleTrusts(casOf(entry), state.staged?.chain ?? [], clock.now());
  return targets.find((target) => target.entries.some((entry) => lacks(deployedEntryFor(target, entry))));
}
