// Helm on the test's cluster, while this plays the kubelet for the pods that it waits for.

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { words } from './cli.ts';
import { pathOf } from './cluster.ts';
import { cluster } from './e2e.ts';
import { startHelm } from './helm.ts';
import { playPod, SERVICE_ACCOUNT } from './pod.ts';
import { scratch } from './process.ts';
import { podsOf } from './workloads.ts';

export const OUR_PODS = 'app.kubernetes.io/name=webhook-certgen';

export interface Deploy {
  /** Helm's, where its plugins are. */
  home?: string;
  /** The Jobs' pods fail, as when their image cannot run. */
  failing?: boolean;
  /** Without it, a Job that warns fails the test. */
  mayWarn?: boolean;
}

/** Runs each Job's pod, and makes a server's pod ready once its Secret exists. */
async function playKubelet(namespace: string, { failing, mayWarn }: Deploy): Promise<void> {
  const setStatus = ({ metadata }, status: object) =>
    cluster.api('PATCH', `${pathOf('Pod', metadata.name, namespace)}/status`, { status });
  const pending = async (selector?: string) =>
    (await podsOf(namespace, selector)).filter(({ status }) => status.phase === 'Pending');
  for (const pod of await pending(OUR_PODS)) {
    // The ServiceAccount says no, so this shows that the pod's word counts.
    expect(JSON.stringify(pod.spec.containers[0].volumeMounts)).toContain(SERVICE_ACCOUNT);
    // No pod starts sooner, and Helm applies a Job before the webhooks.
    await sleep(500);
    const [result] = failing ? [] : await playPod(cluster, namespace, pod.spec);
    if (result && !mayWarn) expect(result.warnings).toEqual([]);
    await setStatus(pod, { phase: failing ? 'Failed' : 'Succeeded' });
  }
  if (!(await cluster.exists('Secret', 'webhook-tls', namespace))) return;
  for (const pod of await pending())
    await setStatus(pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
}

export async function deployWithHelm(namespace: string, line: string, how: Deploy = {}) {
  const env = { KUBECONFIG: cluster.admin, HOME: how.home ?? scratch() };
  const { child, exit } = startHelm([...words(line), '-n', namespace], { env });
  onTestFinished(() => void child.kill());
  while (child.exitCode === null && child.signalCode === null) {
    await playKubelet(namespace, how);
    await sleep(100);
  }
  return exit;
}
