// The part of the judgement that needs no probe: what will happen to calls once a server has loaded the live certificate.
// These are only warnings, because a server may use another Secret.

import type { TimeSource } from '../../common/time.ts';
import { displayName } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { suggestedCommand } from '../../options/options.ts';
import { mayBeForHost, uncoveredHosts, whyUnusable } from '../../secret/checks.ts';
import type { SecretState } from '../../secret/state.ts';
import { isValidCertificateHost } from '../../targets/selection.ts';
import type { InjectedTarget } from '../injection/index.ts';
import { type Notice, warning } from '../step/index.ts';

/** Warns if calls will fail although the bundles are correct: the certificate is unusable, or lacks a host. */
export function warnAboutLiveCertificate(
  { clock, cliOptions }: { clock: TimeSource; cliOptions: Options },
  state: SecretState,
  injected: InjectedTarget[],
): Notice[] {
  const { name, live, staged, bundle } = state;
  if (live.chain.length === 0) return [];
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
  return warnings.map(warning);
}
