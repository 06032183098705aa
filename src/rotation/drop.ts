import { bundleWithout, earlierCas } from '../secret/bundle.ts';
import { whyUnusable } from '../secret/checks.ts';
import { kept } from '../secret/edit.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import type { Done } from './outcomes.ts';
import type { Run } from './run.ts';
import type { SecretReader } from './secret-reader.ts';

/** Writes the Secret; publishing follows. The other order would let any later run put the CAs back. */
export async function dropPrevious(run: Run, reader: SecretReader, state: SecretState): Promise<Done> {
  // The user vouched that servers have the certificate that was live when the run began, not one promoted since.
  const { first } = reader;
  const vouched = first && !whyUnusable(first.live, first.bundle, run.clock.now());
  const bundle = vouched ? bundleWithout(state, earlierCas(first)) : undefined;
  if (bundle === undefined) return { state, outcomes: [{ type: 'nothing-to-drop', state }] };
  if (!isOurs(state)) throw run.failure('rejected', { type: 'drop-from-foreign', state });

  const after = reader.inspect(await run.store.update(state.secret, kept(state, bundle)));
  const count = state.bundle.cas.length - after.bundle.cas.length;
  return { state: after, outcomes: [{ type: 'dropped', state: after, count }] };
}
