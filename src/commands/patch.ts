import { type PatchOptions, round } from '../rotation/round.ts';
import { type Run, untilDone } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import { readSelected } from '../rotation/selected.ts';
import type { SecretState } from '../secret/state.ts';

export function patch(run: Run, options: PatchOptions): Promise<SecretState> {
  const reader = new SecretReader(run, options);
  return untilDone(run, async () => {
    const selected = await readSelected(run, options.selection);
    const found = await reader.read();
    if (!found) throw selected.failures.combined(run.failure('missing', { type: 'secret-missing', ref: options.ref }));
    const { state } = await round(run, options, reader, selected, found);
    return state;
  });
}
