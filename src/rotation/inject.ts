// Writes the Secret's CA bundle into the entries of the targets.

import { groupBy, mapConcurrently } from '../common/collections.ts';
import { catchFailure, Failure } from '../common/failure.ts';
import { stringAt } from '../common/json.ts';
import { pluralize } from '../common/text.ts';
import type { TimeSource } from '../common/time.ts';
import { TARGETS } from '../kube/kinds.ts';
import { displayName, type KubeObject } from '../kube/objects.ts';
import {
  createBundleParser,
  excludeCertificates,
  formatCertificates,
  shortFingerprint,
  uniqueCertificates,
} from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { bundleTrusts } from '../pki/trust.ts';
import { liveCas, stagedCas } from '../secret/ca-retention.ts';
import { mayBeForHost } from '../secret/checks.ts';
import type { Validity } from '../secret/deadlines.ts';
import { droppedCaIds, previousValidity } from '../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import { type Entry, entriesOf, hasTlsEntries } from '../targets/entries.ts';
import {
  type CurrentBundle,
  type EntryUpdate,
  MAX_OTHER_CAS,
  mergeBundle,
  otherCasToKeep,
  replaceBundle,
  type SourceBundle,
  withCaBundles,
} from '../targets/merge.ts';
import { otherInjectorMessage } from '../targets/other-injectors.ts';
import { deployedEntryFor, type Target, type TargetRef, withStoredObject } from '../targets/selection.ts';
import { mergeCaOwners, withRevokedCaIds } from '../targets/shared-annotation.ts';
import type { Drop } from './drop-plan.ts';
import type { Memory, RememberedBundle } from './memory.ts';
import { PER_OBJECT_FAILURE_CODES } from './problems.ts';
import type { Run } from './run.ts';
import type { SelectedTargets } from './selected-targets.ts';

/** Everything about the Secret that is computed once for all targets. */
export interface Injection {
  state: SecretState;
  /** The Secret's bundle, without any revoked CA. */
  source: SourceBundle;
  /** The drop that this injection completes. */
  drop: Drop | undefined;
  /** True if the Secret's own bundle trusts its live certificate. */
  trustsItself: boolean;
  casOf(entry: Pick<Entry, 'bundle'>): Certificate[];
}

/** A target after the injection. */
export interface InjectedTarget extends Target {
  updates: EntryUpdate[];
}

export function prepareInjection(
  state: SecretState,
  now: number,
  { revoked = [], drop }: { revoked?: Certificate[]; drop?: Drop | undefined } = {},
): Injection {
  const cas = excludeCertificates(state.bundle.cas, revoked);
  const pem = cas.length === state.bundle.cas.length ? state.bundle.pem : formatCertificates(cas);
  const parse = createBundleParser([[pem, cas]]);
  return {
    state,
    drop,
    source: {
      pem,
      cas,
      uid: stringAt(state.secret, 'metadata', 'uid'),
      dropped: droppedCaIds(state.secret),
      ordered: mayModify(state),
    },
    trustsItself: bundleTrusts(state.bundle.cas, state.live.chain, now),
    casOf: ({ bundle }) => parse(bundle),
  };
}

/** A target that fails does not stop the others. Its failure is added to the run, and it moves to `failed`. */
export async function injectCaBundles(
  run: Run,
  injection: Injection,
  selected: SelectedTargets,
): Promise<SelectedTargets<InjectedTarget>> {
  const failed = [...selected.failed];
  const results = await mapConcurrently(run.log, 'Patching targets', selected.targets, async (target) => {
    const result = await catchFailure(injectCaBundle(run, injection, target), ...PER_OBJECT_FAILURE_CODES);
    if (!(result instanceof Failure)) return [result];
    run.problems.fail(result, 'pass-failed', displayName(target.ref));
    failed.push({ ref: target.ref, failure: result });
    return [];
  });
  const targets = results.flat();
  run.memory.keptCaCount = 0;
  for (const { ref, updates } of targets) {
    for (const { entry, pem, owners, kept } of updates) {
      run.memory.rememberBundle(ref, entry, { bundle: pem, owners });
      run.memory.keptCaCount = Math.max(run.memory.keptCaCount, kept.length);
    }
  }
  return { targets, failed };
}

