// Drop, publish, promote. A conflict or a wait anywhere starts the round again for all targets.
import { mapConcurrently } from '../common/concurrently.ts';
import { Failure, orFailure } from '../common/failure.ts';
import { holdsPrivateKey } from '../pki/keys.ts';
import { whyNoCa } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { injectorClaim } from '../targets/entries.ts';
import { dropPrevious, isVouchedFor } from './drop.ts';
import type { Done } from './outcomes.ts';
import { type PromoteOptions, promote } from './promote.ts';
import type { Published } from './publish.ts';
import { otherCas, type PublishOptions, publicationOf, publish, remainingFaults } from './publish.ts';
import type { Run } from './run.ts';
import type { SecretOptions, SecretReader } from './secret-reader.ts';
import { combined, logIfLasting, OF_ONE_TARGET, type Selected } from './selected.ts';

export interface PatchOptions extends SecretOptions, PublishOptions, PromoteOptions {
  dropPrevious: boolean;
}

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
  const { targets } = selected;
  const failures = [...selected.failures];
  const note = (failure: Failure): void => {
    failures.push(failure);
    logIfLasting(run, failure);
  };
  checkBundle(run, found);

  let state = found;
  let exclusive = false;
  if (options.dropPrevious) {
    const dropped = await orFailure(dropPrevious(run, reader, state), 'denied', 'rejected');
    if (dropped instanceof Failure) note(dropped);
    else state = reported(run, dropped);
    exclusive = isVouchedFor(run, reader, state);
  }

  const publication = publicationOf(state, exclusive, run.clock.now());
  const published: Published[] = [];
  await mapConcurrently(run.log, 'Patching targets', targets, async (target) => {
    const claim = injectorClaim(target.object);
    if (claim) run.report({ type: 'claimed', target, state, claim });
    const result = await orFailure(publish(run, options, publication, target), ...OF_ONE_TARGET);
    if (result instanceof Failure) return note(result);
    published.push(result);
    run.report(...result.outcomes);
  });
  if (failures.length > 0) throw combined(run, failures);
  run.report(...otherCas(state, published));

  if (state.staged) state = reported(run, await promote(run, options, reader, publication, targets));
  run.report(...remainingFaults(run, state, published));
  return { state, promoted: found.staged !== undefined && state.staged === undefined };
}

export function reported(run: Run, { state, outcomes }: Done): SecretState {
  run.report(...outcomes);
  return state;
}

function checkBundle(run: Run, state: SecretState): void {
  const reason = whyNoCa(state.bundle);
  // A placeholder is about to be filled by a `create` beside this run.
  if (reason) throw run.failure(state.origin === 'placeholder' ? 'missing' : 'input', { type: 'no-ca', state, reason });
  if (holdsPrivateKey(state.bundle.pem)) throw run.failure('input', { type: 'ca-holds-key', state });
}
