// A key whose certificate comes from the user's CA stays trusted for as long as that CA's root does, whatever is dropped.

import { Failure } from '../../common/failure.ts';
import { formatTime } from '../../common/time.ts';
import { shortFingerprint } from '../../pki/bundle.ts';
import { liveCas, signerCas } from '../../secret/ca-retention.ts';
import { replacedUnderCas } from '../../secret/live-annotation.ts';
import type { SecretState } from '../../secret/state.ts';
import { failed, type StepContext, type StepResult, warning } from '../step/index.ts';

/** --drop-previous is the response to a leak, so it must not succeed while a replaced certificate still works. */
export function checkReplacedKeysUntrusted({ options, clock }: StepContext, state: SecretState): StepResult {
  if (!options.dropPrevious || !state.signer) return {};
  const expiries = replacedUnderCas(state.secret, clock.now());
  const staying = [...liveCas(state), ...signerCas(state)];
  const trustedUntil = Math.max(...staying.map((ca) => expiries[shortFingerprint(ca)] ?? 0));
  const remedy = `To stop trusting a leaked key, the root must change. A new intermediate CA is not enough. Give the CA's Secret a new root, remove the old root from its "ca.crt", and run "ensure" with --ca-secret and --drop-previous.`;
  if (trustedUntil > 0) {
    const message = `A previous key of ${state.name} stays trusted until ${formatTime(trustedUntil)}, because the root that its certificate chains to is still in the CA bundle.`;
    return { notices: [failed(new Failure('rejected', message, remedy), 'drop-overdue')] };
  }
  if (Object.keys(expiries).length > 0) return {};
  // `create` reads no targets, so it cannot tell whether it has replaced a deleted Secret.
  const message = `Every certificate from the CA of ${state.name} stays trusted, including any that a deleted Secret held.`;
  return { notices: [warning(`${message} ${remedy}`)] };
}
