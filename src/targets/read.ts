// Reads the targets that the flags select: by name, by CRD group, or by the Service that they call.

import { mapConcurrently } from '../common/collections.ts';
import { catchFailure, Failure, type FailureCode } from '../common/failure.ts';
import { stringAt } from '../common/json.ts';
import type { Log } from '../common/log.ts';
import { TARGET_KINDS, type TargetKind } from '../kube/kinds.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import { type ListOptions, listAll, type Store } from '../kube/store.ts';
import { callsService, hasTlsEntries, type ServiceRef } from './entries.ts';
import {
  calledHosts,
  hasNoTargetFlags,
  isInCrdGroups,
  type Target,
  type TargetRef,
  type TargetSelection,
  targetOf,
} from './selection.ts';

export interface TargetsRead {
  targets: Target[];
  /** An item without a failure is a target that does not exist. An empty name means that listing the kind failed. */
  unreadTargets: { ref: TargetRef; failure?: Failure }[];
  /** No entry calls these selected Services. */
  uncalledServices: ServiceRef[];
  /** No CRD belongs to these selected API groups. */
  emptyGroups: string[];
}

/**
 * Reads every selected target that can be read. A failure with one of the `toleratedCodes` is returned instead of
 * thrown. `trim` is applied to each target, so that a caller that writes nothing can save memory.
 */
export async function readTargets(
  { store, log }: { store: Store; log: Pick<Log, 'progress'> },
  selection: TargetSelection,
  toleratedCodes: FailureCode[],
  trim = (target: Target): Target => target,
): Promise<TargetsRead> {
  const { named, crdGroups, services, all } = selection;
  const found = new Map<string, Target>();
  const unreadTargets: TargetsRead['unreadTargets'] = [];
  const results = await mapConcurrently(log, 'Reading targets', named, async (ref) => {
    const object = await catchFailure(store.get(ref), ...toleratedCodes);
    if (!object || object instanceof Failure) return { ref, failure: object };
    return trim(targetOf(ref, object, services));
  });
  for (const result of results) {
    if ('entries' in result) found.set(displayName(result.ref), result);
    else unreadTargets.push(result);
  }

  const unseenGroups = new Set(crdGroups);
  const search = async (kind: TargetKind, filters: ListOptions): Promise<void> => {
    for await (const object of store.list(kind, { ...filters, optional: all })) {
      const ref = { kind, name: object.metadata.name };
      unseenGroups.delete(groupOf(object));
      const target = targetOf(ref, object, services);
      const excludedByService = services.length > 0 && target.entries.length === 0;
      if (!excludedByService && !found.has(displayName(ref))) found.set(displayName(ref), trim(target));
    }
  };
  const searchesAll = all || (hasNoTargetFlags(selection) && services.length > 0);
  let kinds: readonly TargetKind[] = [];
  if (searchesAll) kinds = TARGET_KINDS;
  else if (crdGroups.length > 0) kinds = ['CustomResourceDefinition'];
  for (const kind of kinds) {
    const ofGroups: ListOptions = {
      filter: (crd) => crdGroups.includes(groupOf(crd)),
      nameFilter: (name) => isInCrdGroups({ kind, name }, crdGroups),
    };
    const listing = search(kind, searchesAll ? { filter: hasTlsEntries } : ofGroups);
    const failure = await catchFailure(listing, ...toleratedCodes);
    if (failure) unreadTargets.push({ ref: { kind, name: '' }, failure });
  }

  const listFailed = unreadTargets.some(({ ref }) => !ref.name);
  const emptyGroups = listFailed ? [] : [...unseenGroups];

  const targets = [...found.values()];
  const isCalled = (service: ServiceRef): boolean =>
    targets.some(({ entries }) => entries.some((entry) => callsService(entry, service)));
  const uncalledServices = unreadTargets.length > 0 ? [] : services.filter((service) => !isCalled(service));
  return { targets, unreadTargets, uncalledServices, emptyGroups };
}

function groupOf(crd: KubeObject): string {
  return stringAt(crd, 'spec', 'group') ?? '';
}

export const CHECK_GROUPS_REMEDY = 'Check --crd-api-groups.';

export function emptyGroupMessage(group: string): string {
  return `No CustomResourceDefinition belongs to the group ${group}.`;
}

export function emptyGroupWarning(group: string): string {
  return `${emptyGroupMessage(group)} ${CHECK_GROUPS_REMEDY}`;
}

export const CHECK_SERVICE_REMEDY = 'Check --service, --namespace and any target flags.';

export function uncalledServicesMessage(services: readonly ServiceRef[]): string {
  return `No selected target calls the Service ${services.map(({ namespace, name }) => `${namespace}/${name}`).join(' or ')}.`;
}

export function missingTargetRemedy({ kind }: ObjectRef, usesManifests: boolean): string {
  const webhookType = /^(Validating|Mutating)/.exec(kind)?.[0].toLowerCase();
  const hint = webhookType
    ? ` If you use --webhook-name and have no ${webhookType} webhook, add --patch-${webhookType}=false.`
    : '';
  return `Check the name, or ${usesManifests ? 'pass its manifest with -f' : 'apply it first'}.${hint}`;
}

/**
 * Selects the targets for manifests when no target flag is given. Returns the targets that call a Service in the
 * namespace, and fails unless they call exactly one host.
 */
export async function findTargetsCallingNamespace(
  store: Store,
  namespace: string,
  allowNoTargets: boolean,
): Promise<TargetRef[]> {
  const objects = await listAll(store, TARGET_KINDS, { filter: hasTlsEntries });
  const allTargets = objects.map((object) => targetOf(refOf(object) as TargetRef, object));
  const matching = allTargets.filter(({ entries }) => entries.some(({ service }) => service?.namespace === namespace));
  const hosts = calledHosts(matching);
  if (hosts.length === 1 || (allowNoTargets && allTargets.length === 0)) return matching.map(({ ref }) => ref);

  const remedy = 'Name the targets with --validating-name, --mutating-name, --apiservice-name or --crds';
  if (hosts.length > 1)
    throw new Failure('usage', `The manifests call more than one Service: ${hosts.join(', ')}.`, `${remedy}.`);
  const otherHosts = calledHosts(allTargets).join(', ');
  throw new Failure(
    'usage',
    `Nothing in the manifests calls a Service in the namespace ${namespace}.${otherHosts && ` The manifests call only ${otherHosts}.`}`,
    `${remedy}, or check --namespace.`,
  );
}
