// Explains why a Service has no ready endpoint, from its selector and the status of its pods.

import type { Workspace } from '../../backends/workspace.ts';
import { objectAt, stringAt } from '../../common/json.ts';
import { joinList } from '../../common/text.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { findServicePort, isListed, type ListResult } from '../../probe/routes.ts';
import { type Pod, podsSelectedBy } from '../collect/pods.ts';
import type { RemedyStep } from '../findings.ts';
import { kubectl } from './remedies.ts';

interface Explanation {
  /** A sentence, or an empty string if the cause is not known. */
  cause: string;
  remedy: RemedyStep[];
}

export function explainNoEndpoints(
  workspace: Workspace,
  service: KubeObject,
  port: number,
  namespacePods: ListResult<Pod>,
): Explanation {
  const { name, namespace } = service.metadata;
  const kubectlRemedy = (advice: string, ...args: string[]): RemedyStep[] => [
    { advice, command: kubectl(workspace, namespace, ...args) },
  ];
  const labels = Object.entries(objectAt(service, 'spec', 'selector'));
  const selector = labels.map(([key, value]) => `${key}=${value}`).join(',');
  if (!selector) {
    const slices = `--selector=kubernetes.io/service-name=${name}`;
    const cause = 'The Service has no selector, so Kubernetes does not create its EndpointSlices.';
    return { cause, remedy: kubectlRemedy('Check the EndpointSlices', 'get', 'endpointslices', slices) };
  }

  const pods = podsSelectedBy(service, namespacePods);
  if (isListed(namespacePods) && pods.length === 0) {
    const advice = 'Start the server, or compare the selector with the labels of the pods';
    const cause = `Its selector (${selector}) matches no running pod.`;
    return { cause, remedy: kubectlRemedy(advice, 'get', 'pods', '--show-labels') };
  }

  const unready = pods.flatMap(({ name, notReady }) => (notReady ? { name, ...notReady } : []));
  const [first] = unready;
  if (first) {
    const cause = `Its pods are not ready: ${joinList(unready.map(({ name, reason }) => `${name} (${reason})`))}.`;
    const remedy = first.crashedContainer
      ? kubectlRemedy("Read the container's log", 'logs', first.name, `--container=${first.crashedContainer}`)
      : kubectlRemedy("Read the pod's events", 'describe', `pod/${first.name}`);
    return { cause, remedy };
  }

  const portName = stringAt(findServicePort(service, port), 'targetPort');
  if (pods.length > 0 && portName) {
    const cause = `Its pods are ready. Check that they have a container port named "${portName}", which is the targetPort.`;
    return { cause, remedy: kubectlRemedy("Check the Service's targetPort", 'edit', `service/${name}`) };
  }
  return { cause: '', remedy: kubectlRemedy("Check the Service's pods", 'get', 'pods', `--selector=${selector}`) };
}
