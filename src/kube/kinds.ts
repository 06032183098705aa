// The table of every Kubernetes kind that the program reads or writes.

import { type FieldPath, fieldAt, type JsonObject, listAt, stringAt } from '../common/json.ts';

interface KindInfo {
  group: string;
  version: string;
  resource: string;
  scope: 'Namespaced' | 'Cluster';
  /** Older apiVersions that are also accepted in manifests. */
  legacyApiVersions?: readonly string[];
}

const CORE = { group: '', version: 'v1', scope: 'Namespaced' } as const;
const APPS = { group: 'apps', version: 'v1', scope: 'Namespaced' } as const;
const BATCH = { group: 'batch', version: 'v1', scope: 'Namespaced' } as const;
const RBAC = { group: 'rbac.authorization.k8s.io', version: 'v1' } as const;
/** A Helm chart may fall back to an old apiVersion when it does not detect cert-manager in the cluster. */
const CERT_MANAGER = {
  group: 'cert-manager.io',
  version: 'v1',
  legacyApiVersions: [
    'cert-manager.io/v1beta1',
    'cert-manager.io/v1alpha3',
    'cert-manager.io/v1alpha2',
    'certmanager.k8s.io/v1alpha1',
  ],
} as const;

/** The API groups of cert-manager, with the newer one first. */
export const CERT_MANAGER_GROUPS = ['cert-manager.io', 'certmanager.k8s.io'];
/** An object whose text does not match this pattern is unrelated to cert-manager, so it need not be parsed. */
export const CERT_MANAGER_PATTERN = /cert-?manager/;

/** The location of one `caBundle` in a target. */
export interface EntryLocation {
  name: string;
  /** The path to the object that holds the `caBundle`, next to a `service` or a `url`. */
  path: FieldPath;
  /** Only admission webhooks have a failure policy. */
  failurePolicy?: 'Ignore' | 'Fail';
  /** The reason why the API server never calls this entry. It is undefined for an active entry. */
  inactiveReason?: string | undefined;
  /** The reason and message of an APIService's Available condition, if that condition is False. */
  unavailable?: string | undefined;
}

interface TargetInfo extends KindInfo {
  /** The command-line option that selects targets of this kind by name. */
  option: string;
  /** Explains why a target of this kind has no entries, as a phrase that follows the target's name. */
  noEntriesReason: string;
  entryLocations(object: JsonObject): EntryLocation[];
}

const CLUSTER = { version: 'v1', scope: 'Cluster' } as const;
const ADMISSION = {
  ...CLUSTER,
  group: 'admissionregistration.k8s.io',
  noEntriesReason: 'has no webhooks',
  entryLocations: (object: JsonObject): EntryLocation[] =>
    listAt(object, 'webhooks').map((webhook, index) => ({
      name: stringAt(webhook, 'name') ?? `webhooks[${index}]`,
      path: ['webhooks', index, 'clientConfig'],
      failurePolicy: fieldAt(webhook, 'failurePolicy') === 'Ignore' ? 'Ignore' : 'Fail',
      inactiveReason: listAt(webhook, 'rules').length === 0 ? 'it has no rules' : undefined,
    })),
} as const;

function whyNothingToConvert(crd: JsonObject): string | undefined {
  const declared = listAt(crd, 'spec', 'versions').map((version) => fieldAt(version, 'name'));
  const versions = new Set([...declared, ...listAt(crd, 'status', 'storedVersions')]);
  return declared.length === 1 && versions.size === 1 ? 'there is only one version' : undefined;
}

function whyUnavailable(apiService: JsonObject): string | undefined {
  const condition = listAt(apiService, 'status', 'conditions').find(
    (candidate) => fieldAt(candidate, 'type') === 'Available',
  );
  if (fieldAt(condition, 'status') !== 'False') return undefined;
  return [stringAt(condition, 'reason') ?? 'no reason is given', stringAt(condition, 'message')]
    .filter(Boolean)
    .join(': ');
}

