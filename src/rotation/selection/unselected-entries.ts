// Finds the entries that rely on a Secret although the flags do not select them, and says how to select them.

import type { TimeSource } from '../../common/time.ts';
import { displayName } from '../../kube/objects.ts';
import { flagsThatSelect } from '../../options/missing-flags.ts';
import { selectsTargets, suggestedCommand, usesCertificateResources, withTargets } from '../../options/options.ts';
import { createBundleParser, sharesCertificate } from '../../pki/bundle.ts';
import { formatHostPort } from '../../pki/hosts.ts';
import { type Route, readServices, routeWithNotReady, type ServiceSnapshot } from '../../probe/routes.ts';
import { isSingleUse } from '../../secret/ca-retention.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { type Target, type TargetEntry, type TargetRef, targetEntriesOf, uniqueRefs } from '../../targets/selection.ts';
import {
  accepting,
  callingHostOf,
  type EntryFilter,
  searchUnselectedEntries,
  type UnselectedSearch,
} from '../../targets/unselected.ts';
import type { StepContext } from '../step/index.ts';

/** The entries outside the selection that a step would affect. */
export interface UnselectedEntries extends UnselectedSearch {
  /** Says how to make a run select the entries, or how to get rid of them. */
  remedy: string;
}

export async function findUnselectedEntries(
  context: StepContext,
  selected: Target[],
  isAffected: EntryFilter,
): Promise<UnselectedEntries> {
  const source = { store: context.cluster ?? context.store, log: context.log };
  // Most charts do not let their Job list targets, so a denial is not an error.
  const found = await searchUnselectedEntries(source, selected, isAffected, ['denied']);
  return { ...found, remedy: found.targetEntries.length > 0 ? selectEntriesRemedy(context, found.targetEntries) : '' };
}

/** Matches the entries that accept the live certificate, but not the staged one. If none is staged, any new one counts. */
export function brokenByPromotion({ live, staged }: SecretState, time: TimeSource): EntryFilter {
  const acceptsLive = accepting(live.chain, time);
  const acceptsStaged = accepting(staged?.chain ?? [], time);
  return (entry, cas) => acceptsLive(entry, cas) && !acceptsStaged(entry, cas);
}

/**
 * Finds the entries that would reject a server which has loaded the live certificate, although they use that server. A
 * recreated Secret may lack such an entry's host. The entry is then recognized by an earlier CA that it shares with the
 * selected targets, if that CA has signed only one certificate. Under the user's CA, it is recognized by its pods.
 */
export async function findEntriesBrokenByReload(
  context: StepContext,
  { live, signer }: SecretState,
  selected: Target[],
): Promise<UnselectedEntries> {
  const callsHost = callingHostOf(live.chain);
  const acceptsLive = accepting(live.chain, context.clock);
  const parse = createBundleParser();
  const entries = targetEntriesOf(selected).map(({ entry }) => entry);
  const singleUseCas = entries.flatMap(({ bundle }) => parse(bundle)).filter(isSingleUse);
  const callsSameServer = await callingServerOf(context, signer ? entries : []);
  return findUnselectedEntries(context, selected, (entry, cas) => {
    const usesServer = callsHost(entry, cas) || sharesCertificate(cas, singleUseCas) || callsSameServer(entry, cas);
    return cas.length > 0 && usesServer && !acceptsLive(entry, cas);
  });
}

/** Matches the entries whose calls reach the same port of the same pod as those of one of `entries`. */
async function callingServerOf({ cluster }: StepContext, entries: Entry[]): Promise<EntryFilter> {
  if (!cluster) return () => false;
  const snapshots = new Map<string | undefined, ServiceSnapshot>();
  for (const namespace of new Set(entries.flatMap(({ service }) => service?.namespace ?? [])))
    snapshots.set(namespace, await readServices({ store: cluster, usesManifests: false }, namespace));
  const routeOf = (entry: Entry): Route => routeWithNotReady(entry, snapshots.get(entry.service?.namespace));
  const addressesOf = (route: Route): string[] =>
    Array.isArray(route) ? route.map(({ address }) => formatHostPort(address)) : [];
  const routes = entries.map(routeOf);
  const addresses = new Set(routes.flatMap(addressesOf));
  // While a selected Service is missing, any pod in its namespace may be its server.
  const isShared = (address: string): boolean => addresses.has(address) || routes.includes('no-service');
  return (entry) => addressesOf(routeOf(entry)).some(isShared);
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

function howToSelect({ options, cliOptions, cluster }: StepContext, targetEntries: TargetEntry[]): string {
  const annotate = 'Add those targets to the manifests, with the annotation cert-manager.io/inject-ca-from.';
  if (usesCertificateResources(cliOptions)) return annotate;
  if (!selectsTargets(options)) {
    const patch = suggestedCommand(withTargets(options, targetRefsOf(targetEntries)), 'patch');
    return `${annotate} If you cannot, inject the new CA with "${patch}", and repeat this run.`;
  }
  const flags = flagsThatSelect(options, targetEntries);
  if (!flags) return "Run the command again without --service, and name all of the Secret's targets.";
  if (!cluster?.connection.inCluster) return `Run the command again with ${flags} added.`;
  return `Add ${flags} to the command, and let its ServiceAccount update those targets. To do both, pass the flags to "manifests" and apply its output, or add the targets to the library chart's settings.`;
}
