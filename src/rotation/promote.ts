import { Failure, orFailure } from '../common/failure.ts';
import { formatDuration } from '../common/time.ts';
import { type Caller, callersOf, listCallers } from '../inspect/callers.ts';
import { TARGET_KINDS } from '../kube/kinds.ts';
import { nameOf } from '../kube/objects.ts';
import { trusts } from '../pki/trust.ts';
import { hostsLost, uncovered, whyUnusable } from '../secret/checks.ts';
import { promoted } from '../secret/edit.ts';
import { earliestPromotion } from '../secret/plan.ts';
import type { Pair, SecretState } from '../secret/state.ts';
import type { Entry } from '../targets/entries.ts';
import {
  entriesOnly,
  hasEntries,
  hostsCalled,
  inEffect,
  type Selection,
  type Target,
  type TargetRef,
} from '../targets/selection.ts';
import type { Done, Hold } from './outcomes.ts';
import type { Publication, Published } from './publish.ts';
import { type Run, updateIfAllowed, waits } from './run.ts';
import type { SecretReader } from './secret-reader.ts';
import { readSelected } from './selected.ts';

export interface PromoteOptions {
  selection: Selection;
  promote: boolean;
  settle: number;
}

/** Call only when every target has been given the publication. The write conflicts if the Secret has changed since. */
export async function promote(
  run: Run,
  options: PromoteOptions,
  reader: SecretReader,
  publication: Publication,
  published: Published[],
): Promise<Done> {
  const { state } = publication;
  const targets = published.map(({ target }) => target);
  const staysStaged = (hold: Hold): Done => ({ state, outcomes: [{ type: 'stays-staged', state, hold }] });
  if (!options.promote) return staysStaged({ why: 'not-asked' });
  if (run.offline && reader.isNew(state.staged)) return staysStaged({ why: 'not-applied' });
  const unfit = whyUnfit(run, state, targets);
  if (unfit) return staysStaged(unfit);
  if (run.live && lacksStagedCa(run, publication, targets)) return staysStaged({ why: 'not-applied' });
  const pause = run.dryRun || (run.offline && !run.live) ? 0 : options.settle;
  const until = earliestPromotion(state);
  if (run.clock.now() + pause < until) return staysStaged({ why: 'too-soon', until });

  // Before the pause, so that it also covers a target that another run has only just patched.
  const callers = await findLeftOut(run, publication, targets);
  if (callers.length > 0)
    throw run.failure('rejected', { type: 'left-out', state, callers, selection: options.selection });
  if (!hasEntries(targets)) throw run.failure('rejected', { type: 'no-entries', state });

  // Also when this run wrote nothing: the run that did may have been killed a moment ago.
  if (pause > 0) await settle(run, state, pause);
  if (waits(run)) await checkUnchanged(run, options.selection, publication, published);

  const stored = await updateIfAllowed(run, state.secret, promoted(state, run.clock.now()));
  if (stored instanceof Failure) return staysStaged({ why: 'refused', refusal: stored });
  const after = reader.inspect(stored);
  return { state: after, outcomes: [{ type: 'promoted', state: after }] };
}

function whyUnfit({ clock }: Run, { live, staged = live, bundle }: SecretState, targets: Target[]): Hold | undefined {
  const reason = whyUnusable(staged, bundle, clock);
  if (reason) return { why: 'unusable', reason };
  const hosts = hostsLost(live, staged, hostsCalled(targets));
  return hosts.length > 0 ? { why: 'hosts-lost', hosts } : undefined;
}

/** The entries that are not selected, work now, and would not after the promotion. */
async function findLeftOut(run: Run, { state, casOf }: Publication, targets: Target[]): Promise<Caller[]> {
  const { live, staged = live } = state;
  const keyOf = (ref: TargetRef, { name }: Entry): string => `${nameOf(ref)} ${name}`;
  const selected = new Set(targets.flatMap(({ ref, entries }) => entries.map((entry) => keyOf(ref, entry))));
  const accepts = (entry: Entry, pair: Pair): boolean =>
    uncovered(pair, [entry.host ?? '']).length === 0 && trusts(casOf(entry), pair.chain, run.clock.now());

  run.log.progress('Looking for other targets of the Secret');
  // A Job's RBAC has no list.
  const lists = await Promise.all(
    TARGET_KINDS.map((kind) => orFailure(listCallers(run.live ?? run.store, kind), 'denied')),
  );
  const listed = lists.flatMap((callers) => (callers instanceof Failure ? [] : callers));
  // Even so it has read the entries that --service leaves out of the named targets.
  const read = targets.flatMap(({ ref, wanted, deployed }) => callersOf(ref, wanted, deployed));
  return [...listed, ...read].filter(
    ({ ref, entry }) => !selected.has(keyOf(ref, entry)) && accepts(entry, live) && !accepts(entry, staged),
  );
}

async function settle(run: Run, state: SecretState, pause: number): Promise<void> {
  run.log.progress(`Letting the API servers' caches settle for ${formatDuration(pause)}`);
  const cause = await orFailure(run.clock.sleep(pause), 'timeout');
  if (cause) throw run.failure('timeout', { type: 'settle-cut-short', state, cause });
}

/**
 * A deploy or a GitOps tool may have put an earlier bundle back. If another run has mended that, caches may still hold
 * it. The conflict starts the round again.
 */
async function checkUnchanged(
  run: Run,
  selection: Selection,
  publication: Publication,
  published: Published[],
): Promise<void> {
  const { targets, failures } = await readSelected(run, selection, entriesOnly);
  failures.throwIfAny();
  const revisions = new Map(published.map(({ target, revision }) => [nameOf(target.ref), revision]));
  const changed =
    targets.find(({ ref, revision }) => revision !== revisions.get(nameOf(ref))) ??
    lacksStagedCa(run, publication, targets);
  if (changed || !hasEntries(targets) || whyUnfit(run, publication.state, targets))
    throw run.failure('conflict', { type: 'changed-while-settling', ref: changed?.ref });
}

function lacksStagedCa({ clock }: Run, { state, casOf }: Publication, targets: Target[]): Target | undefined {
  const lacks = (entry: Entry | undefined): boolean =>
    entry !== undefined && !trusts(casOf(entry), state.staged?.chain ?? [], clock.now());
  return targets.find((target) => target.entries.some((entry) => lacks(inEffect(target, entry))));
}
