// A broken webhook on Pods can block the new pods of its own server, so a restart of that server never finishes.

import { displayName } from '../../kube/objects.ts';
import { kubectlName } from '../../options/value-parsers.ts';
import { blockingWebhooks } from '../../targets/pod-admission.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { Finding, RemedyStep } from '../findings.ts';
import type { EntryContext } from './entry-context.ts';
import { kubectl } from './remedies.ts';

/**
 * If the remedy restarts pods that the broken server's own webhooks would reject, this adds two steps. The first makes
 * those webhooks fail open, and the last makes them fail closed again.
 */
export function withBypassForRestart(context: EntryContext, finding: Finding): Finding {
  const { workspace, entry } = context;
  const steps = Array.isArray(finding.remedy) ? finding.remedy : [];
  const workloads = steps.flatMap(({ restarts = [] }) => restarts);
  const blocking = workloads.length > 0 ? findBlockingWebhooks(context) : [];
  if (blocking.length === 0) return finding;

  const setPolicy = (failurePolicy: string): string[] =>
    blocking.map(({ target, entry: { name } }) => {
      const patch = JSON.stringify({ webhooks: [{ name, failurePolicy }] });
      return kubectl(workspace, undefined, 'patch', kubectlName(target.ref), `--patch=${patch}`);
    });
  const names = [...new Set(blocking.map(({ target }) => displayName(target.ref)))].join(', ');
  const bypass: RemedyStep = {
    advice: `${names} would reject the server's new pods. First make the webhook fail open, which admits pods unchecked`,
    command: setPolicy('Ignore').join(' && '),
  };
  const waits = workloads.map((workload) =>
    kubectl(workspace, entry.service?.namespace, 'rollout', 'status', workload),
  );
  const restore: RemedyStep = {
    advice: 'Then wait for the new pods, and make the webhook fail closed again',
    command: [...waits, ...setPolicy('Fail')].join(' && '),
  };
  return { ...finding, remedy: [bypass, ...steps, restore] };
}

function findBlockingWebhooks({ podWebhooks, namespaceLabels, entry, pods }: EntryContext): TargetEntry[] {
  const labels = namespaceLabels.get(entry.service?.namespace ?? '') ?? {};
  return podWebhooks.filter(
    ({ target, entry: { name, host } }) =>
      host === entry.host &&
      pods.some((pod) => blockingWebhooks(target.object, pod.labels, labels).some((webhook) => webhook.name === name)),
  );
}