/** The kinds that have a `caBundle`. To support another, add a row here and the flag that its `option` names. */
export const TARGETS = {
  ValidatingWebhookConfiguration: {
    ...ADMISSION,
    resource: 'validatingwebhookconfigurations',
    option: 'validatingName',
  },
  MutatingWebhookConfiguration: { ...ADMISSION, resource: 'mutatingwebhookconfigurations', option: 'mutatingName' },
  APIService: {
    ...CLUSTER,
    group: 'apiregistration.k8s.io',
    resource: 'apiservices',
    option: 'apiserviceName',
    noEntriesReason: 'is served by the API server itself',
    entryLocations: (object): EntryLocation[] =>
      fieldAt(object, 'spec', 'service')
        ? [{ name: 'service', path: ['spec'], unavailable: whyUnavailable(object) }]
        : [],
  },
  CustomResourceDefinition: {
    ...CLUSTER,
    group: 'apiextensions.k8s.io',
    resource: 'customresourcedefinitions',
    option: 'crds',
    noEntriesReason: 'has no conversion webhook',
    entryLocations: (object): EntryLocation[] =>
      fieldAt(object, 'spec', 'conversion', 'strategy') === 'Webhook'
        ? [
            {
              name: 'conversion',
              path: ['spec', 'conversion', 'webhook', 'clientConfig'],
              inactiveReason: whyNothingToConvert(object),
            },
          ]
        : [],
  },
} as const satisfies Record<string, TargetInfo>;
export type TargetKind = keyof typeof TARGETS;
export const TARGET_KINDS = Object.keys(TARGETS) as TargetKind[];

export const KINDS = {
  Secret: { ...CORE, resource: 'secrets' },
  Namespace: { ...CORE, resource: 'namespaces', scope: 'Cluster' },
  Service: { ...CORE, resource: 'services' },
  ServiceAccount: { ...CORE, resource: 'serviceaccounts' },
  Event: { ...CORE, resource: 'events' },
  Pod: { ...CORE, resource: 'pods' },
  EndpointSlice: { group: 'discovery.k8s.io', version: 'v1', resource: 'endpointslices', scope: 'Namespaced' },
  Deployment: { ...APPS, resource: 'deployments' },
  StatefulSet: { ...APPS, resource: 'statefulsets' },
  DaemonSet: { ...APPS, resource: 'daemonsets' },
  Job: { ...BATCH, resource: 'jobs' },
  CronJob: { ...BATCH, resource: 'cronjobs' },
  Role: { ...RBAC, resource: 'roles', scope: 'Namespaced' },
  ClusterRole: { ...RBAC, resource: 'clusterroles', scope: 'Cluster' },
  Certificate: { ...CERT_MANAGER, resource: 'certificates', scope: 'Namespaced' },
  Issuer: { ...CERT_MANAGER, resource: 'issuers', scope: 'Namespaced' },
  ClusterIssuer: { ...CERT_MANAGER, resource: 'clusterissuers', scope: 'Cluster' },
  ...TARGETS,
} as const satisfies Record<string, KindInfo>;
export type Kind = keyof typeof KINDS;

export const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const satisfies Kind[];
export type WorkloadKind = (typeof WORKLOAD_KINDS)[number];

/** The kinds that may be set as the owner of a Secret. */
export const OWNER_KINDS = ['ServiceAccount', ...WORKLOAD_KINDS] as const satisfies Kind[];
export type OwnerKind = (typeof OWNER_KINDS)[number];

/** Pods, and the kinds that create pods from a template. */
export const POD_KINDS = ['Pod', 'Job', 'CronJob', ...WORKLOAD_KINDS] as const satisfies Kind[];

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

export function acceptsApiVersion(kind: Kind, apiVersion: string | undefined): boolean {
  const { legacyApiVersions = [] }: KindInfo = KINDS[kind];
  return [apiVersionOf(kind), ...legacyApiVersions].includes(apiVersion ?? '');
}
