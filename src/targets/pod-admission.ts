// Finds the admission webhooks that the API server calls when a pod is created.

import { fieldAt, type JsonObject, listAt, objectAt } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { selectorMatches } from '../kube/pods.ts';
import { type Entry, entriesOf } from './entries.ts';

/**
 * Returns the fail-closed webhooks that match the creation of a pod with these labels. It does not evaluate
 * matchConditions, which may exclude the pod.
 */
export function blockingWebhooks(target: KubeObject, podLabels: JsonObject, namespaceLabels: JsonObject): Entry[] {
  return entriesOf(target).filter(({ failurePolicy, path }) => {
    const webhook = fieldAt(target, ...path.slice(0, -1));
    return (
      failurePolicy === 'Fail' &&
      listAt(webhook, 'rules').some(ruleMatchesPodCreation) &&
      selectorMatches(fieldAt(webhook, 'namespaceSelector'), namespaceLabels) &&
      selectorMatches(fieldAt(webhook, 'objectSelector'), podLabels)
    );
  });
}

/** Returns the labels of a namespace, including the one that the API server adds. `namespace` may be unknown. */
export function namespaceLabelsOf(name: string, namespace: KubeObject | undefined): JsonObject {
  return { ...objectAt(namespace, 'metadata', 'labels'), 'kubernetes.io/metadata.name': name };
}

export function matchesPodCreation(target: KubeObject): boolean {
  return listAt(target, 'webhooks').some((webhook) => listAt(webhook, 'rules').some(ruleMatchesPodCreation));
}

function ruleMatchesPodCreation(rule: unknown): boolean {
  const includesAny = (field: string, ...values: string[]): boolean =>
    ['*', ...values].some((name) => listAt(rule, field).includes(name));
  return (
    includesAny('operations', 'CREATE') &&
    includesAny('apiGroups', '') &&
    includesAny('resources', 'pods', 'pods/*', '*/*') &&
    fieldAt(rule, 'scope') !== 'Cluster'
  );
}
