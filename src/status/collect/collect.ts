// Step 1 of a check: reads the cluster or the manifests, and probes the servers. The later steps send no request.

import type { Workspace } from '../../backends/workspace.ts';
import { groupBy, mapConcurrently } from '../../common/collections.ts';
import { catchFailure, Failure, READ_FAILURE_CODES } from '../../common/failure.ts';
import type { JsonObject } from '../../common/json.ts';
import { displayName } from '../../kube/objects.ts';
import { requestedKeys, requestsProbes, secretRefOf, selectionOf } from '../../options/options.ts';
import { probeServer, probeServers } from '../../probe/probe.ts';
import type { Probe } from '../../probe/result.ts';
import { callsApiServer, type Route, routeOf, type ServiceSnapshot } from '../../probe/routes.ts';
import { parseSecret, type SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { mayBlockNewPods, namespaceLabelsOf } from '../../targets/pod-admission.ts';
import { emptyGroupWarning, readTargets, type TargetsRead } from '../../targets/read.ts';
import {
  hasEntries,
  isValidCertificateHost,
  type Target,
  type TargetEntry,
  targetEntriesOf,
  withoutObject,
} from '../../targets/selection.ts';
import { accepting, type EntryFilter, searchUnselectedEntries } from '../../targets/unselected.ts';
import { checkApiServerRoutes, type RoutesByProbe } from './api-server-routes.ts';
import { podsToProbeByDefault } from './default-probe.ts';
import { type NamespaceSnapshot, readNamespace } from './namespace.ts';

/** The snapshots of the namespaces that have a called Service, by name. */
export type NamespaceSnapshots = ReadonlyMap<string, NamespaceSnapshot>;

/** The Secret that --secret-name names. Both fields are undefined if it does not exist. */
export interface NamedSecret {
  state?: SecretState;
  readFailure?: Failure;
}

export interface ClusterSnapshot {
  targetsRead: TargetsRead;
  targetEntries: TargetEntry[];
  /** This is undefined without --secret-name. */
  namedSecret: NamedSecret | undefined;
  namespaces: NamespaceSnapshots;
  /** The probes of each entry's servers. Without --probe, only the probes that saw a certificate are here. */
  probes: ReadonlyMap<Entry, Probe[]>;
  /** Without --probe, the probes that saw no certificate. */
  failedDefaultProbes: Probe[];
  /** The result of the API server's own connection to each probed pod, if that was checked. */
  apiServerRoutes: RoutesByProbe;
  /** With --secret-name, the entries that the flags leave out although they use the Secret. */
  unselectedEntries: TargetEntry[];
  /** The labels of the namespaces whose pods a checked webhook may block. */
  namespaceLabels: ReadonlyMap<string, JsonObject>;
  /** The probes of the address in --probe, if there is a named Secret but no entry. */
  standaloneProbes: Probe[];
  /** The timeout or signal that may have interrupted the probes. */
  probeInterruption: Failure | undefined;
}

export async function collect(workspace: Workspace, previous?: NamespaceSnapshots): Promise<ClusterSnapshot> {
  const { options, clock } = workspace;
  const targetsRead = await readTargets(workspace, selectionOf(options), READ_FAILURE_CODES, keepPodWebhooks);
  for (const group of targetsRead.emptyGroups) workspace.log.warn(emptyGroupWarning(group));
  const targetEntries = targetEntriesOf(targetsRead.targets);
  // Secrets are read after the targets, so that a renewal in progress never makes a target look newer than its Secret.
  const namedSecret = options.secretName ? await readNamedSecret(workspace) : undefined;
  const namespaces = await readCalledNamespaces(workspace, targetEntries, previous);
  const unselectedEntries = await findUnselectedEntries(workspace, targetsRead, namedSecret?.state);
  const namespaceLabels = await readNamespaceLabels(workspace, targetEntries);
  const { probes, failedDefaultProbes } = await probeEntries(workspace, targetEntries, namespaces);
  const apiServerRoutes = await checkApiServerRoutes(workspace, [...new Set([...probes.values()].flat())]);
  const standaloneProbes = namedSecret && targetEntries.length === 0 ? await probeAddress(workspace, namedSecret) : [];
  const { reason } = clock.signal;
  const probeInterruption = requestsProbes(options) && reason instanceof Failure ? reason : undefined;
  return {
    targetsRead,
    targetEntries,
    unselectedEntries,
    namedSecret,
    namespaces,
    namespaceLabels,
    probes,
    failedDefaultProbes,
    apiServerRoutes,
    standaloneProbes,
    probeInterruption,
  };
}

/** A target's object is needed later only if the webhook may block the pods of its own server. */
function keepPodWebhooks(target: Target): Target {
  return mayBlockNewPods(target.object) ? target : withoutObject(target);
}

/**
 * Returns the entries that are not selected, although they call a checked Service or accept the Secret's certificate. --wait
 * skips this search, because it would list every CRD each second.
 */
async function findUnselectedEntries(
  workspace: Workspace,
  { targets, unreadTargets }: TargetsRead,
  state: SecretState | undefined,
): Promise<TargetEntry[]> {
  const { options, usesManifests, clock } = workspace;
  if (!options.secretName || options.wait || usesManifests || !hasEntries(targets)) return [];
  const checkedHosts = new Set(targetEntriesOf(targets).flatMap(({ entry }) => (entry.service ? entry.host : [])));
  const acceptsLive = accepting(state?.live.chain ?? [], clock);
  const usesSecret: EntryFilter = (entry, cas) => checkedHosts.has(entry.host) || acceptsLive(entry, cas);
  const { targetEntries } = await searchUnselectedEntries(workspace, targets, usesSecret, READ_FAILURE_CODES);
  // A target that a flag names is selected even if it could not be read.
  const unread = new Set(unreadTargets.map(({ ref }) => displayName(ref)));
  return targetEntries.filter(({ target }) => !unread.has(displayName(target.ref)));
}

async function readNamespaceLabels(
  { store }: Workspace,
  targetEntries: TargetEntry[],
): Promise<Map<string, JsonObject>> {
  const onPods = targetEntries.filter(({ target }) => mayBlockNewPods(target.object));
  const labels = new Map<string, JsonObject>();
  for (const name of new Set(onPods.flatMap(({ entry }) => entry.service?.namespace ?? []))) {
    const namespace = await catchFailure(
      store.get({ kind: 'Namespace', name }, { optional: true }),
      ...READ_FAILURE_CODES,
    );
    labels.set(name, namespaceLabelsOf(name, namespace instanceof Failure ? undefined : namespace));
  }
  return labels;
}

async function readNamedSecret({ store, options }: Workspace): Promise<NamedSecret> {
  const secret = await catchFailure(store.get(secretRefOf(options)), ...READ_FAILURE_CODES);
  if (secret instanceof Failure) return { readFailure: secret };
  return secret ? { state: parseSecret(secret, requestedKeys(options)) } : {};
}

async function readCalledNamespaces(
  workspace: Workspace,
  targetEntries: TargetEntry[],
  previous: NamespaceSnapshots | undefined,
): Promise<NamespaceSnapshots> {
  const calledServices = targetEntries
    .filter((targetEntry) => !callsApiServer(targetEntry))
    .flatMap(({ entry }) => entry.service ?? []);
  const byNamespace = groupBy(calledServices, ({ namespace }) => namespace);
  const snapshots = await mapConcurrently(
    workspace.log,
    'Reading namespaces',
    [...byNamespace],
    async ([name, services]) => [name, await readNamespace(workspace, name, services, previous?.get(name))] as const,
  );
  return new Map(snapshots);
}

async function probeEntries(
  workspace: Workspace,
  targetEntries: TargetEntry[],
  namespaces: NamespaceSnapshots,
): Promise<Pick<ClusterSnapshot, 'probes' | 'failedDefaultProbes'>> {
  const { options, usesManifests } = workspace;
  const isDefault = options.probe === undefined;
  if (options.probe === 'none' || (isDefault && usesManifests)) return { probes: new Map(), failedDefaultProbes: [] };

  const defaultRoute = (entry: Entry): Route =>
    podsToProbeByDefault(entry, namespaces.get(entry.service?.namespace ?? ''));
  const requestedRoute = (entry: Entry, snapshot: ServiceSnapshot | undefined): Route =>
    withServiceFallback(workspace, entry, routeOf(entry, snapshot));
  const probesOf = await probeServers(workspace, targetEntries, namespaces, isDefault ? defaultRoute : requestedRoute);
  const probes = new Map<Entry, Probe[]>();
  const failed = new Set<Probe>();
  for (const targetEntry of targetEntries) {
    // A probe with no endpoint means that no server was found. The findings about the Service explain that.
    const found = probesOf(targetEntry).filter(({ endpoint }) => endpoint);
    for (const probe of found) if (isDefault && probe.outcome !== 'certificate') failed.add(probe);
    probes.set(
      targetEntry.entry,
      found.filter((probe) => !failed.has(probe)),
    );
  }
  return { probes, failedDefaultProbes: [...failed] };
}

/** A pod that may not list the endpoints can still sample the servers, through the Service's DNS name. */
function withServiceFallback({ cluster }: Workspace, { host, port }: Entry, route: Route): Route {
  if (route !== 'unknown' || !host || !isValidCertificateHost(host) || !cluster?.connection.inCluster) return route;
  return [{ type: 'service', address: { host, port } }];
}

/** Probes the address in --probe, if one was given, with a server name from the Secret's live certificate. */
async function probeAddress(workspace: Workspace, { state }: NamedSecret): Promise<Probe[]> {
  const address = workspace.options.probe;
  if (typeof address !== 'object') return [];
  const hosts = [...(state?.live.chain[0]?.hosts ?? [])];
  const host = hosts.find((name) => name.endsWith('.svc')) ?? hosts[0];
  return probeServer(workspace, { endpoint: { type: 'host', address }, host, protocols: ['h2', 'http/1.1'] });
}
