// Warns about fail-closed webhooks that could deny the pod of the Job that creates their own certificate.

import type { Workspace } from '../backends/workspace.ts';
import { listIfReadable } from '../certmanager/limitations.ts';
import type { Replacement } from '../certmanager/replacements.ts';
import { objectAt } from '../common/json.ts';
import { displayName, type KubeObject, type Manifest, refOf } from '../kube/objects.ts';
import { blockingWebhooks, matchesPodCreation, namespaceLabelsOf } from '../targets/pod-admission.ts';

/** Returns the webhook configurations in the manifests that have a rule for the creation of pods. */
export function listPodWebhooks(workspace: Workspace): Promise<KubeObject[]> {
  return listIfReadable(workspace, ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'], {
    filter: matchesPodCreation,
  });
}

/** Warns about each fail-closed webhook whose selectors match the pod of the first Job or Deployment in `renderedObjects`. */
export async function warnAboutBlockingWebhooks(
  { store, log }: Workspace,
  podWebhooks: KubeObject[],
  { certificate }: Replacement,
  renderedObjects: Manifest[],
): Promise<void> {
  const { namespace } = certificate.ref;
  const namespaceLabels = namespaceLabelsOf(namespace, await store.get({ kind: 'Namespace', name: namespace }));
  const workload = renderedObjects.find(({ kind }) => kind === 'Job' || kind === 'Deployment');
  const podLabels = objectAt(workload, 'spec', 'template', 'metadata', 'labels');
  for (const target of podWebhooks) {
    for (const entry of blockingWebhooks(target, podLabels, namespaceLabels)) {
      log.warn(
        `${displayName(refOf(target))} (${entry.name}) has failurePolicy Fail and matches pods in the namespace ${namespace}. It can block the webhook-certgen pod, and would then never get its certificate. Exempt that namespace or the label app.kubernetes.io/name=webhook-certgen from the webhook. Alternatively, use "ensure -f", which needs no pod.`,
      );
    }
  }
}
