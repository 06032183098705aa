import { type Backend, type Context, openBackend, printed, type Result } from '../backends/backend.ts';
import { prepareCertDir, writeCertDir } from '../backends/cert-dir.ts';
import { readsCertificates } from '../options/options.ts';
import { issueIfNeeded } from '../rotation/issue.ts';
import { PROMOTE, staysStaged, tooSoon } from '../rotation/promote.ts';
import { restart, workloadsOf } from '../rotation/restart.ts';
import { type Run, untilDone } from '../rotation/run.ts';
import type { SecretState } from '../secret/state.ts';

export async function create(context: Context): Promise<Result> {
  return issueAndDeliver(await openBackend(context), createOnce);
}

/** Runs to the end, then gives the manifests and fills --cert-dir. */
export async function issueAndDeliver(backend: Backend, attempt: (run: Run) => Promise<SecretState>): Promise<Result> {
  prepareCertDir(backend.options);
  const state = await untilDone(backend, attempt);
  const result = await printed(backend);
  writeCertDir(backend, state);
  return result;
}

export async function createOnce(run: Run): Promise<SecretState> {
  const { options, log } = run;
  const state = await issueIfNeeded(run);
  for (const workload of workloadsOf(options)) await restart(run, state, undefined, workload);
  // A Job that has --immediate is for a Certificate with no target.
  const hasTargets = !options.immediate || !(readsCertificates(run.given) || run.cluster?.connection.inCluster);
  if (state.staged && options.immediate && options.clientAuth) staysStaged(run, state, tooSoon(state));
  else if (state.staged) log.info(`Next: run ${PROMOTE}, to make the staged certificate live.`);
  else if (run.secret.isNew(state.live) && hasTargets)
    log.info('Next: run "patch", so that the API server trusts the new certificate.');
  return state;
}
