import { type CreateOptions, issueIfNeeded } from '../rotation/issue.ts';
import { type Run, reported, untilDone } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import { earliestPromotion } from '../secret/plan.ts';
import type { SecretState } from '../secret/state.ts';

export async function create(run: Run, options: CreateOptions): Promise<SecretState> {
  const reader = new SecretReader(run, options);
  const state = reported(run, await untilDone(run, () => issueIfNeeded(run, options, reader)));
  if (state.staged && options.immediate && options.policy.clientAuth)
    run.report({ type: 'stays-staged', state, hold: { why: 'too-soon', until: earliestPromotion(state) } });
  else if (state.staged) run.report({ type: 'needs-promotion', state });
  else if (reader.isNew(state.live)) run.report({ type: 'needs-patch', state });
  return state;
}
