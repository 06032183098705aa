import { type Context, openBackend, printed, type Result } from '../backends/backend.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { Failure } from '../common/failure.ts';
import { commandLine, readsCertificates, withTargets } from '../options/options.ts';
import { issueIfNeeded } from '../rotation/issue.ts';
import { reliantTargets } from '../rotation/left-out.ts';
import { staysStaged } from '../rotation/promote.ts';
import { round } from '../rotation/round.ts';
import { type Run, untilDone } from '../rotation/run.ts';
import { readSelected } from '../rotation/selected.ts';
import { uncovered } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { hostsCalled } from '../targets/selection.ts';
import { createOnce, issueAndDeliver } from './create.ts';

export async function ensure(context: Context): Promise<Result> {
  const backend = await openBackend(context);
  if (!readsCertificates(backend.options)) return issueAndDeliver(backend, ensureOnce);
  for (const { options, callers } of await replaceCertificates(backend))
    await untilDone({ ...backend, options }, callers.length > 0 ? ensureOnce : ensureUncalled);
  return printed(backend);
}

/** For a Certificate with no target in the manifests. With --live, the cluster may have some from another file. */
async function ensureUncalled(run: Run): Promise<SecretState> {
  const refs = await reliantTargets(run, [], []);
  if (!refs?.length) return createOnce(run);
  const options = { ...run.options, immediate: false };
  const patch = commandLine(withTargets({ ...options, filename: [], live: undefined }, refs), 'patch');
  const state = await issueIfNeeded({ ...run, options });
  const next = `Targets that are not in these manifests have to trust it first. The deploy after that makes it live. Apply this output, then run: ${patch}`;
  return staysStaged(run, state, next);
}

/** Issuing takes the place of `patch`'s read of the Secret, so it knows the hosts and costs no further request. */
export async function ensureOnce(run: Run): Promise<SecretState> {
  const { options, secret } = run;
  const selected = await readSelected(run);
  const called = hostsCalled(selected.targets);
  const hosts = [...options.host, ...called];
  if (hosts.length === 0) selected.failures.throwIfAny();

  // As after a Service is renamed: the live certificate protects nothing, so nothing is staged.
  const immediate = called.length > 0 && (await reliantTargets(run, selected.targets, called))?.length === 0;
  const issued = await issueIfNeeded({ ...run, options: { ...options, immediate } }, called);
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
