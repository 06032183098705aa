import { type CreateOptions, issueIfNeeded } from '../rotation/issue.ts';
import { type PatchOptions, round } from '../rotation/round.ts';
import { type Run, reported, untilDone } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import { readSelected } from '../rotation/selected.ts';
import { uncovered } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { hostsCalled } from '../targets/selection.ts';

/** Issuing takes the place of `patch`'s read of the Secret, so it knows the hosts and costs no further request. */
export function ensure(run: Run, options: CreateOptions & PatchOptions): Promise<SecretState> {
  const reader = new SecretReader(run, options);
  return untilDone(run, async () => {
    const selected = await readSelected(run, options.selection);
    const called = hostsCalled(selected.targets);
    const hosts = [...options.policy.hosts, ...called];
    if (hosts.length === 0) selected.failures.throwIfAny();

    const issued = reported(run, await issueIfNeeded(run, options, reader, called));
    const { state, promoted } = await round(run, options, reader, selected, issued);
    // Another run's pair went first.
    if (promoted && !reader.hasIssued(state.live, hosts) && uncovered(state.live, hosts).length > 0)
      throw run.failure('conflict', { type: 'staged-for-other-hosts' });
    // This is the answer to a leaked key, so a renewal that is held back is more than a warning.
    if (options.policy.renew && options.dropPrevious && !run.offline && !reader.isNew(state.live))
      throw run.failure('rejected', { type: 'key-not-replaced', state });
    return state;
  });
}
