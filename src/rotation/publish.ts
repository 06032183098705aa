import { textAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { bundleParser, distinct } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { trusts } from '../pki/trust.ts';
import { uncovered, whyUnusable } from '../secret/checks.ts';
import { readLiveRecord } from '../secret/live-record.ts';
import type { SecretState } from '../secret/state.ts';
import { type EntryUpdate, withBundles } from '../targets/edit.ts';
import { type Entry, entriesOf, type FailurePolicy } from '../targets/entries.ts';
import { merge, replace, type Source } from '../targets/merge.ts';
import { inEffect, revisionOf, type Target } from '../targets/selection.ts';
import type { Outcome } from './outcomes.ts';
import type { Run } from './run.ts';

export interface PublishOptions {
  failurePolicy: FailurePolicy | undefined;
  jsonPatch: boolean;
}

/** A Secret to publish, with all that is worked out once for all targets. */
export interface Publication {
  state: SecretState;
  source: Source;
  /** Whether its own bundle trusts its live certificate. */
  trustsItself: boolean;
  /** The user has vouched that servers need no other CA than the Secret's. */
  exclusive: boolean;
  casOf(entry: Entry): Certificate[];
}

export interface Published {
  target: Target;
  /** Of the target as this run left it. */
  revision: string;
  updates: EntryUpdate[];
  outcomes: Outcome[];
}

export function publicationOf(state: SecretState, exclusive: boolean, now: number): Publication {
  const parse = bundleParser([[state.bundle.pem, state.bundle.cas]]);
  return {
    state,
    source: {
      ...state.bundle,
      uid: textAt(state.secret, 'metadata', 'uid'),
      dropped: readLiveRecord(state.secret, state.live.chain[0])?.dropped ?? [],
    },
    trustsItself: trusts(state.bundle.cas, state.live.chain, now),
    exclusive,
    casOf: ({ bundle }) => parse(bundle),
  };
}

/** Makes one target's entries trust the Secret's CAs. */
export async function publish(
  run: Run,
  { failurePolicy, jsonPatch }: PublishOptions,
  publication: Publication,
  target: Target,
): Promise<Published> {
  const { state, trustsItself, casOf } = publication;
  const { object, wanted, entries } = target;
  const updates = entries.map((entry) => updateOf(run, publication, entry, inEffect(target, entry)));
  const after = withBundles(wanted, updates, failurePolicy);
  if (after === object) {
    const idle = entriesOf(object).length > 0 ? 'calls-others' : 'idle';
    const type = entries.length > 0 ? 'up-to-date' : idle;
    return { target, revision: revisionOf(object), updates, outcomes: [{ type, target, state }] };
  }

  if (!trustsItself && entries.some((entry) => trusts(casOf(entry), state.live.chain, run.clock.now())))
    throw run.failure('rejected', { type: 'wrong-ca', state, target });
  const stored = await run.store.update(object, after, { jsonPatch });
  if (trustOf(stored) !== trustOf(after)) throw run.failure('rejected', { type: 'bundle-altered', target });

  const policies = entries.flatMap((entry) => entry.failurePolicy ?? []);
  const removed = distinct(updates.flatMap((update) => update.removed)).length;
  const evicted = distinct(updates.flatMap((update) => update.evicted)).length;
  const outcomes: Outcome[] = [
    { type: 'patched', target, state, removed, failurePolicy: policies.length > 0 ? failurePolicy : undefined },
  ];
  if (evicted > 0) outcomes.push({ type: 'evicted', target, state, count: evicted });
  if (failurePolicy === 'Ignore' && policies.includes('Fail')) outcomes.push({ type: 'fails-open', target, state });
  return { target, revision: revisionOf(stored), updates, outcomes };
}

function updateOf(
  run: Run,
  { state, source, exclusive, casOf }: Publication,
  entry: Entry,
  current: Entry | undefined,
): EntryUpdate {
  const held = { pem: current?.bundle ?? '', cas: current ? casOf(current) : [], owners: current?.owners };
  // A CA in a file is no running server, and may be a vendor's sample.
  const replaces = (run.offline && !run.live) || (exclusive && mayServe(state, entry));
  return { entry, ...(replaces ? replace : merge)(held, source, run.clock.now()) };
}

/** False if the Secret's certificate is for other hosts. A Secret with only a CA says nothing of hosts. */
function mayServe({ live }: SecretState, { host }: Entry): boolean {
  return live.chain.length === 0 || host === undefined || uncovered(live, [host]).length === 0;
}

/** The bundles and their record, of which an admission policy could change either. */
function trustOf(target: KubeObject): string {
  return JSON.stringify(entriesOf(target).map(({ bundle, owners }) => [bundle, owners]));
}

/** One outcome for all the CAs that the entries trust beside the Secret's. */
export function otherCas(state: SecretState, published: Published[]): Outcome[] {
  const sharing = published.flatMap(({ updates }) => updates).filter(({ kept }) => kept.length > 0);
  if (sharing.length === 0) return [];
  const count = distinct(sharing.flatMap(({ kept }) => kept)).length;
  const droppable = sharing.some(({ entry }) => mayServe(state, entry));
  return [{ type: 'others-kept', state, count, entries: sharing.length, droppable }];
}

/** What will make calls fail although the bundles are right. */
export function remainingFaults(run: Run, state: SecretState, published: Published[]): Outcome[] {
  const { live, bundle } = state;
  if (live.chain.length === 0) return [];
  const reason = state.origin === 'foreign' && !live.key ? undefined : whyUnusable(live, bundle, run.clock);
  const outcomes: Outcome[] = reason ? [{ type: 'unusable', state, reason }] : [];
  for (const { target, updates } of published) {
    for (const { entry, kept } of updates) {
      if (!mayServe(state, entry))
        outcomes.push({ type: 'host-not-covered', target, state, entry, shared: kept.length > 0 });
    }
  }
  return outcomes;
}
