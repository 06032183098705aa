// Decides which CAs each entry of a target will trust, with the rules in targets/merge.ts.

import { groupBy } from '../../common/collections.ts';
import { stringAt } from '../../common/json.ts';
import { displayName } from '../../kube/objects.ts';
import {
  createBundleParser,
  excludeCertificates,
  formatCertificates,
  sharesCertificate,
  shortFingerprint,
  unexpired,
  uniqueCertificates,
} from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { bundleTrusts } from '../../pki/trust.ts';
import { isSingleUse } from '../../secret/ca-retention.ts';
import { mayBeForHost } from '../../secret/checks.ts';
import { droppedCaIds } from '../../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import {
  type CurrentBundle,
  type EntryUpdate,
  mergeBundle,
  otherCasToKeep,
  replaceBundle,
  type SourceBundle,
} from '../../targets/merge.ts';
import { deployedEntryFor, type Target, type TargetRef } from '../../targets/selection.ts';
import { mergeCaOwners, withRevokedCaIds } from '../../targets/shared-annotation.ts';
import { type RevokedCaIds, revokedCasIn } from '../selection/index.ts';
import type { StepContext } from '../step/index.ts';
import { bundleKey, type InjectionMemory, type RememberedBundle } from './memory.ts';

export interface InjectionRequest {
  secret: SecretState;
  revoked: RevokedCaIds;
  /** This is set after a drop, which the injection completes. It has the CAs that each entry's servers still need. */
  drop?: { casInUse: ReadonlyMap<Entry, Certificate[]> } | undefined;
}

/** Everything that is computed once for all targets. */
export interface Injection extends InjectionRequest {
  /** The Secret's bundle, without any revoked CA. */
  source: SourceBundle;
  /** True if the Secret's own bundle trusts its live certificate. */
  trustsItself: boolean;
  /** True if the injection completes --drop-previous, and so removes the CAs that the Secret does not hold. */
  revokesOtherCas: boolean;
  /** False with -f and without --live. A caBundle in a manifest may be a vendor's sample, so it is simply replaced. */
  readsCluster: boolean;
  remembered: InjectionMemory;
  now: number;
  casOf(entry: Pick<Entry, 'bundle'>): Certificate[];
}

export function prepareInjection(
  { options, clock, readsCluster, usesManifests }: StepContext,
  request: InjectionRequest,
  remembered: InjectionMemory,
): Injection {
  const { secret: state, revoked, drop } = request;
  const { secret, bundle, live } = state;
  const now = clock.now();
  const cas = excludeCertificates(bundle.cas, revokedCasIn(state, revoked));
  const pem = cas.length === bundle.cas.length ? bundle.pem : formatCertificates(cas);
  const parse = createBundleParser([[pem, cas]]);
  const uid = stringAt(secret, 'metadata', 'uid');
  // One of the user's own CAs can return to the Secret after it has been removed.
  const presentIds = cas.map(shortFingerprint);
  const dropped = droppedCaIds(secret).filter((id) => !presentIds.includes(id));
  const userCas = state.signer ? cas.filter((ca) => !isSingleUse(ca)).map(shortFingerprint) : [];
  return {
    ...request,
    source: { pem, cas, uid, dropped, userCas, ordered: mayModify(state) },
    trustsItself: bundleTrusts(bundle.cas, live.chain, now),
    revokesOtherCas: drop !== undefined && options.dropPrevious === true,
    readsCluster,
    remembered: usesManifests ? { ...remembered, bundles: new Map() } : remembered,
    now,
    casOf: (entry) => parse(entry.bundle),
  };
}

export interface TargetPlan {
  updates: EntryUpdate[];
  /** The target's record of revoked CAs after the update. */
  revokedCaIds: readonly string[];
}

