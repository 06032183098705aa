// Carries out the plan for a drop. The Secret is changed first, because otherwise a later run would inject the CAs again.
// The targets lose those CAs in the injection that follows.

import { Failure } from '../common/failure.ts';
import { pluralize } from '../common/text.ts';
import { formatTime } from '../common/time.ts';
import { requestsDrop } from '../options/options.ts';
import { excludeCertificates } from '../pki/bundle.ts';
import { bundleTrusts } from '../pki/trust.ts';
import { dropCas } from '../secret/edit.ts';
import { withLiveSince } from '../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import type { DropObstacle } from './drop-obstacles.ts';
import { type Drop, type DropObserver, type DropPlan, planDrop } from './drop-plan.ts';
import { REFUSAL_CODES, updateIfAllowed } from './refusal.ts';
import { waitForOldPodsToLeave, workloadsNotRolledOut } from './restart.ts';
import type { Run } from './run.ts';
import type { SelectedTargets } from './selected-targets.ts';
import { probeEntries } from './server-probes.ts';
import { findUnselectedEntries, selectEntriesRemedy, targetNamesOf } from './unselected-entries.ts';

export interface DropResult {
  state: SecretState;
  /** The drop that the injection must complete, if one took place. */
  drop?: Drop;
  /** True if some CA is left for a later attempt or run to drop. */
  isWaiting?: boolean;
}

/** If the API server refuses the drop, the run goes on to patch the targets, and fails at its end. */
export async function dropPreviousCas(run: Run, selected: SelectedTargets, state: SecretState): Promise<DropResult> {
  if (!requestsDrop(run.options)) return { state };
  const result = await run.problems.collect(planAndDrop(run, selected, state), REFUSAL_CODES);
  return result ?? { state };
}

async function planAndDrop(run: Run, selected: SelectedTargets, state: SecretState): Promise<DropResult> {
  const { options, secretReader, deferredLog, clock } = run;
  const request = { options, state, initialState: secretReader.initialState, selected, time: clock };
  const plan = await planUnlessRecentlyBlocked(run, () => planDrop(request, createObserver(run, selected, state)));
  switch (plan.step) {
    case 'skip':
      return { state };
    case 'start-timer':
      return { state: await startDropTimer(run, state) };
    case 'not-due':
      run.dueTimes.push(plan.dueAt);
      deferredLog.unchanged(
        logObjectOf(state),
        `The previous CAs of ${state.name} stay trusted until at least ${formatTime(plan.dueAt)}.`,
      );
      return { state };
    case 'refuse':
      deferredLog.warn(plan.reason);
      return { state };
    case 'wait':
      reportDropObstacle(run, state, plan.obstacle);
      return { state, isWaiting: true };
    case 'drop':
      return applyDrop(run, state, plan);
  }
}

/**
 * A timed drop can stay blocked for weeks, by probes that take seconds to time out. Such attempts get at most a tenth of
 * a loop's time, so that they seldom delay a repair.
 */
async function planUnlessRecentlyBlocked(
  { options, memory, clock }: Run,
  plan: () => Promise<DropPlan>,
): Promise<DropPlan> {
  const start = clock.now();
  const { blockedDrop } = memory;
  if (blockedDrop && start < blockedDrop.until) return { step: 'wait', obstacle: blockedDrop.obstacle };
  const result = await plan();
  const until = start + 10 * (clock.now() - start);
  memory.blockedDrop = result.step === 'wait' && options.interval ? { obstacle: result.obstacle, until } : undefined;
  return result;
}

function createObserver(run: Run, selected: SelectedTargets, state: SecretState): DropObserver {
  return {
    async unfinishedRollouts() {
      const workloads = await workloadsNotRolledOut(run, state);
      if (workloads.length === 0) await waitForOldPodsToLeave(run);
      return workloads;
    },
    probe: (targetEntries, remaining) =>
      probeEntries(run, targetEntries, ({ chain }) => !bundleTrusts(remaining, chain, run.clock.now())),
    unselectedEntriesTrusting: (cas) =>
      findUnselectedEntries(run, selected.targets, (_host, trusted) => {
        return excludeCertificates(cas, trusted).length < cas.length;
      }),
  };
}

/** --drop-previous tries again until --timeout, and then fails. A timed drop is left to a later run. */
export function reportDropObstacle(run: Run, { name }: SecretState, obstacle: DropObstacle): void {
  const { code, problem, remedy } = obstacle;
  const { options, writesToCluster, problems } = run;
  // A failed target already fails the run, and its own failure says whether another attempt can help.
  if (options.dropPrevious && writesToCluster && code !== 'failed-target') {
    problems.fail(
      new Failure('pending', `${problem} The previous CA stays trusted, so the old key is still trusted.`, remedy),
    );
    return;
  }
  problems.warn(
    'drop-overdue',
    `${problem} The previous CA of ${name} stays trusted until a later run drops it.`,
    remedy,
  );
}

async function applyDrop(run: Run, before: SecretState, drop: Drop): Promise<DropResult> {
  const { store, secretReader, log, deferredLog } = run;
  const { cas, probes, obstacle, unselected } = drop;
  const { name } = before;
  const state =
    cas.length > 0 ? secretReader.parseSecret(await store.update(before.secret, dropCas(before, cas))) : before;

  for (const { server, reason } of probes.filter(({ outcome }) => outcome === 'absent'))
    log.info(`The drop does not wait for ${server}, because ${reason}.`);
  if (cas.length > 0) log.changed(logObjectOf(state), 'drop', `${pluralize(cas.length, 'previous CA')} from ${name}.`);
  else if (mayModify(state))
    deferredLog.unchanged(
      logObjectOf(state),
      `No CA was dropped from ${name}, because it had no previous CA when this run started.`,
    );
  if (unselected.length > 0)
    log.warn(
      `The dropped CA is still trusted by targets that are not selected: ${targetNamesOf(unselected)}. ${selectEntriesRemedy(run, unselected)}`,
    );
  if (obstacle) reportDropObstacle(run, state, obstacle);
  return { state, drop, isWaiting: obstacle !== undefined };
}

/** Returns the `object` field of a drop's log lines. Scripts may match it, so its wording stays as released. */
function logObjectOf({ name }: SecretState): string {
  return `earlier CAs of ${name}`;
}

async function startDropTimer(run: Run, state: SecretState): Promise<SecretState> {
  const timed = withLiveSince(state.secret, state.live.chain[0], run.clock.now());
  const stored = await updateIfAllowed(run, state.secret, timed);
  if (stored instanceof Failure) {
    run.deferredLog.warn(
      `--drop-previous-after has no effect, because this run cannot update ${state.name}. ${stored.message}`,
    );
    return state;
  }
  run.log.changed(
    state.name,
    'update',
    `${state.name} to start the --drop-previous-after timer. The certificate is unchanged.`,
  );
  return run.secretReader.parseSecret(stored);
}
