import type { Context, Result } from '../backends/backend.ts';
import { openBackend, printed } from '../backends/backend.ts';
import { prepareCertDir, writeCertDir } from '../backends/cert-dir.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { Failure } from '../common/failure.ts';
import { readsCertificates } from '../options/options.ts';
import { issueIfNeeded } from '../rotation/issue.ts';
import { round } from '../rotation/round.ts';
import type { Run } from '../rotation/run.ts';
import { untilDone } from '../rotation/run.ts';
import { readSelected } from '../rotation/selected.ts';
import { uncovered } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { hostsCalled } from '../targets/selection.ts';
import { createOnce } from './create.ts';

export async function ensure(context: Context): Promise<Result> {
  const backend = await openBackend(context);
  if (readsCertificates(backend.options)) {
    for (const { options, callers } of await replaceCertificates(backend))
      await untilDone({ ...backend, options }, callers.length > 0 ? ensureOnce : createOnce);
    return printed(backend);
  }

  prepareCertDir(backend.options);
  const state = await untilDone(backend, ensureOnce);
  const result = await printed(backend);
  writeCertDir(backend, state);
  return result;
}

/** Issuing takes the place of `patch`'s read of the Secret, so it knows the hosts and costs no further request. */
export async function ensureOnce(run: Run): Promise<SecretState> {
  const { options, secret } = run;
  const selected = await readSelected(run);
  const called = hostsCalled(selected.targets);
  const hosts = [...options.host, ...called];
  if (hosts.length === 0) selected.failures.throwIfAny();

  const issued = await issueIfNeeded(run, called);
  const state = await round({ ...run, options: { ...options, promote: options.promote ?? true } }, selected, issued);
  // Another run's pair went first.
  if (issued.staged && !state.staged && !secret.hasIssued(state.live, hosts) && uncovered(state.live, hosts).length > 0)
    throw new Failure('conflict', 'The certificate just promoted was staged for other hosts.', 'Run this again.');
  // This is the answer to a leaked key, so a renewal that is held back is more than a warning.
  if (options.renew && options.dropPrevious && !run.offline && !secret.isNew(state.live)) {
    const problem = `The certificate in ${state.name} was not replaced, so its key is still trusted.`;
    throw new Failure('rejected', problem, 'Mend what the warning above names, and run this again.');
  }
  return state;
}
