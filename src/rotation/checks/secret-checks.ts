// The conditions under which a round cannot go on with the Secret, or must not count as a success.

import { Failure } from '../../common/failure.ts';
import { notFoundMessage } from '../../kube/objects.ts';
import { secretRefOf } from '../../options/options.ts';
import { containsPrivateKey } from '../../pki/keys.ts';
import { whyNoCa } from '../../secret/checks.ts';
import { ADD_CA_REMEDY, type SecretState } from '../../secret/state.ts';
import { appearedDuringRun, type RunHistory } from '../issuing/index.ts';
import type { StepContext } from '../step/index.ts';

export function missingSecretFailure({ options, usesManifests }: StepContext): Failure {
  const remedy = 'Check --namespace and --secret-name. To create the Secret, run "create" first, or use "ensure".';
  return new Failure('missing', notFoundMessage(secretRefOf(options), usesManifests), remedy);
}

/** Throws if the Secret has no CA, or has a private key in its bundle. */
export function throwIfBundleUnusable({ name, origin, bundle }: SecretState): void {
  const reason = whyNoCa(bundle);
  if (reason) {
    const remedy = origin === 'foreign' ? ADD_CA_REMEDY : 'Run "create" to generate a new CA and certificate.';
    // A `create` that runs at the same time may be about to fill a placeholder, so that failure is retried.
    const code = origin === 'placeholder' ? 'missing' : 'input';
    throw new Failure(code, `${name} has no CA certificate, because ${reason.text}.`, remedy);
  }
  if (containsPrivateKey(bundle.pem)) {
    const problem = `${name} has a private key in its CA bundle, "${bundle.keyName}". Copying it to a caBundle would expose it to everyone who can read the target.`;
    throw new Failure('input', problem, `Remove the private key from "${bundle.keyName}".`);
  }
}

/** --renew with --drop-previous is the response to a leaked key, so this throws if the renewal was deferred. */
export function throwIfRenewalAfterLeakFailed(
  { options, usesManifests }: StepContext,
  state: SecretState,
  run: RunHistory,
): void {
  if (!options.renew || !options.dropPrevious || usesManifests || appearedDuringRun(run, state.live)) return;
  const problem = `The certificate in ${state.name} was not replaced, so its key is still trusted.`;
  throw new Failure('rejected', problem, 'Fix the problem in the warning above, then run the command again.');
}
