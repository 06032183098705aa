// Decides when `ensure` drops previous CAs although no flag asks for it. Nobody has vouched for the servers then, so the drop
// needs a certificate from every one of them.

import { DAY, MINUTE } from '../../common/time.ts';
import { unexpired } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { previousCas } from '../../secret/ca-retention.ts';
import { whyUnusable } from '../../secret/checks.ts';
import { certificateTimes } from '../../secret/deadlines.ts';
import { liveSince } from '../../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import type { DropPlan, DropRequest } from './types.ts';

const MAX_DELAY = 30 * DAY;
const MAX_RETRY_PAUSE = 10 * MINUTE;

/** Returns the CAs to drop if the probes allow it, or the plan that applies instead. */
export function casToDropByDefault(request: DropRequest): Certificate[] | DropPlan {
  const { options, state, time } = request;
  const cas = mayModify(state) ? previousCas(state) : [];
  const renewAt = unexpired(cas, time.now()).length > 0 && certificateTimes(state, options.renewBefore)?.renewAt;
  if (!renewAt) return { step: 'skip' };

  const reason = whyProbesCannotDecide(request);
  const since = liveSince(state.secret, state.live.chain[0]);
  if (since === undefined) return { step: state.staged || reason ? 'skip' : 'start-timer' };
  const dueAt = since + Math.min(MAX_DELAY, (renewAt - since) / 2);
  if (time.now() < dueAt) return { step: 'not-due', dueAt };
  if (whyUnusable(state.live, state.bundle, time)) return { step: 'skip' };
  return reason
    ? { step: 'refuse', reason: `The previous CA of ${state.name} stays trusted, because ${reason}.` }
    : cas;
}

function whyProbesCannotDecide({ options, state, hasCluster }: DropRequest): string | undefined {
  if (!hasCluster) return 'a run without --live cannot probe the servers';
  if (options.probe === 'none') return 'a run with --probe=none does not probe the servers';
  if (state.live.chain[0]?.clientAuth)
    return 'no probe shows which certificate a client presents. To drop that CA anyway, set --drop-previous-after';
  return undefined;
}

/** Returns how long a caller that keeps running should wait after an attempt. A hidden server can stay hidden for years. */
export function defaultDropPause({ live: { chain } }: SecretState): number {
  return Math.min(MAX_RETRY_PAUSE, (chain[0]?.lifetime ?? 0) / 20);
}
