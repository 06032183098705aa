// Warns about the CAs that the entries trust in addition to the Secret's.

import { pluralize } from '../../common/text.ts';
import { suggestedCommand } from '../../options/options.ts';
import { uniqueCertificates } from '../../pki/bundle.ts';
import { mayBeForHost } from '../../secret/checks.ts';
import type { SecretState } from '../../secret/state.ts';
import type { InjectedTarget } from '../injection/index.ts';
import { type StepContext, type StepResult, warning } from '../step/index.ts';

/** Returns one warning for all the CAs that the entries still trust in addition to the Secret's. */
export function warnAboutKeptCas(
  { cliOptions }: StepContext,
  state: SecretState,
  injected: InjectedTarget[],
): StepResult {
  const sharing = injected.flatMap(({ updates }) => updates).filter(({ kept }) => kept.length > 0);
  if (sharing.length === 0) return {};
  const count = uniqueCertificates(sharing.flatMap(({ kept }) => kept)).length;
  const them = count === 1 ? 'it' : 'them';
  const advice = sharing.some(({ entry }) => mayBeForHost(state.live, entry.host))
    ? `Check that this is the correct Secret. Wait until every server has loaded the certificate from this Secret. Then drop the other ${count === 1 ? 'CA' : 'CAs'} with: ${suggestedCommand(cliOptions, 'patch', '--drop-previous')}`
    : 'The certificate in the Secret is for other hosts. Check --secret-name and --namespace.';
  const message = `Kept ${pluralize(count, 'other CA')} in ${pluralize(sharing.length, 'caBundle')}. ${state.name} does not contain ${them}, but a running server may still need ${them}. ${advice}`;
  return { notices: [warning(message)] };
}
