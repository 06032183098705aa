// Ends the trust in earlier CAs. The Secret is written first: the other order would let any later run put them back.
import { Failure } from '../common/failure.ts';
import type { WorkloadRef } from '../kube/workloads.ts';
import { issuersOf } from '../pki/trust.ts';
import { earlierCas } from '../secret/bundle.ts';
import { whyUnusable } from '../secret/checks.ts';
import { dropped } from '../secret/edit.ts';
import { readLiveRecord, withLiveRecord } from '../secret/live-record.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import type { Done, Outcome } from './outcomes.ts';
import { notRolledOut } from './restart.ts';
import { type Run, updateIfAllowed, waits } from './run.ts';
import type { SecretReader } from './secret-reader.ts';

export interface DropOptions {
  dropPrevious: boolean;
  dropPreviousAfter: number | undefined;
  restart: readonly WorkloadRef[];
  settle: number;
}

export interface Dropped extends Done {
  /** Servers need no other CA than the Secret's, so the entries are to hold no other. */
  exclusive?: boolean;
  /** The workloads that --drop-previous is waiting for. */
  rollingOut?: WorkloadRef[];
}

export async function drop(run: Run, options: DropOptions, reader: SecretReader, state: SecretState): Promise<Dropped> {
  if (options.dropPrevious) return dropNow(run, options, reader, state);
  if (options.dropPreviousAfter !== undefined)
    return dropWhenDue(run, options, reader, state, options.dropPreviousAfter);
  return { state, outcomes: [] };
}

async function dropNow(run: Run, options: DropOptions, reader: SecretReader, state: SecretState): Promise<Dropped> {
  const { restart } = options;
  const { first } = reader;
  if (!first || !isVouchedFor(run, first, state, restart.length > 0))
    return { state, outcomes: [{ type: 'not-dropped', state }] };
  const rollingOut = await notRolledOut(run, state, restart);
  if (rollingOut.length > 0) return { state, outcomes: [], rollingOut };
  await letOldPodsLeave(run, options);
  if (!isOurs(state)) return { state, outcomes: [], exclusive: true };

  // A rollout shows that servers have even a certificate that was promoted since the run began.
  const served = restart.length > 0 ? state : first;
  return { ...(await dropEarlierThan(run, reader, state, served)), exclusive: true };
}

/**
 * --drop-previous vouches that servers have the certificate that was live when the run began. That says nothing if
 * there was none, as under a mistyped name, or if the Secret has been made anew since.
 */
function isVouchedFor({ clock }: Run, first: SecretState, state: SecretState, rollsOut: boolean): boolean {
  // Another tool's Secret may hold only the CA, or no key.
  if (!isOurs(first) && !first.live.key) return first.bundle.pem === state.bundle.pem;
  if (whyUnusable(first.live, first.bundle, clock)) return false;
  return rollsOut
    ? first.secret.metadata.uid === state.secret.metadata.uid
    : issuersOf(first.live.chain, state.bundle.cas).length > 0;
}

async function dropWhenDue(
  run: Run,
  options: DropOptions,
  reader: SecretReader,
  state: SecretState,
  delay: number,
): Promise<Done> {
  const unchanged = (...outcomes: Outcome[]): Done => ({ state, outcomes });
  if (!isOurs(state)) return unchanged({ type: 'not-timed', state });
  if (whyUnusable(state.live, state.bundle, run.clock)) return unchanged();
  if (earlierCas(state).length === 0) return unchanged();
  const record = readLiveRecord(state.secret, state.live.chain[0]);
  // A promotion writes the record anyway.
  if (!record) return state.staged ? unchanged() : startTiming(run, reader, state);

  const due = record.since + delay;
  if (run.clock.now() < due) return unchanged({ type: 'drop-not-due', state, due });
  const workloads = await notRolledOut(run, state, options.restart);
  if (workloads.length > 0) return unchanged({ type: 'drop-put-off', state, workloads });
  await letOldPodsLeave(run, options);
  return dropEarlierThan(run, reader, state, state);
}

/** A rollout counts as done once its last old pod is told to stop, but a Service sends it calls for a moment longer. */
async function letOldPodsLeave(run: Run, { restart, settle }: DropOptions): Promise<void> {
  if (restart.length === 0 || !waits(run)) return;
  run.log.progress('Letting the old pods leave their Services');
  await run.clock.sleep(settle);
}

async function startTiming(run: Run, reader: SecretReader, state: SecretState): Promise<Done> {
  const timed = withLiveRecord(state.secret, state.live.chain[0], { since: run.clock.now(), dropped: [] });
  const stored = await updateIfAllowed(run, state.secret, timed);
  if (stored instanceof Failure) return { state, outcomes: [{ type: 'not-timed', state, refusal: stored }] };
  const after = reader.inspect(stored);
  return { state: after, outcomes: [{ type: 'timed', state: after }] };
}

async function dropEarlierThan(run: Run, reader: SecretReader, state: SecretState, served: SecretState): Promise<Done> {
  const unneeded = new Set(earlierCas(served).map(({ fingerprint }) => fingerprint));
  const cas = earlierCas(state).filter(({ fingerprint }) => unneeded.has(fingerprint));
  if (cas.length === 0) return { state, outcomes: [{ type: 'nothing-to-drop', state }] };
  const after = reader.inspect(await run.store.update(state.secret, dropped(state, cas)));
  return { state: after, outcomes: [{ type: 'dropped', state: after, count: cas.length }] };
}
