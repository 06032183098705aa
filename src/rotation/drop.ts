import { issuersOf } from '../pki/trust.ts';
import { bundleWithout, earlierCas } from '../secret/bundle.ts';
import { whyUnusable } from '../secret/checks.ts';
import { kept } from '../secret/edit.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import type { Done } from './outcomes.ts';
import type { Run } from './run.ts';
import type { SecretReader } from './secret-reader.ts';

/**
 * --drop-previous vouches that servers have the certificate that was live when the run began. That says nothing if
 * there was none, as under a mistyped name, or if the Secret has been made anew since.
 */
export function isVouchedFor({ clock }: Run, { first }: SecretReader, state: SecretState): boolean {
  if (!first) return false;
  // Another tool's Secret may hold only the CA, or no key.
  if (!isOurs(first) && !first.live.key) return first.bundle.pem === state.bundle.pem;
  return !whyUnusable(first.live, first.bundle, clock) && issuersOf(first.live.chain, state.bundle.cas).length > 0;
}

/** Writes the Secret; publishing follows. The other order would let any later run put the CAs back. */
export async function dropPrevious(run: Run, reader: SecretReader, state: SecretState): Promise<Done> {
  if (!reader.first || !isVouchedFor(run, reader, state)) return { state, outcomes: [{ type: 'not-dropped', state }] };
  if (!isOurs(state)) return { state, outcomes: [] };
  const bundle = bundleWithout(state, earlierCas(reader.first));
  if (bundle === undefined) return { state, outcomes: [{ type: 'nothing-to-drop', state }] };

  const after = reader.inspect(await run.store.update(state.secret, kept(state, bundle)));
  const count = state.bundle.cas.length - after.bundle.cas.length;
  return { state: after, outcomes: [{ type: 'dropped', state: after, count }] };
}
