// Finds the entries that rely on a Secret although the flags do not select them, and says how to select them.

import { displayName } from '../../kube/objects.ts';
import { flagNamesIn, TARGET_FLAGS } from '../../options/flags.ts';
import {
  readOptions,
  selectionOf,
  selectsTargets,
  suggestedCommand,
  toArguments,
  usesCertificateResources,
  withTargets,
} from '../../options/options.ts';
import { createBundleParser } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { bundleTrusts } from '../../pki/trust.ts';
import { uncoveredHosts } from '../../secret/checks.ts';
import type { KeyPair, SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { readTargets } from '../../targets/read.ts';
import {
  hasNoTargetFlags,
  type Target,
  type TargetEntry,
  type TargetRef,
  targetEntriesOf,
  uniqueRefs,
  withoutObject,
} from '../../targets/selection.ts';
import type { StepContext } from '../step/index.ts';

/** The entries outside the selection that a step would affect. */
export interface UnselectedEntries {
  targetEntries: TargetEntry[];
  /** False if RBAC hid some kind of target, so that there may be more such entries. */
  isComplete: boolean;
  /** Says how to make a run select the entries, or how to get rid of them. */
  remedy: string;
}

/** Says whether a step affects an entry that calls `host` and trusts `cas`. */
export type EntryFilter = (host: string, cas: Certificate[]) => boolean;

/** Lists every target in the cluster, and returns the entries that pass the filter and are not among `selected`. */
export async function findUnselectedEntries(
  context: StepContext,
  selected: Target[],
  isAffected: EntryFilter,
): Promise<UnselectedEntries> {
  const keyOf = (ref: TargetRef, { name }: Entry): string => `${displayName(ref)} ${name}`;
  const selectedKeys = new Set(selected.flatMap(({ ref, entries }) => entries.map((entry) => keyOf(ref, entry))));
  const parse = createBundleParser();

  context.log.progress('Looking for other targets of the Secret');
  const store = context.cluster ?? context.store;
  const everything = { named: [], crdGroups: [], services: [], all: true };
  // Most charts do not let their Job list targets, so a denial is not an error.
  const listed = await readTargets({ store, log: context.log }, everything, ['denied'], withoutObject);
  // Even without that permission, the run knows the entries that --service excludes from the named targets.
  const read = selected.map((target) => ({ ...target, entries: target.deployedEntries ?? target.allEntries }));
  const targetEntries = targetEntriesOf([...listed.targets, ...read]).filter(
    ({ target, entry }) =>
      !selectedKeys.has(keyOf(target.ref, entry)) && isAffected(entry.host ?? '', parse(entry.bundle)),
  );
  const remedy = targetEntries.length > 0 ? selectEntriesRemedy(context, targetEntries) : '';
  return { targetEntries, isComplete: listed.unreadTargets.length === 0, remedy };
}

/** Matches the entries that accept the live certificate, but not the staged one. If none is staged, any new one counts. */
export function brokenByPromotion({ live, staged }: SecretState, now: number): EntryFilter {
  const accepts = (pair: KeyPair | undefined, host: string, cas: Certificate[]): boolean =>
    pair !== undefined && uncoveredHosts(pair, [host]).length === 0 && bundleTrusts(cas, pair.chain, now);
  return (host, cas) => accepts(live, host, cas) && !accepts(staged, host, cas);
}

/** Matches the entries that call a host of the live certificate, and trust only other CAs. */
export function brokenByReload({ live }: SecretState, now: number): EntryFilter {
  return (host, cas) =>
    cas.length > 0 && uncoveredHosts(live, [host]).length === 0 && !bundleTrusts(cas, live.chain, now);
}

export function targetRefsOf(targetEntries: TargetEntry[]): TargetRef[] {
  return uniqueRefs(targetEntries.map(({ target }) => target.ref));
}

export function targetNamesOf(targetEntries: TargetEntry[]): string {
  return targetRefsOf(targetEntries).map(displayName).join(', ');
}

function selectEntriesRemedy(context: StepContext, targetEntries: TargetEntry[]): string {
  const [{ kind, name } = { kind: '', name: '' }] = targetRefsOf(targetEntries);
  const loss = kind === 'CustomResourceDefinition' ? ' Deleting a CRD also deletes all of its custom resources.' : '';
  return `${howToSelect(context, targetEntries)} If a target is no longer used, delete it instead, for example with "kubectl delete ${kind.toLowerCase()} ${name}".${loss}`;
}

function howToSelect(
  { options, cliOptions, cluster }: Pick<StepContext, 'options' | 'cliOptions' | 'cluster'>,
  targetEntries: TargetEntry[],
): string {
  const refs = targetRefsOf(targetEntries);
  const annotate = 'Add those targets to the manifests, with the annotation cert-manager.io/inject-ca-from.';
  if (usesCertificateResources(cliOptions)) return annotate;
  if (!selectsTargets(options))
    return `${annotate} If you cannot, inject the new CA with "${suggestedCommand(withTargets(options, refs), 'patch')}", and repeat this run.`;

  const narrowed = options.service.length > 0;
  const services = targetEntries.flatMap(({ entry: { service } }) =>
    narrowed && service && service.namespace === options.namespace ? service.name : [],
  );
  if (narrowed && services.length < targetEntries.length)
    return "Run the command again without --service, and name all of the Secret's targets.";

  const named = hasNoTargetFlags(selectionOf(options)) ? [] : refs;
  const missingOptions = withTargets({ ...readOptions({}), service: [...new Set(services)] }, named);
  const flags = toArguments(missingOptions, flagNamesIn(TARGET_FLAGS)).join(' ');
  if (!cluster?.connection.inCluster) return `Run the command again with ${flags} added.`;
  return `Add ${flags} to the command, and let its ServiceAccount update those targets. To do both, pass the flags to "manifests" and apply its output, or add the targets to the library chart's settings.`;
}