async function injectCaBundle(run: Run, injection: Injection, target: Target): Promise<InjectedTarget> {
  const { options, log } = run;
  const { ref, object, desired, entries, otherInjector } = target;
  const name = displayName(ref);
  if (otherInjector)
    log.warn(
      `${otherInjectorMessage(ref, otherInjector)} Remove the annotation, or stop selecting this target so that only ${otherInjector.injector} manages it.`,
    );

  const entriesByHost = [...groupBy(entries, ({ host }) => host).values()];
  const updates = entriesByHost.flatMap((sameHost) => planEntryUpdates(run, injection, target, sameHost));
  const revokedCaIds = revokedCaIdsAfter(run, injection, target, updates);
  const updated = withCaBundles(desired, updates, options.patchFailurePolicy, revokedCaIds);
  if (updated === object) {
    logUnchanged(run, injection.state, target);
    return { ...target, updates };
  }

  checkNotWrongCa(run.clock, injection, target);
  const stored = await run.store.update(object, updated, { jsonPatch: options.patchMode === 'patch' });
  checkStoredAsSent(stored, updated, name);
  logPatched(run, injection.state, name, updates);
  // Only the metadata is taken from the response, so that a large CRD is not held in memory twice.
  return { ...withStoredObject(target, { ...updated, metadata: stored.metadata }), updates };
}

/** Returns the target's record of revoked CAs. Only --drop-previous adds to it, because that is the response to a leak. */
function revokedCaIdsAfter(
  { options, readsCluster }: Pick<Run, 'options' | 'readsCluster'>,
  { drop, source }: Injection,
  target: Target,
  updates: EntryUpdate[],
): readonly string[] {
  const [firstEntry] = target.deployedEntries ?? target.allEntries;
  const recorded = firstEntry?.revokedCaIds ?? [];
  if (!drop || !options.dropPrevious || !readsCluster) return recorded;
  const removed = updates.flatMap((update) => update.removed).map(shortFingerprint);
  return withRevokedCaIds(recorded, [...source.dropped, ...removed]);
}

/** Refuses to break a target that works, when the Secret's CA did not sign the Secret's certificate. */
function checkNotWrongCa(clock: TimeSource, { state, trustsItself, casOf }: Injection, { ref, entries }: Target): void {
  if (trustsItself || !entries.some((entry) => bundleTrusts(casOf(entry), state.live.chain, clock.now()))) return;
  const problem = `${state.name} has the wrong CA in "${state.bundle.keyName}". The Secret's certificate cannot be verified with that CA. ${displayName(ref)} already trusts the certificate, so it was not patched.`;
  throw new Failure(
    'rejected',
    problem,
    'Put the correct CA into the Secret, or set --ca-name to the key that contains it.',
  );
}

/** A mutating admission policy can change the bundles, or the annotation that records whose CAs they hold. */
function checkStoredAsSent(stored: KubeObject, sent: KubeObject, name: string): void {
  const bundlesOf = (target: KubeObject): string =>
    JSON.stringify(entriesOf(target).map(({ bundle, owners }) => [bundle, owners]));
  if (bundlesOf(stored) === bundlesOf(sent)) return;
  const problem = `The API server did not store ${name} as it was sent. Its caBundle or its webhook-certgen/shared annotation was changed.`;
  throw new Failure(
    'rejected',
    problem,
    'Find the mutating webhook or admission policy that changes it, and exempt this object.',
  );
}

function logUnchanged({ deferredLog }: Run, state: SecretState, { ref, object, entries }: Target): void {
  const name = displayName(ref);
  const reason = hasTlsEntries(object) ? 'calls none of the Services in --service' : TARGETS[ref.kind].noEntriesReason;
  if (entries.length > 0) deferredLog.unchanged(name, `${name} already has the CA bundle of ${state.name}.`);
  else deferredLog.warn(`${name} ${reason}, so it was not patched.`);
}

