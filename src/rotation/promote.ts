import { Failure, orFailure } from '../common/failure.ts';
import { formatDuration } from '../common/time.ts';
import { TARGET_KINDS } from '../kube/kinds.ts';
import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import { trusts } from '../pki/trust.ts';
import { hostsLost, uncovered, whyUnusable } from '../secret/checks.ts';
import { promoted } from '../secret/edit.ts';
import type { Pair, SecretState } from '../secret/state.ts';
import { type Entry, entriesOf } from '../targets/entries.ts';
import { hostsCalled, type Selection, type Target, type TargetRef } from '../targets/selection.ts';
import type { Done, Hold } from './outcomes.ts';
import type { Publication } from './publish.ts';
import type { Run } from './run.ts';
import type { SecretReader } from './secret-reader.ts';
import { combined, readSelected } from './selected.ts';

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
  targets: Target[],
): Promise<Done> {
  const { state } = publication;
  const staysStaged = (hold: Hold): Done => ({ state, outcomes: [{ type: 'stays-staged', state, hold }] });
  if (!options.promote) return staysStaged({ why: 'not-asked' });
  if (run.offline && reader.isNew(state.staged)) return staysStaged({ why: 'not-applied' });
  const unfit = whyUnfit(run, state, targets);
  if (unfit) return staysStaged(unfit);

  // Before the pause, so that it also covers a target that another run has only just patched.
  const refs = await findLeftOut(run, publication, targets);
  if (refs.length > 0) throw run.failure('rejected', { type: 'left-out', state, refs });
  if (!hasEntries(targets)) throw run.failure('rejected', { type: 'no-entries', state });

  // Also when this run wrote nothing: the run that did may have been killed a moment ago.
  if (!run.offline && !run.dryRun) {
    await settle(run, state, options.settle);
    await checkStillPublished(run, options.selection, publication);
  }

  const write = run.store.update(state.secret, promoted(state), { optional: true });
  const stored = await orFailure(write, 'denied', 'rejected');
  if (stored instanceof Failure) return staysStaged({ why: 'refused', refusal: stored });
  const after = reader.inspect(stored);
  return { state: after, outcomes: [{ type: 'promoted', state: after }] };
}

function hasEntries(targets: Target[]): boolean {
  return targets.some(({ entries }) => entries.length > 0);
}

function whyUnfit({ clock }: Run, { live, staged = live, bundle }: SecretState, targets: Target[]): Hold | undefined {
  const reason = whyUnusable(staged, bundle, clock);
  if (reason) return { why: 'unusable', reason };
  const hosts = hostsLost(live, staged, hostsCalled(targets));
  return hosts.length > 0 ? { why: 'hosts-lost', hosts } : undefined;
}

/** Targets with an entry that is not selected, works now, and would not after the promotion. */
async function findLeftOut(run: Run, { state, casOf }: Publication, targets: Target[]): Promise<TargetRef[]> {
  const { live, staged = live } = state;
  const selected = new Set(targets.flatMap(({ ref, entries }) => entries.map(({ name }) => `${nameOf(ref)} ${name}`)));
  const accepts = (entry: Entry, pair: Pair): boolean =>
    uncovered(pair, [entry.host ?? '']).length === 0 && trusts(casOf(entry), pair.chain, run.clock.now());
  const wouldBreak = (object: KubeObject): boolean =>
    entriesOf(object).some(
      (entry) =>
        !selected.has(`${nameOf(refOf(object))} ${entry.name}`) && accepts(entry, live) && !accepts(entry, staged),
    );

  run.log.progress('Looking for other targets of the Secret');
  const found = await Promise.all(
    TARGET_KINDS.map(async (kind) => {
      // A Job's RBAC has no list.
      const objects = await orFailure(run.store.list(kind, wouldBreak, { optional: true }), 'denied');
      return objects instanceof Failure ? [] : objects.map(({ metadata: { name } }) => ({ kind, name }));
    }),
  );
  return found.flat();
}

async function settle(run: Run, state: SecretState, pause: number): Promise<void> {
  run.log.progress(`Letting the API servers' caches settle for ${formatDuration(pause)}`);
  const cause = await orFailure(run.clock.sleep(pause), 'timeout');
  if (cause) throw run.failure('timeout', { type: 'settle-cut-short', state, cause });
}

/** A deploy or a GitOps tool may have put an earlier bundle back. The conflict starts the round again. */
async function checkStillPublished(run: Run, selection: Selection, { state, casOf }: Publication): Promise<void> {
  const { targets, failures } = await readSelected(run, selection);
  if (failures.length > 0) throw combined(run, failures);
  const trustsStaged = (entry: Entry): boolean => trusts(casOf(entry), state.staged?.chain ?? [], run.clock.now());
  const reset = targets.find(({ entries }) => !entries.every(trustsStaged));
  if (reset || !hasEntries(targets) || whyUnfit(run, state, targets))
    throw run.failure('conflict', { type: 'changed-while-settling', ref: reset?.ref });
}
