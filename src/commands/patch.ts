import type { Run } from '../rotation/run.ts';
import { untilDone } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import type { SecretState } from '../secret/state.ts';
import { type PatchOptions, round } from './round.ts';

export function patch(run: Run, options: PatchOptions): Promise<SecretState> {
  const reader = new SecretReader(run.store, options);
  return untilDone(run, () => round(run, options, reader, () => reader.read()));
}