function logPatched({ options, log }: Run, state: SecretState, name: string, updates: EntryUpdate[]): void {
  const policies = updates.flatMap(({ entry }) => entry.failurePolicy ?? []);
  const removed = uniqueCertificates(updates.flatMap((update) => update.removed)).length;
  const evicted = uniqueCertificates(updates.flatMap((update) => update.evicted)).length;
  const removal = removed > 0 ? ` This removes ${pluralize(removed, 'CA')} from its caBundle.` : '';
  log.changed(name, 'patch', `${name} with the CA bundle of ${state.name}.${removal}`, {
    entries: updates.map(({ entry }) => entry.name),
    failurePolicy: policies.length > 0 ? options.patchFailurePolicy : undefined,
  });
  if (evicted > 0) {
    log.warn(
      `${name} can keep at most ${MAX_OTHER_CAS} CAs that are not in ${state.name}, so the patch removes the oldest ${evicted === 1 ? 'CA' : `${evicted} CAs`}. Restart any server that still uses a certificate from a removed CA.`,
    );
  }
  if (options.patchFailurePolicy === 'Ignore' && policies.includes('Fail')) {
    log.warn(
      `The failurePolicy of ${name} changes from Fail to Ignore, so requests are admitted unchecked while the webhook is down. To keep Fail, remove --patch-failure-policy=Ignore. Unlike kube-webhook-certgen, webhook-certgen applies the value Ignore.`,
    );
  }
}

/** Returns true if this process has injected the entry before, and the entry has lost all of those CAs since. */
export function wasWiped(memory: Memory, { source, casOf }: Injection, target: TargetRef, entry: Entry): boolean {
  const remembered = memory.recallBundle(target, entry);
  if (!remembered) return false;
  const cas = casOf(entry);
  return excludeCertificates(cas, [...source.cas, ...casOf(remembered)]).length === cas.length;
}

/** Returns the bundle that the API server uses for the entry. A wiped entry gets back the CAs that it trusted before. */
function trustedBundleOf(
  { memory, usesManifests }: Run,
  injection: Injection,
  target: Target,
  entry: Entry,
): RememberedBundle {
  const remembered =
    !usesManifests && wasWiped(memory, injection, target.ref, entry) && memory.recallBundle(target.ref, entry);
  if (!remembered) return deployedEntryFor(target, entry) ?? { bundle: '', owners: undefined };
  const cas = injection.casOf(remembered).filter((ca) => !entry.revokedCaIds.includes(shortFingerprint(ca)));
  return { bundle: formatCertificates([...cas, ...injection.casOf(entry)]), owners: remembered.owners };
}

/** Decides which CAs each entry will trust. These entries call the same host, so each keeps the CAs that any of them keeps. */
function planEntryUpdates(run: Run, injection: Injection, target: Target, entries: [Entry, ...Entry[]]): EntryUpdate[] {
  const { state, source, drop, casOf } = injection;
  const now = run.clock.now();
  const bundleOf = (entry: Entry): RememberedBundle => trustedBundleOf(run, injection, target, entry);
  const owners = mergeCaOwners(entries.map((entry) => bundleOf(entry).owners));
  const currentBundle = (entry: Entry): CurrentBundle => {
    const current = bundleOf(entry);
    return { pem: current.bundle, cas: casOf(current), owners };
  };

  // A caBundle in a manifest may be a vendor's sample, so without --live it is simply replaced.
  const dropsOtherCas =
    !run.readsCluster || (drop && run.options.dropPrevious && mayBeForHost(state.live, entries[0].host));
  const otherCas = dropsOtherCas
    ? []
    : uniqueCertificates(entries.flatMap((entry) => otherCasToKeep(currentBundle(entry), source, now)));

  // A CA that would be removed stays after all if a probe shows that a server still needs it.
  const neededCas = entries.flatMap((entry) => drop?.casInUse.get(entry) ?? []);
  const keptCas = uniqueCertificates([...otherCas, ...neededCas]);
  const replacesBundle = dropsOtherCas && neededCas.length === 0;
  return entries.map((entry) => {
    const current = currentBundle(entry);
    const merged = replacesBundle ? replaceBundle(current, source, now) : mergeBundle(current, source, keptCas, now);
    return { entry, ...merged };
  });
}

/**
 * Returns the validity of each earlier certificate that a server may still present. A CA from webhook-certgen has the
 * same validity as its only certificate, so the CAs in the entries stand for those that the Secret has not recorded.
 */
export function previousValidities(state: SecretState, targets: Target[]): Validity[] {
  const parse = createBundleParser([[state.bundle.pem, state.bundle.cas]]);
  const bundles = new Set(targets.flatMap(({ entries }) => entries.map(({ bundle }) => bundle)));
  const trusted = uniqueCertificates([state.bundle.pem, ...bundles].flatMap((pem) => parse(pem)));
  const otherCas = excludeCertificates(trusted, [...liveCas(state), ...stagedCas(state)]);
  const recorded = previousValidity(state.secret);
  return recorded ? [recorded, ...otherCas] : otherCas;
}
