// Renders the Deployment that runs `ensure --interval`.

import type { V1Container, V1ObjectMeta } from '@kubernetes/client-node';
import { fieldAt, objectAt, withValues } from '../common/json.ts';
import type { Manifest } from '../kube/objects.ts';
import type { Options } from '../options/flags.ts';
import { toArguments } from '../options/options.ts';
import { podTemplate, shortHash } from './job-spec.ts';
import { withOverrides } from './overrides.ts';

const NAME_SUFFIX = '-certgen';
/** Only the Deployment's own pod has this label, so the selector matches neither a Job's pod nor another Deployment's. */
const SELECTOR_LABEL = 'webhook-certgen/deployment';
const TEMPLATE = ['spec', 'template'];
/** The process is idle almost all of the time. It has no CPU limit, so a repair is not slowed down. */
const REQUESTS = { cpu: '10m', memory: '128Mi' };
const DEFAULT_PORT = 19477;
/** On the host network, each Secret gets a port of its own. This range is below the node ports and the ephemeral ports. */
const HOST_PORTS = { first: 20_000, count: 10_000 };
/** A webhook on Pods may block the new pod, and only the old pod can then repair that webhook. */
const SURGE_FIRST = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };

/** `metadata` is that of the ServiceAccount. */
export function deploymentObject(options: Options, metadata: V1ObjectMeta): Manifest {
  const { name: accountName = '' } = metadata;
  // The suffix keeps a --name such as "app" from replacing the user's own Deployment.
  const name = accountName.endsWith(NAME_SUFFIX) ? accountName : accountName + NAME_SUFFIX;
  const usesHostNetwork = fieldAt(options.overrides, ...TEMPLATE, 'spec', 'hostNetwork') ?? options.controlPlane;
  const listen = options.listen ?? { host: '', port: usesHostNetwork ? hostPortFor(metadata) : DEFAULT_PORT };
  const loopArguments = toArguments({ ...options, listen }, ['interval', 'listen']);
  const spec = {
    replicas: 1,
    // On the host network, the new pod cannot start while the old one holds the port.
    strategy: usesHostNetwork ? { type: 'Recreate' } : SURGE_FIRST,
    selector: { matchLabels: { [SELECTOR_LABEL]: name } },
    template: podTemplate(options, 'ensure', loopArguments, portAndProbes(listen.port), REQUESTS),
  };
  const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { ...metadata, name }, spec };

  // --overrides is a patch for a Job, and only these two parts of it fit a Deployment.
  const overrides = {
    metadata: objectAt(options.overrides, 'metadata'),
    spec: { template: objectAt(options.overrides, ...TEMPLATE) },
  };
  return withValues(withOverrides(deployment, overrides), [
    [[...TEMPLATE, 'metadata', 'labels', SELECTOR_LABEL], name],
    [[...TEMPLATE, 'spec', 'restartPolicy'], 'Always'],
  ]);
}

function hostPortFor({ namespace, name }: V1ObjectMeta): number {
  return HOST_PORTS.first + (Number.parseInt(shortHash([namespace, name]), 16) % HOST_PORTS.count);
}

function portAndProbes(containerPort: number): Partial<V1Container> {
  return {
    ports: [{ name: 'metrics', containerPort }],
    readinessProbe: {
      httpGet: { path: '/readyz', port: 'metrics' },
      periodSeconds: 5,
      timeoutSeconds: 5,
      failureThreshold: 2,
    },
    livenessProbe: { httpGet: { path: '/healthz', port: 'metrics' }, periodSeconds: 20, timeoutSeconds: 10 },
  };
}
