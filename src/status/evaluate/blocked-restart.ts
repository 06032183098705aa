// A broken webhook on Pods or their workloads can block the new pods of its own server, so a restart of that server never finishes.

import { groupBy } from '../../common/collections.ts';
import { displayName } from '../../kube/objects.ts';
import { kubectlName } from '../../options/value-parsers.ts';
import { serviceAccountNameOf } from '../../render/job-spec.ts';
import {
  blockingWebhooks,
  exemptionFor,
  type RequiredRequest,
  restartRequestsOf,
} from '../../targets/pod-admission.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { Finding, RemedyStep } from '../findings.ts';
import { type EntryContext, servingSecretOf } from './entry-context.ts';
import { kubectl } from './remedies.ts';

/** A webhook, with the kinds of request for new pods that it would reject. */
type BlockingWebhook = TargetEntry & { requests: RequiredRequest[] };

/**
 * If the remedy restarts pods that the broken server's own webhooks would reject, this adds three steps. They make those
 * webhooks fail open for the restart, make them fail closed again, and exempt the pods for the future.
 */
export function withBypassForRestart(context: EntryContext, finding: Finding): Finding {
  const { workspace, entry } = context;
  const steps = Array.isArray(finding.remedy) ? finding.remedy : [];
  const workloads = steps.flatMap(({ restarts = [] }) => restarts);
  const blocking = workloads.length > 0 ? findBlockingWebhooks(context) : [];
  if (blocking.length === 0) return finding;

  const patchWebhooks = (fieldsOf: (webhook: BlockingWebhook) => object): string[] =>
    [...groupBy(blocking, ({ target }) => target)].map(([target, webhooks]) => {
      const patch = JSON.stringify({
        webhooks: webhooks.map((each) => ({ name: each.entry.name, ...fieldsOf(each) })),
      });
      return kubectl(workspace, undefined, 'patch', kubectlName(target.ref), `--patch=${patch}`);
    });
  const names = [...new Set(blocking.map(({ target }) => displayName(target.ref)))].join(', ');
  const bypass: RemedyStep = {
    advice: `${names} would reject the server's new pods. First make the webhook fail open, which admits pods unchecked`,
    command: patchWebhooks(() => ({ failurePolicy: 'Ignore' })).join(' && '),
  };
  const waits = workloads.map((workload) =>
    kubectl(workspace, entry.service?.namespace, 'rollout', 'status', workload),
  );
  const restore: RemedyStep = {
    advice: 'Then wait for the new pods, and make the webhook fail closed again',
    command: [...waits, ...patchWebhooks(() => ({ failurePolicy: 'Fail' }))].join(' && '),
  };
  const prevent: RemedyStep = {
    advice:
      "To prevent this on Kubernetes 1.28 or later, exempt the pods of the server's and of webhook-certgen's ServiceAccounts from the webhook. Add the same condition to your manifests",
    command: patchWebhooks(({ requests }) => ({
      matchConditions: requests.map((request) => exemptionFor('exempt-own', ownAccountsOf(context), request)),
    })).join(' && '),
  };
  return { ...finding, remedy: [bypass, ...steps, restore, prevent] };
}

/** Returns the accounts of the server's pods, and the one that `manifests` prints for the server's Secret. */
function ownAccountsOf(context: EntryContext): Set<string> {
  const { workspace, entry, pods } = context;
  const names = pods.map(({ serviceAccount }) => serviceAccount);
  const secretName = servingSecretOf(context)?.metadata.name;
  if (secretName) names.push(serviceAccountNameOf({ ...workspace.options, secretName }));
  return new Set(names.map((name) => `${entry.service?.namespace}/${name}`));
}

function findBlockingWebhooks({ podWebhooks, namespaceLabels, entry, pods }: EntryContext): BlockingWebhook[] {
  const labels = namespaceLabels.get(entry.service?.namespace ?? '') ?? {};
  const needed = [...new Set(pods.flatMap(({ workload }) => restartRequestsOf(workload)))];
  // The workloads are not read, so they are assumed to have the labels of their pods.
  const blocks = ({ target, entry: { name } }: TargetEntry, request: RequiredRequest): boolean =>
    pods.some((pod) => blockingWebhooks(target.object, request, pod.labels, labels).some((each) => each.name === name));
  return podWebhooks
    .filter((webhook) => webhook.entry.host === entry.host)
    .map((webhook) => ({ ...webhook, requests: needed.filter((request) => blocks(webhook, request)) }))
    .filter(({ requests }) => requests.length > 0);
}
