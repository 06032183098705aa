import { at, isObject, listAt, objectAt, type Path, textAt } from '../common/json.ts';
import { isTargetKind, type TargetKind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { fromBase64 } from '../kube/secret-data.ts';
import { hostOf } from '../pki/hosts.ts';
import { type Owners, readSharing } from './sharing.ts';

export type FailurePolicy = 'Ignore' | 'Fail';

export interface ServiceRef {
  namespace: string;
  name: string;
}

/** One place in a target from which the API server makes TLS calls: a `caBundle`, and the host that it guards. */
export interface Entry {
  name: string;
  /** To the object that has the `caBundle`, beside a `service` or a `url`. */
  path: Path;
  /** Only an admission webhook has one. */
  failurePolicy?: FailurePolicy;
  /** The name that the API server expects in the certificate. */
  host: string | undefined;
  /** Of the Service, or else of the URL. */
  port: number;
  service: ServiceRef | undefined;
  bundle: string;
  /** Only a shared entry has them. */
  owners: Owners | undefined;
  skipsVerification: boolean;
}

type Adapter = (object: KubeObject) => Pick<Entry, 'name' | 'path' | 'failurePolicy'>[];

const admission: Adapter = (object) =>
  listAt(object, 'webhooks').map((webhook, index) => ({
    name: textAt(webhook, 'name') ?? `webhooks[${index}]`,
    path: ['webhooks', index, 'clientConfig'],
    failurePolicy: at(webhook, 'failurePolicy') === 'Ignore' ? 'Ignore' : 'Fail',
  }));

const ADAPTERS: Record<TargetKind, Adapter> = {
  ValidatingWebhookConfiguration: admission,
  MutatingWebhookConfiguration: admission,
  APIService: (object) => (at(object, 'spec', 'service') ? [{ name: 'service', path: ['spec'] }] : []),
  CustomResourceDefinition: (object) =>
    at(object, 'spec', 'conversion', 'strategy') === 'Webhook'
      ? [{ name: 'conversion', path: ['spec', 'conversion', 'webhook', 'clientConfig'] }]
      : [],
};

export function entriesOf(object: KubeObject): Entry[] {
  if (!isTargetKind(object.kind)) return [];
  const ownersOf = readSharing(object);
  return ADAPTERS[object.kind](object).flatMap((place) => {
    const client = at(object, ...place.path);
    if (!isObject(client)) return [];
    const name = textAt(client, 'service', 'name');
    const namespace = textAt(client, 'service', 'namespace');
    const service = name && namespace ? { namespace, name } : undefined;
    const url = textAt(client, 'url') ?? '';
    const address = URL.canParse(url) ? new URL(url) : undefined;
    return {
      ...place,
      // Go matches names in any case, and a template's RELEASE-NAME does reach clusters.
      host: service ? `${name}.${namespace}.svc`.toLowerCase() : address && hostOf(address),
      port: Number(service ? at(client, 'service', 'port') : address?.port) || 443,
      service,
      bundle: fromBase64(textAt(client, 'caBundle') ?? ''),
      owners: ownersOf(place.name),
      skipsVerification: client.insecureSkipTLSVerify === true,
    };
  });
}

export function makesCalls(object: KubeObject): boolean {
  return entriesOf(object).length > 0;
}

export function calls({ service }: Entry, { namespace, name }: ServiceRef): boolean {
  return service?.namespace === namespace && service.name === name;
}

export interface Claim {
  annotation: string;
  injector: string;
}

const CLAIMS: [RegExp, string][] = [
  [/^(cert-manager\.io|certmanager\.k8s\.io)\/inject-(ca-from|ca-from-secret|apiserver-ca)$/, 'cert-manager'],
  [/^service\.(alpha|beta)\.openshift\.io\/inject-cabundle$/, "OpenShift's service CA operator"],
];

/** The annotation by which another injector claims the object's bundles too. */
export function injectorClaim(object: KubeObject): Claim | undefined {
  for (const [annotation, value] of Object.entries(objectAt(object, 'metadata', 'annotations'))) {
    const injector = CLAIMS.find(([pattern]) => pattern.test(annotation))?.[1];
    if (injector && value && value !== 'false') return { annotation, injector };
  }
  return undefined;
}
