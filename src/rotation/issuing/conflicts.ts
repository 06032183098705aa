// Stops redoing the work on the Secret if another writer keeps undoing it. Every new certificate adds a CA, and a bundle
// holds only so many.

import { MINUTE, type TimeSource } from '../../common/time.ts';
import { createBundleParser, excludeCertificates, unexpired } from '../../pki/bundle.ts';
import { type IssuingPolicy, planSecret, type SecretPlan } from '../../secret/plan.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import { MAX_OTHER_CAS } from '../../targets/merge.ts';
import { type Target, targetEntriesOf } from '../../targets/selection.ts';
import { type Conflict, currentConflict } from '../step/index.ts';

/** A process redoes its work this often before it stops. A single loss may be an accident or a deliberate change. */
export const MAX_REDOS = 2;

/** After stopping, a process tries again after this time. The pause is eight times as long after each further attempt. */
export const DISPUTE_PAUSE = MINUTE;

export interface SecretConflicts {
  /** Another writer deletes or empties the Secret. */
  readonly emptied?: Conflict | undefined;
  /** Another writer replaces the certificate with one that has other settings. */
  readonly replaced?: Conflict | undefined;
}

/**
 * Returns the reason for a plan that rejects a certificate only because another writer has issued it with other
 * settings. Returns undefined if the certificate would be replaced anyway.
 */
export function whyDisputed(
  state: SecretState,
  policy: IssuingPolicy,
  plan: SecretPlan,
  time: TimeSource,
): string | undefined {
  if (plan.step !== 'stage' && plan.step !== 'discard') return undefined;
  const lifetime = (state.staged ?? state.live).chain[0]?.lifetime ?? 0;
  const { keyType, keyEncoding, clientAuth, validity, signer, renewBefore = lifetime, ...undisputed } = policy;
  const lenient = renewBefore < lifetime ? { ...undisputed, renewBefore } : undisputed;
  return planSecret(state, lenient, time).step === 'keep' ? plan.reason.text : undefined;
}

/**
 * Returns the earliest time at which the process replaces a disputed certificate again. The process must try again
 * eventually, because the other writer may have been only the old pod of its own Deployment.
 */
export function nextReplacementTime({ redoCount, lastRedone }: Conflict): number {
  return redoCount < MAX_REDOS ? 0 : lastRedone + DISPUTE_PAUSE * 8 ** (redoCount - MAX_REDOS);
}

/**
 * Returns true if a Secret that was deleted or emptied should get its last content back instead of a new private key.
 * That is the case if the loss keeps happening, or if the entries have no room for another CA.
 */
export function shouldRestore(
  lastContent: SecretState,
  { emptied }: SecretConflicts,
  targets: Target[],
  policy: IssuingPolicy,
  time: TimeSource,
): boolean {
  if (!mayModify(lastContent)) return false;
  const isRepeated = (currentConflict(emptied, time.now())?.redoCount ?? 0) >= MAX_REDOS;
  if (!isRepeated && !hasFullEntry(targets, lastContent, time.now())) return false;
  return planSecret(lastContent, policy, time).step === 'keep';
}

function hasFullEntry(targets: Target[], { bundle }: SecretState, now: number): boolean {
  const parse = createBundleParser();
  return targetEntriesOf(targets).some(({ entry }) => {
    const otherCas = excludeCertificates(unexpired(parse(entry.bundle), now), bundle.cas);
    return otherCas.length >= MAX_OTHER_CAS;
  });
}
