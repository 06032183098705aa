import { Failure } from '../common/failure.ts';
import { textAt } from '../common/json.ts';
import { counted } from '../common/text.ts';
import { TARGETS } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { nameOf } from '../kube/objects.ts';
import { commandLine } from '../options/options.ts';
import { bundleParser, distinct } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { trusts } from '../pki/trust.ts';
import { uncovered, whyUnusable } from '../secret/checks.ts';
import { readLiveRecord } from '../secret/live-record.ts';
import type { SecretState } from '../secret/state.ts';
import { type Entry, entriesOf, makesCalls } from '../targets/entries.ts';
import { claimed } from '../targets/injection.ts';
import type { EntryUpdate } from '../targets/merge.ts';
import { MOST_OTHER_CAS, merge, replace, type Source, withBundles } from '../targets/merge.ts';
import { inEffect, isCertifiable, revisionOf, type Target } from '../targets/selection.ts';
import type { Run } from './run.ts';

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

/** A target as this run left it. */
export interface Published extends Target {
  updates: EntryUpdate[];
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
export async function publish(run: Run, publication: Publication, target: Target): Promise<Published> {
  const { options, log } = run;
  const { state, trustsItself, casOf } = publication;
  const { ref, object, wanted, entries, claim } = target;
  const name = nameOf(ref);
  if (claim) log.warn(`${claimed(ref, claim)} Remove the annotation, or leave this target to ${claim.injector}.`);

  const updates = entries.map((entry) => updateOf(run, publication, entry, inEffect(target, entry)));
  const after = withBundles(wanted, updates, options.patchFailurePolicy);
  if (after === object) {
    const idle = makesCalls(object) ? 'calls none of the Services in --service' : TARGETS[ref.kind].idle;
    if (entries.length > 0) log.unchanged(name, `${name} already has the CA bundle of ${state.name}.`);
    else log.warn(`${name} ${idle}, so it is left alone.`);
    return { ...target, updates };
  }

  if (!trustsItself && entries.some((entry) => trusts(casOf(entry), state.live.chain, run.clock.now()))) {
    const problem = `${name} trusts the certificate in ${state.name}, but the CA in "${state.bundle.keyName}" does not. That is the wrong CA, so nothing is patched.`;
    throw new Failure('rejected', problem, 'Put the right CA into the Secret, or name its key with --ca-name.');
  }
  const stored = await run.store.update(object, after, { jsonPatch: options.patchMode === 'patch' });
  if (trustOf(stored) !== trustOf(after)) {
    const problem = `${name} was stored with another caBundle, or another record of it, than the one sent.`;
    throw new Failure('rejected', problem, 'Find the admission policy that changes it.');
  }
  logPatched(run, state, name, updates);
  return { ...target, revision: revisionOf(stored), updates };
}

function logPatched({ options, log }: Run, state: SecretState, name: string, updates: EntryUpdate[]): void {
  const policies = updates.flatMap(({ entry }) => entry.failurePolicy ?? []);
  const removed = distinct(updates.flatMap((update) => update.removed)).length;
  const evicted = distinct(updates.flatMap((update) => update.evicted)).length;
  const removal = removed > 0 ? `, which removes ${counted(removed, 'CA')}` : '';
  log.changed(name, 'patch', `${name} with the CA bundle of ${state.name}${removal}.`, {
    entries: updates.map(({ entry }) => entry.name),
    failurePolicy: policies.length > 0 ? options.patchFailurePolicy : undefined,
  });
  if (evicted > 0) {
    log.warn(
      `${name} trusted more than ${MOST_OTHER_CAS} CAs that ${state.name} does not hold, so the oldest left: ${counted(evicted, 'CA')}. Restart any server that still needs one.`,
    );
  }
  if (options.patchFailurePolicy === 'Ignore' && policies.includes('Fail')) {
    log.warn(
      `${name} goes from failurePolicy Fail to Ignore, so requests pass unchecked while the webhook is down. kube-webhook-certgen skipped this value; leave out --patch-failure-policy=Ignore to keep Fail.`,
    );
  }
}

function updateOf(
  run: Run,
  { state, source, exclusive, casOf }: Publication,
  entry: Entry,
  current: Entry | undefined,
): EntryUpdate {
  const held = { pem: current?.bundle ?? '', cas: current ? casOf(current) : [], owners: current?.owners };
  const replaces = !run.seesCluster || (exclusive && mayServe(state, entry));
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
export function warnOfFailingCalls({ log, clock }: Run, state: SecretState, published: Published[]): void {
  const { name, live, bundle } = state;
  if (live.chain.length === 0) return;
  const reason = state.origin === 'foreign' && !live.key ? undefined : whyUnusable(live, bundle, clock);
  if (reason) log.warn(`${name} is not usable, because ${reason.text}, so calls will fail. "status" names the remedy.`);
  for (const { ref, updates } of published) {
    for (const { entry, kept } of updates.filter((update) => !mayServe(state, update.entry))) {
      const { host = '' } = entry;
      const unless = kept.length > 0 ? ' unless another Secret serves it' : '';
      const fault = isCertifiable(host)
        ? `${host}, which the certificate in ${name} does not cover, so its calls will fail${unless}. Renew it with that name in --host.`
        : `"${host}", which is no host name, so its calls will fail. Correct the target.`;
      log.warn(`${nameOf(ref)} (${entry.name}) calls ${fault}`);
    }
  }
}
