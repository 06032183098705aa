// Drop, publish, promote, restart. A conflict or a wait anywhere starts the round again for all targets.
import { mapConcurrently } from '../common/concurrently.ts';
import { holdsPrivateKey } from '../pki/keys.ts';
import { whyNoCa } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { injectorClaim } from '../targets/entries.ts';
import { type DropOptions, type Dropped, drop } from './drop.ts';
import { OF_ONE_OBJECT } from './failures.ts';
import { type PromoteOptions, promote } from './promote.ts';
import {
  otherCas,
  type Publication,
  type Published,
  type PublishOptions,
  publicationOf,
  publish,
  remainingFaults,
} from './publish.ts';
import { restart } from './restart.ts';
import { type Run, reported, waits } from './run.ts';
import type { SecretOptions, SecretReader } from './secret-reader.ts';
import type { Selected } from './selected.ts';

export interface PatchOptions extends SecretOptions, DropOptions, PublishOptions, PromoteOptions {}

/**
 * `found` must have been read after the targets. Then a run with an older bundle than theirs also holds an older
 * resourceVersion, and conflicts.
 */
export async function round(
  run: Run,
  options: PatchOptions,
  reader: SecretReader,
  selected: Selected,
  found: SecretState,
): Promise<{ state: SecretState; promoted: boolean }> {
  const { targets, failures } = selected;
  checkBundle(run, found);

  const unchanged: Dropped = { state: found, outcomes: [] };
  const dropped = (await failures.gather(drop(run, options, reader, found), ['denied', 'rejected'])) ?? unchanged;
  let state = reported(run, dropped);

  const publication = publicationOf(state, dropped.exclusive ?? false, run.clock.now());
  const published = await publishAll(run, options, publication, selected);
  failures.throwIfAny();
  if (!dropped.rollingOut) run.report(...otherCas(state, published));

  if (state.staged) state = reported(run, await promote(run, options, reader, publication, published));
  const promoted = found.staged !== undefined && state.staged === undefined;
  run.report(...remainingFaults(run, state, published));

  for (const workload of options.restart) {
    const outcome = await failures.gather(restart(run, state, targets, workload), OF_ONE_OBJECT);
    if (outcome) run.report(outcome);
  }
  failures.throwIfAny();

  const workloads = promoted && options.dropPrevious ? options.restart : (dropped.rollingOut ?? []);
  if (workloads.length === 0) return { state, promoted };
  if (waits(run)) throw run.failure('missing', { type: 'rolling-out', workloads });
  run.report({ type: 'drop-put-off', state, workloads });
  return { state, promoted };
}

async function publishAll(
  run: Run,
  options: PatchOptions,
  publication: Publication,
  { targets, failures }: Selected,
): Promise<Published[]> {
  const results = await mapConcurrently(run.log, 'Patching targets', targets, async (target) => {
    const claim = injectorClaim(target.object);
    if (claim) run.report({ type: 'claimed', target, state: publication.state, claim });
    const published = await failures.gather(publish(run, options, publication, target), OF_ONE_OBJECT);
    if (published) run.report(...published.outcomes);
    return published ?? [];
  });
  return results.flat();
}

function checkBundle(run: Run, state: SecretState): void {
  const reason = whyNoCa(state.bundle);
  // A placeholder is about to be filled by a `create` beside this run.
  if (reason) throw run.failure(state.origin === 'placeholder' ? 'missing' : 'input', { type: 'no-ca', state, reason });
  if (holdsPrivateKey(state.bundle.pem)) throw run.failure('input', { type: 'ca-holds-key', state });
}
