// Brings the targets and the workloads in line with the Secret. A step that fails, or has to wait, adds a failure to the
// run and lets the later steps go on. The caller then reads everything again and repeats all the steps.

import { Failure } from '../common/failure.ts';
import { containsPrivateKey } from '../pki/keys.ts';
import { whyNoCa } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { deliverLiveCertificate } from './deliver.ts';
import { dropPreviousCas, reportDropObstacle } from './drop.ts';
import { rolloutObstacle } from './drop-obstacles.ts';
import { type InjectedTarget, injectCaBundles, prepareInjection } from './inject.ts';
import { promoteIfSafe } from './promote.ts';
import { workloadsOf } from './restart.ts';
import { checkLiveNotRevoked, revokedCas } from './revocation.ts';
import type { Run } from './run.ts';
import type { SelectedTargets } from './selected-targets.ts';
import { warnAboutFailingCalls, warnAboutKeptCas } from './warnings.ts';

/**
 * `found` must have been read after the targets. If another run then injects a newer bundle, this run holds an outdated
 * resourceVersion of that target, so its write conflicts instead of putting the older bundle back.
 */
export async function reconcile(
  run: Run,
  selected: SelectedTargets,
  found: SecretState,
  { promote }: { promote: boolean },
): Promise<{ state: SecretState; targets: InjectedTarget[] }> {
  const { options, clock } = run;
  const revoked = revokedCas(found, selected.targets);
  checkBundleCanBeInjected(found);
  checkLiveNotRevoked(run, found, revoked);

  const dropResult = await dropPreviousCas(run, selected, found);
  const injection = prepareInjection(dropResult.state, clock.now(), { revoked, drop: dropResult.drop });
  const injected = await injectCaBundles(run, injection, selected);
  // A run that fails prints no manifests, so its later steps would have no effect.
  if (run.usesManifests) run.problems.throwIfAny();
  if (!dropResult.isWaiting) warnAboutKeptCas(run, injection.state, injected.targets);

  const state = await promoteIfSafe(run, injection, injected, promote);
  warnAboutFailingCalls(run, state, injected.targets);
  await deliverLiveCertificate(run, state, injected);
  // The drop comes before the promotion, so the CA that this promotion replaced is left for the next attempt.
  const wasPromoted = injection.state.staged && !state.staged;
  if (wasPromoted && options.dropPrevious && options.restart.length > 0)
    reportDropObstacle(run, state, rolloutObstacle(workloadsOf(options)));
  return { state, targets: injected.targets };
}

function checkBundleCanBeInjected({ name, origin, bundle }: SecretState): void {
  const reason = whyNoCa(bundle);
  if (reason) {
    const remedy =
      origin === 'foreign'
        ? 'If the CA is stored under another key, set --ca-name to that key.'
        : 'Run "create" to generate a new CA and certificate.';
    // A `create` that runs at the same time may be about to fill a placeholder, so that failure is retried.
    throw new Failure(
      origin === 'placeholder' ? 'missing' : 'input',
      `${name} has no CA certificate, because ${reason.text}.`,
      remedy,
    );
  }
  if (containsPrivateKey(bundle.pem)) {
    const problem = `${name} has a private key in its CA bundle, "${bundle.keyName}". Copying it to a caBundle would expose it to everyone who can read the target.`;
    throw new Failure('input', problem, `Remove the private key from "${bundle.keyName}".`);
  }
}
