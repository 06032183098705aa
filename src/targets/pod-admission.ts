// Finds the admission webhooks that the API server calls when a pod or its workload is created, and exempts pods from them.

import { fieldAt, type JsonObject, listAt, objectAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { selectorMatches } from '../kube/pods.ts';
import { type Entry, entriesOf } from './entries.ts';

/** A kind of object that is a pod, or that leads to one. */
export interface PodResource {
  group: string;
  kind: string;
  resource: string;
  /** The path of the pod's spec within the object. */
  podSpec: string;
}

const TEMPLATE = 'spec.template.spec';
export const POD: PodResource = { group: '', kind: 'Pod', resource: 'pods', podSpec: 'spec' };
const REPLICA_SET = { group: 'apps', kind: 'ReplicaSet', resource: 'replicasets', podSpec: TEMPLATE };
const DEPLOYMENT = { group: 'apps', kind: 'Deployment', resource: 'deployments', podSpec: TEMPLATE };
const JOB = { group: 'batch', kind: 'Job', resource: 'jobs', podSpec: TEMPLATE };
const CRON_JOB = { group: 'batch', kind: 'CronJob', resource: 'cronjobs', podSpec: `spec.jobTemplate.${TEMPLATE}` };

/** The objects that must be admitted before the pod of each kind of workload can run. */
export const RESOURCES_BY_WORKLOAD: Record<string, PodResource[]> = {
  Deployment: [DEPLOYMENT, REPLICA_SET, POD],
  Job: [JOB, POD],
  CronJob: [CRON_JOB, JOB, POD],
};

/**
 * Returns the fail-closed webhooks that match the creation of an object with these labels. It does not evaluate
 * matchConditions, which may exclude the object.
 */
export function blockingWebhooks(
  target: KubeObject,
  labels: JsonObject,
  namespaceLabels: JsonObject,
  resource = POD,
): Entry[] {
  return entriesOf(target).filter(({ failurePolicy, path }) => {
    const webhook = fieldAt(target, ...path.slice(0, -1));
    return (
      failurePolicy === 'Fail' &&
      matchesCreation(webhook, resource) &&
      selectorMatches(fieldAt(webhook, 'namespaceSelector'), namespaceLabels) &&
      selectorMatches(fieldAt(webhook, 'objectSelector'), labels)
    );
  });
}

/**
 * Returns a match condition that exempts the objects whose pods use one of these ServiceAccounts, each given as
 * NAMESPACE/NAME. Unlike a label, an account is not open to everyone who can create a pod somewhere. Updates are exempt too,
 * because a Job finishes only once its pod has been updated.
 */
export function exemptionFor(
  name: string,
  accounts: Iterable<string>,
  { group, kind, podSpec } = POD,
): { name: string; expression: string } {
  const account = `object.${podSpec}.serviceAccountName`;
  // An error in a condition rejects the request, so the first terms rule out every request that has no such field.
  const terms = [
    `request.kind.group == "${group}"`,
    `request.kind.kind == "${kind}"`,
    'request.operation in ["CREATE", "UPDATE"]',
    `has(${account})`,
    `request.namespace + "/" + ${account} in ${JSON.stringify([...accounts])}`,
  ];
  return { name, expression: `!(${terms.join(' && ')})` };
}

/** Returns the labels of a namespace, including the one that the API server adds. `namespace` may be unknown. */
export function namespaceLabelsOf(name: string, namespace: KubeObject | undefined): JsonObject {
  return { ...objectAt(namespace, 'metadata', 'labels'), 'kubernetes.io/metadata.name': name };
}

export function matchesPodCreation(target: KubeObject): boolean {
  return listAt(target, 'webhooks').some((webhook) => matchesCreation(webhook, POD));
}

function matchesCreation(webhook: unknown, { group, resource }: PodResource): boolean {
  return listAt(webhook, 'rules').some((rule) => {
    const includesAny = (field: string, ...values: string[]): boolean =>
      ['*', ...values].some((name) => listAt(rule, field).includes(name));
    return (
      includesAny('operations', 'CREATE') &&
      includesAny('apiGroups', group) &&
      includesAny('resources', resource, `${resource}/*`, '*/*') &&
      fieldAt(rule, 'scope') !== 'Cluster'
    );
  });
}
