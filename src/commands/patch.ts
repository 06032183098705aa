import { type Context, openBackend, printed, type Result } from '../backends/backend.ts';
import { Failure } from '../common/failure.ts';
import { absenceOf } from '../kube/objects.ts';
import { secretOf } from '../options/options.ts';
import { round } from '../rotation/round.ts';
import { type Run, untilDone } from '../rotation/run.ts';
import { readSelected } from '../rotation/selected.ts';
import type { SecretState } from '../secret/state.ts';

export async function patch(context: Context): Promise<Result> {
  const backend = await openBackend(context);
  await untilDone(backend, patchOnce);
  return printed(backend);
}

export async function patchOnce(run: Run): Promise<SecretState> {
  const selected = await readSelected(run);
  const found = await run.secret.read();
  if (found) return round(run, selected, found);
  const remedy = 'Run "create" first, or use "ensure", and check --namespace and --secret-name.';
  throw selected.failures.combined(new Failure('missing', absenceOf(secretOf(run.options), run.offline), remedy));
}
