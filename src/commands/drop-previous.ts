import { Failure } from '../common/failure.ts';
import type { Run } from '../rotation/run.ts';
import type { SecretReader } from '../rotation/secret-reader.ts';
import { bundleWithout, earlierCas } from '../secret/bundle.ts';
import { whyUnusable } from '../secret/checks.ts';
import { kept } from '../secret/edit.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import { notOurs } from './voice.ts';

/** Writes the Secret; publishing follows. The other order would let any later run put the CAs back. */
export async function dropPrevious(
  { store, log, clock }: Run,
  reader: SecretReader,
  state: SecretState,
): Promise<SecretState> {
  // The user vouched that servers have the certificate that was live when the run began, not one promoted since.
  const { first } = reader;
  const vouched = first && !whyUnusable(first.live, first.bundle, clock.now());
  const bundle = vouched ? bundleWithout(state, earlierCas(first)) : undefined;
  if (bundle === undefined) {
    log.unchanged(`earlier CAs of ${state.name}`, `${state.name} has no earlier CA that can be dropped.`);
    return state;
  }
  if (!isOurs(state)) throw new Failure('rejected', `--drop-previous would write to ${state.name}.`, notOurs(state));

  const after = reader.inspect(await store.update(state.secret, kept(state, bundle)));
  const count = state.bundle.cas.length - after.bundle.cas.length;
  log.changed(
    `earlier CAs of ${state.name}`,
    'drop',
    `${count} earlier CA${count === 1 ? '' : 's'} from ${state.name}.`,
  );
  return after;
}
