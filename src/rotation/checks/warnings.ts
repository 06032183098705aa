// The warnings that follow the injection.

import { pluralize } from '../../common/text.ts';
import { displayName } from '../../kube/objects.ts';
import { suggestedCommand } from '../../options/options.ts';
import { uniqueCertificates } from '../../pki/bundle.ts';
import { mayBeForHost, uncoveredHosts, whyUnusable } from '../../secret/checks.ts';
import type { SecretState } from '../../secret/state.ts';
import { isValidCertificateHost } from '../../targets/selection.ts';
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

/** Warns if calls will fail although the bundles are correct: the certificate is unusable, or lacks a host. */
export function warnAboutFailingCalls(
  { clock, cliOptions }: StepContext,
  state: SecretState,
  injected: InjectedTarget[],
): StepResult {
  const { name, live, staged, bundle } = state;
  if (live.chain.length === 0) return {};
  const reason = state.origin === 'foreign' && !live.key ? undefined : whyUnusable(live, bundle, clock);
  const warnings: string[] = [];
  if (reason)
    warnings.push(
      `${name} is not usable, because ${reason.text}. Calls will fail. Run "status" to see how to fix the Secret.`,
    );
  for (const { ref, updates } of injected) {
    for (const { entry, kept } of updates.filter((update) => !mayBeForHost(live, update.entry.host))) {
      const { host = '' } = entry;
      const unless = kept.length > 0 ? ' unless the server uses another Secret' : '';
      const remedy =
        staged && uncoveredHosts(staged, [host]).length === 0
          ? `The staged certificate covers that host. Promote it with: ${suggestedCommand(cliOptions, 'patch', '--promote')}`
          : 'Add that host to --host, and renew the certificate.';
      const problem = isValidCertificateHost(host)
        ? `${host}, which the certificate in ${name} does not cover. These calls will fail${unless}. ${remedy}`
        : `"${host}", which is not a valid host name. These calls will fail. Correct the Service reference or URL in the target.`;
      warnings.push(`${displayName(ref)} (${entry.name}) calls ${problem}`);
    }
  }
  return { notices: warnings.map(warning) };
}
