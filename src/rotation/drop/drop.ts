// Carries out the plan for a drop. The Secret is changed first, because otherwise a later run would inject the CAs again.
// The targets lose those CAs in the injection that follows.

import { Failure } from '../../common/failure.ts';
import { pluralize } from '../../common/text.ts';
import { formatTime } from '../../common/time.ts';
import { requestsDrop } from '../../options/options.ts';
import { sharesCertificate } from '../../pki/bundle.ts';
import { bundleTrusts } from '../../pki/trust.ts';
import type { Probe } from '../../probe/result.ts';
import { isSingleUse } from '../../secret/ca-retention.ts';
import { mayBeForHost } from '../../secret/checks.ts';
import { dropCas } from '../../secret/edit.ts';
import { withLiveSince } from '../../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import { findUnselectedEntries, type SelectedTargets, targetNamesOf } from '../selection/index.ts';
import {
  findUnfinishedRollouts,
  type ProbeHistory,
  probeAllServers,
  type RestartMemory,
  waitForOldPodsToLeave,
} from '../servers/index.ts';
import {
  catchRejection,
  failed,
  type Notice,
  type Obstacle,
  parseStoredSecret,
  reportObstacle,
  type SecretResult,
  type StepContext,
  unchanged,
  updateIfAllowed,
  warning,
  warningWithCause,
  writeWarning,
} from '../step/index.ts';
import { defaultDropPause } from './default-drop.ts';
import { planDrop } from './plan.ts';
import type { Drop, DropObserver, DropPlan, DropRequest } from './types.ts';

/** The last attempt at a drop, if that attempt did not succeed. */
export interface BlockedDrop {
  /** What the attempt has reported. */
  outcome: Pick<DropResult, 'notices' | 'isWaiting'>;
  startedAt: number;
  endedAt: number;
  /** A caller that keeps running should wait at least this long before the next attempt. */
  minPause: number;
  /** If the caller sets this time, the outcome is reported again until then, without a new attempt. */
  retryAt?: number;
}

interface DropMemory {
  probes: ProbeHistory;
  blockedDrop: BlockedDrop | undefined;
}

export interface DropResult extends SecretResult<DropMemory> {
  /** The drop that the injection must complete, if one took place. */
  drop?: Drop;
  /** True if some CA is left for a later round or run to drop. */
  isWaiting?: boolean;
}

export interface DropInput {
  secret: SecretState;
  /** The Secret as the run first read it. */
  firstRead: SecretState | undefined;
  selected: SelectedTargets;
}

/** If the API server rejects the drop, the result has a problem, and the run goes on to patch the targets. */
export async function dropPreviousCas(
  context: StepContext,
  { secret, firstRead, selected }: DropInput,
  memory: DropMemory & { restarts: RestartMemory },
): Promise<DropResult> {
  const { options, command, clock, cluster } = context;
  const isDefault = !requestsDrop(options);
  if (isDefault && command !== 'ensure') return { secret };
  const startedAt = clock.now();
  const last = memory.blockedDrop;
  if (last?.retryAt !== undefined && startedAt < last.retryAt) return { secret, ...last.outcome };

  const request = {
    options,
    hasCluster: cluster !== undefined,
    state: secret,
    initialState: firstRead,
    selected,
    time: clock,
  };
  const observed = await catchRejection(observeAndPlan(context, request, memory));
  const { plan, probes } = observed instanceof Failure ? { plan: observed, probes: memory.probes } : observed;
  const attempt = plan instanceof Failure ? { secret, notices: [failed(plan)] } : await carryOut(context, secret, plan);
  const result = isDefault ? withoutProblems(attempt) : attempt;

  const isBlocked = isDefault
    ? attempt.notices?.some(({ type }) => type === 'problem')
    : attempt.isWaiting && !attempt.drop;
  const outcome = { notices: result.notices, isWaiting: result.isWaiting };
  const minPause = isDefault ? defaultDropPause(secret) : 0;
  const blockedDrop = isBlocked ? { outcome, startedAt, endedAt: clock.now(), minPause } : undefined;
  return { ...result, memory: { probes, blockedDrop } };
}

/** Nobody has asked for the default drop, so what keeps it from happening is only worth a line in the log. */
function withoutProblems(result: DropResult): DropResult {
  const notices = (result.notices ?? []).flatMap((notice): Notice[] => {
    if (notice.type === 'unchanged') return [];
    return result.drop ? [notice] : [{ type: 'info', message: notice.message }];
  });
  return { ...result, notices, isWaiting: false };
}

