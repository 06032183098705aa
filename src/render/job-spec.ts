// Builds the spec of a Job that runs webhook-certgen. The Job's name ends in a hash of this spec as JSON, so even
// reordering its fields renames the Job.

import { createHash } from 'node:crypto';
import type { V1Container, V1EnvVar, V1JobSpec, V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import { SECOND } from '../common/time.ts';
import { FLAGS_BY_COMMAND, MAX_JOB_NAME_LENGTH, type OptionName, type Options } from '../options/flags.ts';
import { selectsTargets, timeoutOf, toArguments } from '../options/options.ts';
import type { HostPort } from '../pki/hosts.ts';

export type JobCommand = 'create' | 'patch' | 'ensure';

export const COMMON_LABELS = { 'app.kubernetes.io/name': 'webhook-certgen' };
/** In --api-server, this host name means the IP address of the node that the pod runs on. */
const HOST_IP_KEYWORD = 'host-ip';

/** The requests and the limit are based on the measurements in docs/performance.md. */
const JOB_REQUESTS = { cpu: '100m', memory: '96Mi' };
const BACKOFF_LIMIT = 3;
/** The part of a Job's deadline that is allowed for scheduling its pods and pulling the image. */
const STARTUP_ALLOWANCE_SECONDS = 600;
const CONTROL_PLANE_ROLES = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master'];

const CONTROL_PLANE_POD_SPEC: Partial<V1PodSpec> = {
  hostNetwork: true,
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: CONTROL_PLANE_ROLES.map((key) => ({ matchExpressions: [{ key, operator: 'Exists' }] })),
      },
    },
  },
  // A node is not ready until its network plugin is, and the plugin may be waiting for this certificate.
  tolerations: [...CONTROL_PLANE_ROLES, 'CriticalAddonsOnly', 'node.kubernetes.io/not-ready'].map((key) => ({
    key,
    operator: 'Exists',
  })),
};

export function jobSpec(options: Options, command: JobCommand, ttlSeconds?: number): V1JobSpec {
  return {
    backoffLimit: BACKOFF_LIMIT,
    // Without a deadline, a pod that never starts would block every later run of a CronJob.
    activeDeadlineSeconds: STARTUP_ALLOWANCE_SECONDS + (BACKOFF_LIMIT + 1) * Math.ceil(timeoutOf(options) / SECOND),
    ...(ttlSeconds && { ttlSecondsAfterFinished: ttlSeconds }),
    template: podTemplate(options, command),
  };
}

export function podTemplate(
  options: Options,
  command: JobCommand,
  moreArguments: string[] = [],
  moreFields: Partial<V1Container> = {},
  requests = JOB_REQUESTS,
): V1PodTemplateSpec {
  const { image, imagePullSecret, controlPlane, apiServer } = options;
  return {
    // The pod opts out of service meshes, because their sidecars never exit and the Job would never complete.
    metadata: {
      labels: { ...COMMON_LABELS, 'sidecar.istio.io/inject': 'false' },
      annotations: { 'linkerd.io/inject': 'disabled' },
    },
    spec: {
      serviceAccountName: serviceAccountNameOf(options),
      automountServiceAccountToken: true,
      restartPolicy: 'Never',
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      ...(controlPlane && CONTROL_PLANE_POD_SPEC),
      ...(imagePullSecret.length > 0 && { imagePullSecrets: imagePullSecret.map((name) => ({ name })) }),
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: command,
          image,
          args: [...jobArguments(options, command), ...moreArguments].map(escapeDollarSigns),
          ...moreFields,
          ...(apiServer && { env: apiServerEnv(apiServer) }),
          // This copies the end of a failed container's log into the pod's status, where "kubectl describe" shows it.
          terminationMessagePolicy: 'FallbackToLogsOnError',
          resources: { requests, limits: { memory: '256Mi' } },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    },
  };
}

function jobArguments(options: Options, command: JobCommand): string[] {
  const leadingFlags: OptionName[] = ['namespace', 'secretName'];
  const omittedFlags: OptionName[] = ['kubeconfig', 'context', 'filename', 'interval', 'listen'];
  // If the Secret has targets, `create` only stages a renewal. A later Job promotes it and restarts the workloads.
  const finishesRenewal = options.promote === true && !selectsTargets(options);
  if (command === 'create' && !finishesRenewal) omittedFlags.push('promote', 'settle', 'restart');
  const otherFlags = FLAGS_BY_COMMAND[command].filter(
    (name) => !leadingFlags.includes(name) && !omittedFlags.includes(name),
  );
  const promote = command === 'patch' && options.promote === undefined ? ['--promote'] : [];
  return [command, ...toArguments(options, [...leadingFlags, ...otherFlags]), ...promote];
}

/** The kubelet expands $(NAME) in a container's arguments, and reads $$ as one dollar sign. */
function escapeDollarSigns(argument: string): string {
  return argument.replaceAll('$', () => '$$');
}

/**
 * Returns the environment variables that point the pod at an API server. --server would not work for a node's address,
 * because a URL needs brackets around an IPv6 address and must not have them around an IPv4 address.
 */
function apiServerEnv({ host, port }: HostPort): V1EnvVar[] {
  const value =
    host === HOST_IP_KEYWORD ? { valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } } : { value: host };
  return [
    { name: 'KUBERNETES_SERVICE_HOST', ...value },
    { name: 'KUBERNETES_SERVICE_PORT', value: String(port) },
  ];
}

export function shortHash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 8);
}

/** Returns the ServiceAccount's name. The Role and the CronJob share it, and each Job's name starts with it. */
export function serviceAccountNameOf({ name: explicitName, secretName = '', hook }: Options): string {
  if (explicitName) return explicitName;
  // Each deploy deletes a hook's objects, so they must not share their name with those of a Job or a Deployment.
  const suffix = hook ? '-hook-certgen' : '-certgen';
  const name = secretName + suffix;
  if (name.length <= MAX_JOB_NAME_LENGTH && !name.includes('.')) return name;
  // The admission policy needs "-certgen" before the hash. Other names stay as released, because they may own a Secret.
  const [start, end] = hook ? [secretName, `${suffix}-${shortHash(secretName)}`] : [name, `-${shortHash(secretName)}`];
  return start.replaceAll('.', '-').slice(0, MAX_JOB_NAME_LENGTH - end.length) + end;
}
