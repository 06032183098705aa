// Describes a Secret that another tool manages, and that the run therefore leaves unchanged.

import { Failure } from '../../common/failure.ts';
import { quoteList } from '../../common/text.ts';
import { requestedKeys } from '../../options/options.ts';
import { type CertificatePolicy, whyNoCa, whyRenewalDue, whyUnusable } from '../../secret/checks.ts';
import { withMetadata } from '../../secret/edit.ts';
import { layoutKeys } from '../../secret/layout.ts';
import { ADD_CA_REMEDY, nonBlankKeys, notManagedMessage, outdatedKeys, type SecretState } from '../../secret/state.ts';
import { logDetails, type Notice, type StepContext, unchanged, warning } from '../step/index.ts';

/** Returns a warning about everything that the flags would change. Throws if the Secret has no CA. */
export function describeUnmanagedSecret(
  { options, clock }: Pick<StepContext, 'options' | 'clock'>,
  state: SecretState,
  policy: CertificatePolicy,
): Notice {
  const { name, live, bundle, secret } = state;
  const noCa = whyNoCa(bundle);
  if (noCa) {
    const filled = [...nonBlankKeys(state.values, state.layout), ...layoutKeys(state.occupiedKeys)];
    const loss = state.origin === 'foreign' && filled.length > 0 ? ` --adopt overwrites ${quoteList(filled)}.` : '';
    throw new Failure(
      'input',
      `${name} has no CA certificate, because ${noCa.text}.`,
      `${ADD_CA_REMEDY} ${notManagedMessage(state)}${loss}`,
    );
  }

  const unusable = whyUnusable(live, bundle, clock);
  const due = !unusable && whyRenewalDue(live, bundle, policy, clock.now());
  const missingKeys = outdatedKeys(state, requestedKeys(options));
  const problems = [
    unusable && `${name} is not usable, because ${unusable.text}.`,
    due && `${name} is due for renewal, because ${due.text}.`,
    missingKeys.length > 0 && `${name} is missing ${quoteList(missingKeys)}, which the flags request.`,
    withMetadata(secret, options) !== secret && `${name} is missing labels or annotations that the flags request.`,
  ].filter(Boolean);
  if (problems.length > 0) return warning(`${problems.join(' ')} ${notManagedMessage(state)}`);
  const message = `The certificate in ${name} is up to date. The tool that manages the Secret is responsible for renewing it.`;
  return unchanged(name, message, logDetails(state));
}
