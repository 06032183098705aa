// Drop, publish, promote. A conflict or a wait anywhere starts the round again for all targets.
import { mapConcurrently } from '../common/concurrently.ts';
import { Failure, orFailure } from '../common/failure.ts';
import { holdsPrivateKey } from '../pki/keys.ts';
import { trusts } from '../pki/trust.ts';
import { whyNoCa } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { injectorClaim } from '../targets/entries.ts';
import type { Selection } from '../targets/selection.ts';
import { dropPrevious } from './drop.ts';
import type { Done } from './outcomes.ts';
import { type PromoteOptions, promote } from './promote.ts';
import { type PublishOptions, publish, remainingFaults } from './publish.ts';
import type { Run } from './run.ts';
import type { SecretOptions, SecretReader } from './secret-reader.ts';
import { combined, logIfLasting, OF_ONE_TARGET, type Selected } from './selected.ts';

export interface PatchOptions extends SecretOptions, PublishOptions, PromoteOptions {
  selection: Selection;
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
  if (options.dropPrevious) {
    const dropped = await orFailure(dropPrevious(run, reader, state), 'denied', 'rejected');
    if (dropped instanceof Failure) note(dropped);
    else state = reported(run, dropped);
  }

  const source = { state, trustsItself: trusts(state.bundle.cas, state.live.chain, run.clock.now()) };
  await mapConcurrently(run.log, 'Patching targets', targets, async (target) => {
    const annotation = injectorClaim(target.object);
    if (annotation) run.report({ type: 'claimed', target, state, annotation });
    const published = await orFailure(publish(run, options, source, target), ...OF_ONE_TARGET);
    if (published instanceof Failure) note(published);
    else run.report(...published);
  });
  if (failures.length > 0) throw combined(run, failures);

  if (state.staged) state = reported(run, await promote(run, options, reader, state, targets));
  run.report(...remainingFaults(state, targets, run.clock.now()));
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
