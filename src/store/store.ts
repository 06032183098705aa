import type { JsonObject } from '../json.ts';

export const KINDS = {
  Secret: { group: '', resource: 'secrets' },
  ValidatingWebhookConfiguration: {
    group: 'admissionregistration.k8s.io',
    resource: 'validatingwebhookconfigurations',
  },
  MutatingWebhookConfiguration: { group: 'admissionregistration.k8s.io', resource: 'mutatingwebhookconfigurations' },
  APIService: { group: 'apiregistration.k8s.io', resource: 'apiservices' },
  CustomResourceDefinition: { group: 'apiextensions.k8s.io', resource: 'customresourcedefinitions' },
} as const;
export type Kind = keyof typeof KINDS;

export function apiVersionOf(kind: Kind): string {
  return KINDS[kind].group ? `${KINDS[kind].group}/v1` : 'v1';
}

export interface KubeObject extends JsonObject {
  kind: Kind;
  metadata: JsonObject & { name: string; namespace?: string };
}

export interface Ref {
  kind: Kind;
  name: string;
  namespace?: string;
}

export function refOf({ kind, metadata: { name, namespace } }: KubeObject): Ref {
  return { kind, name, namespace: kind === 'Secret' ? namespace : undefined };
}

/** How messages name an object. No two objects share it. */
export function nameOf({ kind, name, namespace }: Ref): string {
  return namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

export function absenceOf(ref: Ref, offline: boolean): string {
  return `${nameOf(ref)} ${offline ? 'is not in the manifests' : 'does not exist'}.`;
}

export interface WriteOptions {
  /** A denial is only a warning, so it is not worth waiting for RBAC. */
  optional?: boolean;
  /** Only find out whether the write would be accepted. */
  trial?: boolean;
  /** Use the verb patch, not update. */
  jsonPatch?: boolean;
}

/** Where objects live. A write fails with a conflict unless the object is still as it was read. */
export interface Store {
  get(ref: Ref): Promise<KubeObject | undefined>;
  list(kind: Kind, wanted: (object: KubeObject) => boolean): Promise<KubeObject[]>;
  create(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  update(before: KubeObject, after: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  delete(object: KubeObject, options?: WriteOptions): Promise<void>;
}
