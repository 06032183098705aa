// Finds the admission webhooks that the API server calls before a pod can do its work, and exempts pods from them.

import { fieldAt, type JsonObject, listAt, objectAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { selectorMatches } from '../kube/pods.ts';
import { type Entry, entriesOf } from './entries.ts';

/** A kind of request that must be admitted before a pod can do its work. */
export interface RequiredRequest {
  group: string;
  kind: string;
  /** The resource as a webhook's rules name it, followed by any subresource. */
  resource: string;
  operations: string[];
  /** Returns the CEL terms that hold if the request is for a pod of one of these accounts, each given as NAMESPACE/NAME. */
  belongsTo(accounts: string[]): string[];
}

/** `podSpec` is the path of the pod's spec within the object. */
function workloadRequest(group: string, kind: string, podSpec = 'spec.template.spec'): RequiredRequest {
  const account = `object.${podSpec}.serviceAccountName`;
  return {
    group,
    kind,
    resource: `${kind.toLowerCase()}s`,
    operations: ['CREATE', 'UPDATE'],
    belongsTo: (accounts) => [`has(${account})`, `request.namespace + "/" + ${account} in ${JSON.stringify(accounts)}`],
  };
}

const POD = { ...workloadRequest('', 'Pod', 'spec'), operations: ['CREATE'] };
const JOB = workloadRequest('batch', 'Job');

/** The requests that lead from each kind of workload to a new pod. */
export const REQUESTS_BY_WORKLOAD: Record<string, RequiredRequest[]> = {
  Deployment: [workloadRequest('apps', 'Deployment'), workloadRequest('apps', 'ReplicaSet'), POD],
  StatefulSet: [workloadRequest('apps', 'StatefulSet'), POD],
  DaemonSet: [workloadRequest('apps', 'DaemonSet'), POD],
  Job: [JOB, POD],
  CronJob: [workloadRequest('batch', 'CronJob', 'spec.jobTemplate.spec.template.spec'), JOB, POD],
};

/** The scheduler's request has only the pod's name. The names of our own pods start with that of their ServiceAccount. */
export const BINDING: RequiredRequest = {
  group: '',
  kind: 'Binding',
  resource: 'pods/binding',
  operations: ['CREATE'],
  belongsTo: (accounts) => [
    'has(request.name)',
    `${JSON.stringify(accounts)}.exists(account, (request.namespace + "/" + request.name).startsWith(account + "-"))`,
  ],
};

export const SECRET_WRITE: RequiredRequest = {
  group: '',
  kind: 'Secret',
  resource: 'secrets',
  operations: ['CREATE', 'UPDATE'],
  belongsTo(accounts) {
    const users = accounts.map((account) => `system:serviceaccount:${account.replace('/', ':')}`);
    return [`request.userInfo.username in ${JSON.stringify(users)}`];
  },
};

/** Returns the requests that a restart of a workload such as "deployment/app" leads to. */
export function restartRequestsOf(workload = ''): RequiredRequest[] {
  const found = Object.entries(REQUESTS_BY_WORKLOAD).find(([kind]) => workload.startsWith(`${kind.toLowerCase()}/`));
  return found?.[1] ?? [POD];
}

/**
 * Returns the fail-closed webhooks that match the request for an object with these labels. It does not evaluate
 * matchConditions, which may exclude the object.
 */
export function blockingWebhooks(
  target: KubeObject,
  request: RequiredRequest,
  labels: JsonObject,
  namespaceLabels: JsonObject,
): Entry[] {
  return entriesOf(target).filter(({ failurePolicy, path }) => {
    const webhook = fieldAt(target, ...path.slice(0, -1));
    return (
      failurePolicy === 'Fail' &&
      matchesRules(webhook, request) &&
      selectorMatches(fieldAt(webhook, 'namespaceSelector'), namespaceLabels) &&
      selectorMatches(fieldAt(webhook, 'objectSelector'), labels)
    );
  });
}

/**
 * Returns a match condition that exempts the request if it is for one of these ServiceAccounts, each given as
 * NAMESPACE/NAME. Unlike a label, an account is not open to everyone who can create a pod somewhere. Updates are exempt too,
 * because a Job finishes only once its pod has been updated.
 */
export function exemptionFor(
  prefix: string,
  accounts: Iterable<string>,
  { group, kind, belongsTo }: RequiredRequest,
): { name: string; expression: string } {
  // An error in a condition rejects the request, so the first terms rule out every request that lacks a later term's field.
  const terms = [
    `request.kind.group == "${group}"`,
    `request.kind.kind == "${kind}"`,
    'request.operation in ["CREATE", "UPDATE"]',
    ...belongsTo([...accounts]),
  ];
  return { name: `${prefix}-${kind.toLowerCase()}s`, expression: `!(${terms.join(' && ')})` };
}

/** Returns the labels of a namespace, including the one that the API server adds. `namespace` may be unknown. */
export function namespaceLabelsOf(name: string, namespace: KubeObject | undefined): JsonObject {
  return { ...objectAt(namespace, 'metadata', 'labels'), 'kubernetes.io/metadata.name': name };
}

/** Returns true if the rules of one of the target's webhooks match a request that leads to a new pod. */
export function mayBlockNewPods(target: KubeObject): boolean {
  const requests = Object.values(REQUESTS_BY_WORKLOAD).flat();
  return listAt(target, 'webhooks').some((webhook) => requests.some((request) => matchesRules(webhook, request)));
}

function matchesRules(webhook: unknown, { group, resource, operations }: RequiredRequest): boolean {
  const [name, subresource] = resource.split('/');
  const patterns = [resource, `${name}/*`, '*/*', subresource ? `*/${subresource}` : '*'];
  return listAt(webhook, 'rules').some((rule) => {
    const includesAny = (field: string, values: string[]): boolean =>
      values.some((value) => listAt(rule, field).includes(value));
    return (
      includesAny('operations', ['*', ...operations]) &&
      includesAny('apiGroups', ['*', group]) &&
      includesAny('resources', patterns) &&
      fieldAt(rule, 'scope') !== 'Cluster'
    );
  });
}
