import { parseCertificates } from '../pki/certificate.ts';
import { trusts } from '../pki/trust.ts';
import { uncovered, whyUnusable } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { withBundle } from '../targets/edit.ts';
import type { FailurePolicy } from '../targets/entries.ts';
import { entriesOf } from '../targets/entries.ts';
import type { Target } from '../targets/selection.ts';
import type { Outcome } from './outcomes.ts';
import type { Run } from './run.ts';

export interface PublishOptions {
  failurePolicy: FailurePolicy | undefined;
  jsonPatch: boolean;
}

/** A Secret, and whether its own bundle trusts its live certificate: that is checked once for all targets. */
export interface BundleSource {
  state: SecretState;
  trustsItself: boolean;
}

/** Gives one target's entries the Secret's bundle. */
export async function publish(
  run: Run,
  { failurePolicy, jsonPatch }: PublishOptions,
  { state, trustsItself }: BundleSource,
  target: Target,
): Promise<Outcome[]> {
  const { object, entries } = target;
  const after = withBundle(target, state.bundle.pem, failurePolicy);
  if (after === object) return [{ type: entries.length > 0 ? 'up-to-date' : 'idle', target, state }];

  // A Secret whose own CA is wrong must not break a target that works.
  if (
    !trustsItself &&
    entries.some(({ bundle }) => trusts(parseCertificates(bundle), state.live.chain, run.clock.now()))
  )
    throw run.failure('rejected', { type: 'wrong-ca', state, target });
  const stored = await run.store.update(object, after, { jsonPatch });
  if (entriesOf(stored).some(({ bundle }) => bundle !== state.bundle.pem))
    throw run.failure('rejected', { type: 'bundle-altered', target });

  const policies = entries.flatMap((entry) => entry.failurePolicy ?? []);
  const outcomes: Outcome[] = [
    { type: 'patched', target, state, failurePolicy: policies.length > 0 ? failurePolicy : undefined },
  ];
  if (failurePolicy === 'Ignore' && policies.includes('Fail')) outcomes.push({ type: 'fails-open', target, state });
  return outcomes;
}

/** What will make calls fail although the bundles are right. */
export function remainingFaults(state: SecretState, targets: Target[], now: number): Outcome[] {
  const { live, bundle } = state;
  // A Secret with only a CA in it is a fair source for `patch`, and says nothing of hosts.
  if (live.chain.length === 0) return [];
  const reason = state.origin === 'foreign' && !live.key ? undefined : whyUnusable(live, bundle, now);
  const outcomes: Outcome[] = reason ? [{ type: 'unusable', state, reason }] : [];
  for (const target of targets) {
    for (const entry of target.entries) {
      if (entry.host && uncovered(live, [entry.host]).length > 0)
        outcomes.push({ type: 'host-not-covered', target, state, entry });
    }
  }
  return outcomes;
}