async function observeAndPlan(
  context: StepContext,
  request: DropRequest,
  memory: { probes: ProbeHistory; restarts: RestartMemory },
): Promise<{ plan: DropPlan; probes: ProbeHistory }> {
  let history = memory.probes;
  const observer: DropObserver = {
    async unfinishedRollouts() {
      const workloads = await findUnfinishedRollouts(context, request.state, memory.restarts);
      if (workloads.length === 0) await waitForOldPodsToLeave(context);
      return workloads;
    },
    async probe(targetEntries, remaining) {
      const isOutdated = ({ chain }: Probe): boolean => !bundleTrusts(remaining, chain, context.clock.now());
      const result = await probeAllServers(context, targetEntries, history, isOutdated);
      history = result.history;
      return result.probes;
    },
    unselectedEntriesTrusting: (cas) =>
      findUnselectedEntries(context, request.selected.targets, (entry, trusted) => {
        // A CA that signs many certificates is also trusted by entries that have nothing to do with this Secret.
        const relevant = mayBeForHost(request.state.live, entry.host) ? cas : cas.filter(isSingleUse);
        return sharesCertificate(relevant, trusted);
      }),
  };
  const plan = await planDrop(request, observer);
  return { plan, probes: history };
}

async function carryOut(context: StepContext, secret: SecretState, plan: DropPlan): Promise<DropResult> {
  switch (plan.step) {
    case 'skip':
      return { secret };
    case 'start-timer':
      return startDropTimer(context, secret);
    case 'not-due': {
      const message = `The previous CAs of ${secret.name} stay trusted until at least ${formatTime(plan.dueAt)}.`;
      return { secret, nextWorkAt: plan.dueAt, notices: [unchanged(logObjectOf(secret), message)] };
    }
    case 'refuse':
      return { secret, notices: [warning(plan.reason)] };
    case 'wait':
      return { secret, isWaiting: true, notices: [reportWait(context, secret, plan.obstacle)] };
    case 'drop':
      return applyDrop(context, secret, plan);
  }
}

/** --drop-previous tries again until --timeout, and then fails. A timed drop is left to a later run. */
function reportWait({ options, writesToCluster }: StepContext, { name }: SecretState, obstacle: Obstacle): Notice {
  // A target that is missing or unreadable has failed the run already.
  const isAboutTarget = obstacle.code === 'unverified-name';
  const failsRun = options.dropPrevious === true && writesToCluster && !isAboutTarget;
  const consequence = failsRun
    ? 'The previous CA stays trusted, so the old key is still trusted.'
    : `The previous CA of ${name} stays trusted until a later run drops it.`;
  return reportObstacle(obstacle, { code: 'drop-overdue', consequence, failsRun });
}

async function applyDrop(context: StepContext, before: SecretState, drop: Drop): Promise<DropResult> {
  const { options, store, log } = context;
  const { cas, probes, obstacle, unselected } = drop;
  const { name } = before;
  let secret = before;
  if (cas.length > 0) {
    const stored = await catchRejection(store.update(before.secret, dropCas(before, cas)));
    if (stored instanceof Failure) return { secret, notices: [failed(stored)] };
    secret = parseStoredSecret(options, stored);
  }

  for (const { server, reason } of probes.filter(({ outcome }) => outcome === 'absent'))
    log.info(`The drop does not wait for ${server}, because ${reason}.`);
  const notices: Notice[] = [];
  if (cas.length > 0) {
    log.changed(logObjectOf(secret), 'drop', `${pluralize(cas.length, 'previous CA')} from ${name}.`);
  } else if (mayModify(secret)) {
    const message = `No CA was dropped from ${name}, because it had no previous CA when this run started.`;
    notices.push(unchanged(logObjectOf(secret), message));
  }
  if (unselected?.targetEntries.length) {
    const names = targetNamesOf(unselected.targetEntries);
    const message = `The dropped CA is still trusted by targets that are not selected: ${names}. ${unselected.remedy}`;
    notices.push(writeWarning(message));
  }
  if (obstacle) notices.push(reportWait(context, secret, obstacle));
  return { secret, drop, notices, isWaiting: obstacle !== undefined };
}

/** Returns the `object` field of a drop's lines in the JSON log. */
function logObjectOf({ name }: SecretState): string {
  return `earlier CAs of ${name}`;
}

async function startDropTimer(context: StepContext, secret: SecretState): Promise<DropResult> {
  const { options, log, clock } = context;
  const { name } = secret;
  const timed = withLiveSince(secret.secret, secret.live.chain[0], clock.now());
  const stored = await updateIfAllowed(context, secret.secret, timed);
  if (stored instanceof Failure) {
    const message = `The previous CAs of ${name} are not dropped, because this run cannot update the Secret.`;
    return { secret, notices: [warningWithCause(message, stored.message)] };
  }
  log.changed(
    name,
    'update',
    `${name} to start the timer for dropping its previous CAs. The certificate is unchanged.`,
  );
  return { secret: parseStoredSecret(options, stored) };
}
