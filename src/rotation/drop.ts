// Ends the trust in earlier CAs. The Secret is written first: the other order would let any later run put them back.

import { Failure } from '../common/failure.ts';
import { counted } from '../common/text.ts';
import { formatTime } from '../common/time.ts';
import type { Ref } from '../kube/objects.ts';
import { settleOf } from '../options/options.ts';
import { issuersOf } from '../pki/trust.ts';
import { earlierCas } from '../secret/bundle.ts';
import { whyUnusable } from '../secret/checks.ts';
import { dropped } from '../secret/edit.ts';
import { readLiveRecord, withLiveRecord } from '../secret/live-record.ts';
import type { SecretState } from '../secret/state.ts';
import { isOurs, notOurs } from '../secret/state.ts';
import { notRolledOut, notRolledOutOn } from './restart.ts';
import type { Run } from './run.ts';
import { updateIfAllowed } from './run.ts';

export interface Dropped {
  state: SecretState;
  /** Servers need no other CA than the Secret's, so the entries are to hold no other. */
  exclusive?: boolean;
  /** The workloads that --drop-previous is waiting for. */
  rollingOut?: Ref[];
}

export async function drop(run: Run, state: SecretState): Promise<Dropped> {
  const { dropPrevious, dropPreviousAfter } = run.options;
  if (dropPrevious) return dropNow(run, state);
  return { state: dropPreviousAfter === undefined ? state : await dropWhenDue(run, state, dropPreviousAfter) };
}

async function dropNow(run: Run, state: SecretState): Promise<Dropped> {
  const { first } = run.secret;
  if (!first || !isVouchedFor(run, first, state)) {
    run.log.warn(
      `Nothing is dropped: no server can have the certificate in ${state.name} yet, for it was missing or not usable when this run began. Check --secret-name and --namespace, or restart the servers and run this again.`,
    );
    return { state };
  }
  const rollingOut = await notRolledOut(run, state);
  if (rollingOut.length > 0) return { state, rollingOut };
  await letOldPodsLeave(run);
  if (!isOurs(state)) return { state, exclusive: true };

  // A rollout shows that servers have even a certificate that was promoted since the run began.
  const served = run.options.restart.length > 0 ? state : first;
  return { state: await dropEarlierThan(run, state, served), exclusive: true };
}

/**
 * --drop-previous vouches that servers have the certificate that was live when the run began. That says nothing if
 * there was none, as under a mistyped name, or if the Secret has been made anew since.
 */
function isVouchedFor({ clock, options }: Run, first: SecretState, state: SecretState): boolean {
  // Another tool's Secret may hold only the CA, or no key.
  if (!isOurs(first) && !first.live.key) return first.bundle.pem === state.bundle.pem;
  if (whyUnusable(first.live, first.bundle, clock)) return false;
  if (options.restart.length > 0) return first.secret.metadata.uid === state.secret.metadata.uid;
  return issuersOf(first.live.chain, state.bundle.cas).length > 0;
}

async function dropWhenDue(run: Run, state: SecretState, delay: number): Promise<SecretState> {
  const { log, clock } = run;
  const { name } = state;
  if (!isOurs(state)) {
    log.warn(`--drop-previous-after cannot write to ${name}. ${notOurs(state)}`);
    return state;
  }
  if (whyUnusable(state.live, state.bundle, clock) || earlierCas(state).length === 0) return state;
  const record = readLiveRecord(state.secret, state.live.chain[0]);
  // A promotion writes the record anyway.
  if (!record) return state.staged ? state : startTiming(run, state);

  const due = record.since + delay;
  if (clock.now() < due) {
    log.unchanged(`earlier CAs of ${name}`, `The earlier CAs of ${name} stay trusted until ${formatTime(due)}.`);
    return state;
  }
  const workloads = await notRolledOut(run, state);
  if (workloads.length > 0) {
    warnPutOff(run, state, workloads);
    return state;
  }
  await letOldPodsLeave(run);
  return dropEarlierThan(run, state, state);
}

export function warnPutOff({ log }: Run, { name }: SecretState, workloads: readonly Ref[]): void {
  log.warn(`${notRolledOutOn(workloads)} So the earlier CAs of ${name} are left for a later run to drop.`);
}

/** A rollout counts as done once its last old pod is told to stop, but a Service sends it calls for a moment longer. */
async function letOldPodsLeave({ options, waits, log, clock }: Run): Promise<void> {
  if (options.restart.length === 0 || !waits) return;
  log.progress('Letting the old pods leave their Services');
  await clock.sleep(settleOf(options));
}

async function startTiming(run: Run, state: SecretState): Promise<SecretState> {
  const timed = withLiveRecord(state.secret, state.live.chain[0], { since: run.clock.now(), dropped: [] });
  const stored = await updateIfAllowed(run, state.secret, timed);
  if (stored instanceof Failure) {
    run.log.warn(`--drop-previous-after cannot write to ${state.name}. ${stored.message}`);
    return state;
  }
  run.log.changed(state.name, 'update', `${state.name}: --drop-previous-after counts from now, same certificate.`);
  return run.secret.inspect(stored);
}

async function dropEarlierThan(
  { store, secret, log }: Run,
  state: SecretState,
  served: SecretState,
): Promise<SecretState> {
  const { name } = state;
  const unneeded = new Set(earlierCas(served).map(({ fingerprint }) => fingerprint));
  const cas = earlierCas(state).filter(({ fingerprint }) => unneeded.has(fingerprint));
  if (cas.length === 0) {
    log.unchanged(`earlier CAs of ${name}`, `${name} has no earlier CA that can be dropped.`);
    return state;
  }
  const stored = await store.update(state.secret, dropped(state, cas));
  log.changed(`earlier CAs of ${name}`, 'drop', `${counted(cas.length, 'earlier CA')} from ${name}.`);
  return secret.inspect(stored);
}
