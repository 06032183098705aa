import type { V1EnvVar, V1JobSpec, V1PodSpec } from '@kubernetes/client-node';
import { SECOND } from '../common/time.ts';
import type { Address } from '../pki/hosts.ts';

export interface Pod {
  image: string;
  pullSecrets: readonly string[];
  controlPlane: boolean;
  apiServer: Address | undefined;
  /** The run's own --timeout. */
  timeout: number;
}

/** A CronJob's limit, which also leaves a Job room for its suffix. */
export const LONGEST_NAME = 52;
export const LABELS = { 'app.kubernetes.io/name': 'webhook-certgen' };
/** As the host of --api-server: the address of the node that the pod is on. */
const NODE_ADDRESS = 'host-ip';

const RETRIES = 3;
const SECONDS_TO_START = 600;
const NODE_ROLES = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master'];

const ON_CONTROL_PLANE: Partial<V1PodSpec> = {
  hostNetwork: true,
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: NODE_ROLES.map((key) => ({ matchExpressions: [{ key, operator: 'Exists' }] })),
      },
    },
  },
  // A node is not ready before its network plugin is, which may be what waits for this certificate.
  tolerations: [...NODE_ROLES, 'CriticalAddonsOnly', 'node.kubernetes.io/not-ready'].map((key) => ({
    key,
    operator: 'Exists',
  })),
};

export function jobSpec(pod: Pod, serviceAccountName: string, args: string[], secondsKept?: number): V1JobSpec {
  return {
    backoffLimit: RETRIES,
    // A pod that never starts would otherwise hold up every later run of a CronJob.
    activeDeadlineSeconds: SECONDS_TO_START + (RETRIES + 1) * Math.ceil(pod.timeout / SECOND),
    ...(secondsKept && { ttlSecondsAfterFinished: secondsKept }),
    template: {
      // A sidecar never exits, so the Job would never end.
      metadata: {
        labels: { ...LABELS, 'sidecar.istio.io/inject': 'false' },
        annotations: { 'linkerd.io/inject': 'disabled' },
      },
      spec: {
        serviceAccountName,
        restartPolicy: 'Never',
        nodeSelector: { 'kubernetes.io/os': 'linux' },
        ...(pod.controlPlane && ON_CONTROL_PLANE),
        ...(pod.pullSecrets.length > 0 && { imagePullSecrets: pod.pullSecrets.map((name) => ({ name })) }),
        securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
        containers: [
          {
            name: args[0] ?? 'webhook-certgen',
            image: pod.image,
            // The kubelet expands $(NAME), and reads $$ as one dollar sign.
            args: args.map((arg) => arg.replaceAll('$', () => '$$')),
            ...(pod.apiServer && { env: endpoint(pod.apiServer) }),
            // From the figures in docs/performance.md.
            resources: { requests: { cpu: '100m', memory: '64Mi' }, limits: { memory: '256Mi' } },
            securityContext: {
              allowPrivilegeEscalation: false,
              readOnlyRootFilesystem: true,
              capabilities: { drop: ['ALL'] },
            },
          },
        ],
      },
    },
  };
}

/** Not --server: in a URL, a node's IPv6 address would need brackets that an IPv4 one must not have. */
function endpoint({ host, port }: Address): V1EnvVar[] {
  const value = host === NODE_ADDRESS ? { valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } } : { value: host };
  return [
    { name: 'KUBERNETES_SERVICE_HOST', ...value },
    { name: 'KUBERNETES_SERVICE_PORT', value: String(port) },
  ];
}
