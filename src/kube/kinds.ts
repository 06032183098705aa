// Every kind that is read or written, once.

interface KindInfo {
  group: string;
  version: string;
  resource: string;
  scope: 'Namespaced' | 'Cluster';
}

const ADMISSION = { group: 'admissionregistration.k8s.io', version: 'v1', scope: 'Cluster' } as const;
const CORE = { group: '', version: 'v1', scope: 'Namespaced' } as const;
const APPS = { group: 'apps', version: 'v1', scope: 'Namespaced' } as const;

export const KINDS = {
  Secret: { ...CORE, resource: 'secrets' },
  Service: { ...CORE, resource: 'services' },
  Pod: { ...CORE, resource: 'pods' },
  EndpointSlice: { group: 'discovery.k8s.io', version: 'v1', resource: 'endpointslices', scope: 'Namespaced' },
  Deployment: { ...APPS, resource: 'deployments' },
  StatefulSet: { ...APPS, resource: 'statefulsets' },
  DaemonSet: { ...APPS, resource: 'daemonsets' },
  ValidatingWebhookConfiguration: { ...ADMISSION, resource: 'validatingwebhookconfigurations' },
  MutatingWebhookConfiguration: { ...ADMISSION, resource: 'mutatingwebhookconfigurations' },
  APIService: { group: 'apiregistration.k8s.io', version: 'v1', resource: 'apiservices', scope: 'Cluster' },
  CustomResourceDefinition: {
    group: 'apiextensions.k8s.io',
    version: 'v1',
    resource: 'customresourcedefinitions',
    scope: 'Cluster',
  },
} as const satisfies Record<string, KindInfo>;
export type Kind = keyof typeof KINDS;

/** The kinds that have a `caBundle`. */
export const TARGET_KINDS = [
  'ValidatingWebhookConfiguration',
  'MutatingWebhookConfiguration',
  'APIService',
  'CustomResourceDefinition',
] as const satisfies Kind[];
export type TargetKind = (typeof TARGET_KINDS)[number];

export const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const satisfies Kind[];
export type WorkloadKind = (typeof WORKLOAD_KINDS)[number];

export function isKind(name: string): name is Kind {
  return Object.hasOwn(KINDS, name);
}

export function isTargetKind(name: string): name is TargetKind {
  return TARGET_KINDS.some((kind) => kind === name);
}

export function isNamespaced(kind: Kind): boolean {
  return KINDS[kind].scope === 'Namespaced';
}

export function apiVersionOf(kind: Kind): string {
  const { group, version } = KINDS[kind];
  return group ? `${group}/${version}` : version;
}
