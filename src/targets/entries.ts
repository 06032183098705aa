import { at, isObject, listAt, type Path, textAt } from '../common/json.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { isTargetKind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { fromBase64 } from '../kube/secret-data.ts';
import { hostOf } from '../pki/hosts.ts';

interface Adapter {
  /** The places with a `caBundle` beside a `service` or a `url`. */
  clients(object: KubeObject): { name: string; path: Path }[];
  /** Said of an object that has none. */
  idle: string;
}

const admission: Adapter = {
  clients: (object) =>
    listAt(object, 'webhooks').map((webhook, index) => ({
      name: textAt(webhook, 'name') ?? `webhooks[${index}]`,
      path: ['webhooks', index, 'clientConfig'],
    })),
  idle: 'has no webhooks',
};

const ADAPTERS: Record<TargetKind, Adapter> = {
  ValidatingWebhookConfiguration: admission,
  MutatingWebhookConfiguration: admission,
  APIService: {
    clients: (object) => (at(object, 'spec', 'service') ? [{ name: 'service', path: ['spec'] }] : []),
    idle: 'is served by the API server itself',
  },
  CustomResourceDefinition: {
    clients: (object) =>
      at(object, 'spec', 'conversion', 'strategy') === 'Webhook'
        ? [{ name: 'conversion', path: ['spec', 'conversion', 'webhook', 'clientConfig'] }]
        : [],
    idle: 'has no conversion webhook',
  },
};

/** One place in a target from which the API server makes TLS calls. */
export interface Entry {
  name: string;
  path: Path;
  /** The name that the API server expects in the certificate. */
  host: string | undefined;
  /** Of the Service, if it calls one. */
  namespace: string | undefined;
  bundle: string;
  skipsVerification: boolean;
}

export function entriesOf(object: KubeObject): Entry[] {
  if (!isTargetKind(object.kind)) return [];
  return ADAPTERS[object.kind].clients(object).flatMap(({ name, path }) => {
    const client = at(object, ...path);
    if (!isObject(client)) return [];
    const service = textAt(client, 'service', 'name');
    const namespace = textAt(client, 'service', 'namespace');
    const url = textAt(client, 'url') ?? '';
    const urlHost = URL.canParse(url) ? hostOf(new URL(url)) : undefined;
    return {
      name,
      path,
      host: service && namespace ? `${service}.${namespace}.svc` : urlHost,
      namespace,
      bundle: fromBase64(textAt(client, 'caBundle') ?? ''),
      skipsVerification: client.insecureSkipTLSVerify === true,
    };
  });
}

export function hostsCalledBy(objects: readonly KubeObject[]): string[] {
  return [...new Set(objects.flatMap(entriesOf).flatMap(({ host }) => host ?? []))];
}

export function isAdmission({ kind }: KubeObject): boolean {
  return isTargetKind(kind) && ADAPTERS[kind] === admission;
}

export function whyIdle({ kind }: KubeObject): string {
  return ADAPTERS[kind as TargetKind].idle;
}

/** The annotation by which cert-manager's injector claims the object's bundles too. */
export function certManagerClaim(object: KubeObject): string | undefined {
  return ['inject-ca-from', 'inject-ca-from-secret', 'inject-apiserver-ca']
    .map((name) => `cert-manager.io/${name}`)
    .find((name) => textAt(object, 'metadata', 'annotations', name));
}
