// The `ensure --interval` command. It connects the parts of loop/ to an ordinary `ensure`, which is its pass.

import { prepareCertDir } from '../backends/cert-dir.ts';
import { WATCH_SILENCE_LIMIT } from '../backends/cluster/watch.ts';
import { CrdCache } from '../backends/crd-cache.ts';
import { type LoopContext, openConnection, openWorkspace, type Workspace } from '../backends/workspace.ts';
import { withDeadline } from '../common/deadline.ts';
import { Failure } from '../common/failure.ts';
import { formatDuration, SECOND } from '../common/time.ts';
import { displayName, type ObjectRef } from '../kube/objects.ts';
import { ChangeDetector } from '../loop/change-detector.ts';
import { Controller, type Outcome } from '../loop/controller.ts';
import { EventRecorder } from '../loop/events.ts';
import { SYSTEM_CLOCK } from '../loop/loop.ts';
import { controllerMetrics } from '../loop/metrics.ts';
import { runPass } from '../loop/pass.ts';
import { type Change, createPassLog, type PassLog } from '../loop/pass-log.ts';
import { toMetricsPage } from '../loop/server.ts';
import { prepareLoop } from '../loop/start.ts';
import { Watches } from '../loop/watches.ts';
import { secretRefOf, selectionOf, timeoutOf } from '../options/options.ts';
import { EMPTY_MEMORY, type Memory, type Problem } from '../rotation/index.ts';
import { certificateTimes } from '../secret/deadlines.ts';
import { isInCrdGroups, type TargetRef } from '../targets/selection.ts';

/** What each pass leaves for the next one, and for the watches and the Events. */
interface LoopState {
  memory: Memory;
  selectedTargets: TargetRef[];
}

const EVENTS_TIMEOUT = 10 * SECOND;

/** Returns when a signal arrives. It throws only at the start, for flags or credentials that can never work. */
export async function ensureAtInterval(context: LoopContext): Promise<void> {
  const { options, loop, start } = await prepareLoop(context);
  prepareCertDir(options);
  const { log } = context;
  const secret = secretRefOf(options);
  const passLog = createPassLog(log);
  const passContext = { ...context, options };
  const state: LoopState = { memory: EMPTY_MEMORY, selectedTargets: [] };
  const detector = new ChangeDetector(() => loop.wake());
  const controller = new Controller({
    secretName: displayName(secret),
    pass: createPass(passContext, passLog, state, detector),
    now: Date.now,
    log: passLog,
    onPass: createEventWriter(passContext, state),
  });

  const { named, crdGroups } = selectionOf(options);
  const crdsOfGroups: ObjectRef[] = crdGroups.length > 0 ? [{ kind: 'CustomResourceDefinition', name: '' }] : [];
  let selectedNames = new Set<string>();
  const watches = new Watches({
    connect: (signal) => openConnection(options, signal, WATCH_SILENCE_LIMIT),
    onEvent(ref, event) {
      if (selectedNames.has(displayName(ref)) || isInCrdGroups(ref, crdGroups)) detector.onEvent(ref, event);
    },
    onGap: () => loop.wake(),
    clock: SYSTEM_CLOCK,
    log,
  });
  // With --service alone, only a pass can tell which targets are selected.
  const followSelection = (): void => {
    const refs = [secret, ...named, ...crdsOfGroups, ...state.selectedTargets];
    selectedNames = new Set(refs.map(displayName));
    watches.follow(refs);
  };

  await start({
    announcement: `Checking the Secret and its targets whenever they change, and at least every ${formatDuration(options.interval ?? 0)}.`,
    whyNotReady: () => controller.blockingProblems.map(({ code }) => code)[0],
    metrics: () => toMetricsPage(controllerMetrics(`${secret.namespace}/${secret.name}`, controller.status)),
    async step() {
      const pause = await detector.during(() => controller.runNextPass());
      followSelection();
      return pause;
    },
  });
  watches.follow([]);
}

/** Returns a function that runs one pass, with freshly loaded credentials and a --timeout of its own. */
function createPass(
  context: LoopContext,
  log: PassLog,
  state: LoopState,
  detector: ChangeDetector,
): () => Promise<Outcome> {
  const { options, interrupt, describeError } = context;
  const crds = new CrdCache();

  async function passOn(workspace: Workspace): Promise<Pick<Outcome, 'problems' | 'nextWorkIn'>> {
    const store = detector.wrap(crds.wrap(workspace.store));
    const cluster = workspace.cluster && crds.wrap(workspace.cluster);
    const result = await runPass({ ...workspace, store, cluster }, state.memory, (work) => detector.untilChange(work));
    state.memory = result.memory;
    state.selectedTargets = result.selectedTargets ?? state.selectedTargets;
    return {
      problems: result.problems,
      nextWorkIn: Math.min(result.nextWorkAt, result.nextProbeAt) - workspace.clock.now(),
    };
  }

  return async () => {
    const result = await withDeadline(timeoutOf(options), interrupt, async (clock) =>
      passOn(await openWorkspace({ command: 'ensure', options, log, clock })),
    ).catch((error: unknown) => {
      interrupt.throwIfAborted();
      const object = displayName(secretRefOf(options));
      const problem: Problem = { code: 'pass-failed', object, message: describeError(error), remedy: '' };
      return { problems: [problem] };
    });
    const { secret, wipes } = state.memory;
    const certificate = secret.lastComplete && certificateTimes(secret.lastComplete, options.renewBefore);
    return { ...result, certificate, repairCount: wipes.repairCount };
  };
}

/** Events are written in the background, so that a write that fails or hangs never delays a pass. */
function createEventWriter(
  { options, log, interrupt }: LoopContext,
  state: LoopState,
): (changes: Change[], problems: Problem[]) => void {
  const recorder = new EventRecorder();
  return (changes, problems) => {
    recorder.record(changes, problems, Date.now());
    const writes = recorder.takeDueWrites(Date.now());
    if (writes.length === 0) return;
    const secret = { ...secretRefOf(options), uid: state.memory.secret.uid };
    const quietLog = { ...log, debug: (): void => {}, info: log.debug, warn: log.debug };
    withDeadline(EVENTS_TIMEOUT, interrupt, async (clock) => {
      const { store } = await openWorkspace({ command: 'ensure', options, log: quietLog, clock });
      for (const write of writes) await write(store, secret);
    }).catch((error: unknown) =>
      log.debug(`Could not write an Event. ${error instanceof Failure ? error.problem : ''}`),
    );
  };
}