export function planTargetUpdate(injection: Injection, target: Target): TargetPlan {
  const entriesByHost = [...groupBy(target.entries, ({ host }) => host).values()];
  const updates = entriesByHost.flatMap((sameHost) => planEntryUpdates(injection, target, sameHost));
  const recorded = revokedCaIdsOf(injection, target);
  // Only --drop-previous adds to the record, because that flag is the response to a leak.
  if (!injection.revokesOtherCas || !injection.readsCluster) return { updates, revokedCaIds: recorded };
  const removed = updates.flatMap((update) => update.removed).map(shortFingerprint);
  return { updates, revokedCaIds: withRevokedCaIds(recorded, [...injection.source.dropped, ...removed]) };
}

function revokedCaIdsOf({ remembered }: Injection, { ref }: Target): readonly string[] {
  return remembered.revocations.get(displayName(ref)) ?? [];
}

/**
 * Returns the CAs that the entry's servers may need, and that neither the entry nor the Secret holds any more. That happens
 * if both are restored from backups. A CA that was dropped or revoked on purpose does not count.
 */
export function lostCas(injection: Injection, target: Target, entry: Entry): Certificate[] {
  const { remembered, source, now, casOf } = injection;
  const needed = unexpired(remembered.neededCas.get(bundleKey(target.ref, entry)) ?? [], now);
  const removedIds = [...source.dropped, ...revokedCaIdsOf(injection, target)];
  const lost = excludeCertificates(needed, [...casOf(entry), ...source.cas]);
  return lost.filter((ca) => !removedIds.includes(shortFingerprint(ca)));
}

/** Returns the bundle that this process has injected into the entry before, if the entry has lost all of those CAs since. */
export function bundleBeforeWipe(injection: Injection, target: TargetRef, entry: Entry): RememberedBundle | undefined {
  const { source, casOf } = injection;
  const remembered = injection.remembered.bundles.get(bundleKey(target, entry));
  if (!remembered) return undefined;
  const wasWiped = !sharesCertificate(casOf(entry), [...source.cas, ...casOf(remembered)]);
  return wasWiped ? remembered : undefined;
}

/** Returns the bundle that the API server uses for the entry. A wiped entry gets back the CAs that it trusted before. */
function trustedBundleOf(injection: Injection, target: Target, entry: Entry): RememberedBundle {
  const remembered = bundleBeforeWipe(injection, target.ref, entry);
  if (!remembered) return deployedEntryFor(target, entry) ?? { bundle: '', owners: undefined };
  const cas = injection
    .casOf(remembered)
    .filter((ca) => !revokedCaIdsOf(injection, target).includes(shortFingerprint(ca)));
  return { bundle: formatCertificates([...cas, ...injection.casOf(entry)]), owners: remembered.owners };
}

/** These entries call the same host, so each of them keeps the CAs that any of them keeps. */
function planEntryUpdates(injection: Injection, target: Target, entries: [Entry, ...Entry[]]): EntryUpdate[] {
  const { secret, source, drop, revokesOtherCas, readsCluster, now, casOf } = injection;
  const bundleOf = (entry: Entry): RememberedBundle => trustedBundleOf(injection, target, entry);
  const owners = mergeCaOwners(entries.map((entry) => bundleOf(entry).owners));
  const currentBundle = (entry: Entry): CurrentBundle => {
    const current = bundleOf(entry);
    return { pem: current.bundle, cas: casOf(current), owners };
  };

  const dropsOtherCas = !readsCluster || (revokesOtherCas && mayBeForHost(secret.live, entries[0].host));
  const otherCas = dropsOtherCas
    ? []
    : uniqueCertificates(entries.flatMap((entry) => otherCasToKeep(currentBundle(entry), source, now)));

  // A CA that a server still needs stays after all, or comes back.
  const neededCas = entries.flatMap((entry) => [
    ...(drop?.casInUse.get(entry) ?? []),
    ...lostCas(injection, target, entry),
  ]);
  const keptCas = uniqueCertificates([...otherCas, ...neededCas]);
  const replacesBundle = dropsOtherCas && neededCas.length === 0;
  return entries.map((entry) => {
    const current = currentBundle(entry);
    const merged = replacesBundle ? replaceBundle(current, source, now) : mergeBundle(current, source, keptCas, now);
    return { entry, ...merged };
  });
}
