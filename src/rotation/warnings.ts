// What a user should know once the targets are written.

import { counted } from '../common/text.ts';
import { nameOf } from '../kube/objects.ts';
import { commandLine } from '../options/options.ts';
import { distinct } from '../pki/bundle.ts';
import { uncovered, whyUnusable } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { isCertifiable } from '../targets/selection.ts';
import { mayServe, type Published } from './publish.ts';
import type { Run } from './run.ts';

/** One warning for all the CAs that the entries trust beside the Secret's. */
export function warnOfOtherCas({ log, given }: Run, state: SecretState, published: Published[]): void {
  const sharing = published.flatMap(({ updates }) => updates).filter(({ kept }) => kept.length > 0);
  if (sharing.length === 0) return;
  const count = distinct(sharing.flatMap(({ kept }) => kept)).length;
  const them = count === 1 ? 'it' : 'them';
  const advice = sharing.some(({ entry }) => mayServe(state, entry))
    ? `If this is the right Secret and every server has loaded it, drop ${them} with: ${commandLine(given, 'patch', '--drop-previous')}`
    : 'This certificate is for other hosts, so check --secret-name and --namespace.';
  log.warn(
    `Kept ${counted(count, 'CA')} that ${state.name} does not hold, in ${counted(sharing.length, 'entry', 'entries')}: a running server may need ${them}. ${advice}`,
  );
}

/** What will make calls fail although the bundles are right. */
export function warnOfFailingCalls({ log, clock, given }: Run, state: SecretState, published: Published[]): void {
  const { name, live, staged, bundle } = state;
  if (live.chain.length === 0) return;
  const reason = state.origin === 'foreign' && !live.key ? undefined : whyUnusable(live, bundle, clock);
  if (reason) log.warn(`${name} is not usable, because ${reason.text}, so calls will fail. "status" names the remedy.`);
  for (const { ref, updates } of published) {
    for (const { entry, kept } of updates.filter((update) => !mayServe(state, update.entry))) {
      const { host = '' } = entry;
      const unless = kept.length > 0 ? ' unless another Secret serves it' : '';
      const remedy =
        staged && uncovered(staged, [host]).length === 0
          ? `The staged one does. Make that live with: ${commandLine(given, 'patch', '--promote')}`
          : 'Renew it with that name in --host.';
      const fault = isCertifiable(host)
        ? `${host}, which the certificate in ${name} does not cover, so its calls will fail${unless}. ${remedy}`
        : `"${host}", which is no host name, so its calls will fail. Correct the target.`;
      log.warn(`${nameOf(ref)} (${entry.name}) calls ${fault}`);
    }
  }
}
