// Reads the objects of a namespace that show which certificate a server presents: Services, pods and Secrets.

import type { Workspace } from '../../backends/workspace.ts';
import { catchFailure, Failure, READ_FAILURE_CODES } from '../../common/failure.ts';
import type { ObjectRef } from '../../kube/objects.ts';
import type { SecretUse } from '../../kube/pods.ts';
import { coversHost } from '../../pki/hosts.ts';
import {
  findService,
  isListed,
  type ListResult,
  listInNamespace,
  readServices,
  type ServiceSnapshot,
} from '../../probe/routes.ts';
import type { ServiceRef } from '../../targets/entries.ts';
import { listPods, type Pod, podsSelectedBy } from './pods.ts';
import { type LoadError, type SecretSummary, type StoredCertificate, summarizeSecret } from './secrets.ts';

/** Secrets of these types hold no serving certificate, and Helm's can be a megabyte each. */
const SKIPPED_TYPES = ['helm.sh/release.v1', 'kubernetes.io/service-account-token', 'kubernetes.io/dockerconfigjson'];

export interface NamespaceSnapshot extends ServiceSnapshot {
  secrets: ListResult<SecretSummary>;
  /** The certificates of all of those Secrets. */
  certificates: ListResult<StoredCertificate>;
  pods: ListResult<Pod>;
  /** The mounted Secrets that a new pod could not start with, by name. */
  loadErrors: Map<string, LoadError>;
}

/** `previous` is what an earlier check of --wait read, which saves listing every Secret again. */
export async function readNamespace(
  workspace: Workspace,
  namespace: string,
  calledServices: ServiceRef[],
  previous?: NamespaceSnapshot,
): Promise<NamespaceSnapshot> {
  const serviceSnapshot = await readServices(workspace, namespace);
  const services = calledServices.flatMap(({ name }) => findService(serviceSnapshot, name) ?? []);
  const pods = services.length > 0 ? await listPods(workspace, namespace) : undefined;
  const secretUses = services.flatMap((service) => podsSelectedBy(service, pods)).flatMap(({ secrets }) => secrets);

  let secrets: ListResult<SecretSummary>;
  if (previous && isListed(previous.secrets)) {
    const names = relevantSecretNames(previous.secrets, secretUses, calledServices);
    secrets = await refreshSecrets(workspace, namespace, previous.secrets, names);
  }
  secrets ??= await listSecrets(workspace, namespace);
  if (!isListed(secrets)) return { ...serviceSnapshot, pods, secrets, certificates: secrets, loadErrors: new Map() };

  const certificates = secrets.flatMap((secret) => secret.certificates);
  const loadErrors = await findLoadErrors(workspace, namespace, secrets, secretUses);
  return { ...serviceSnapshot, pods, secrets, certificates, loadErrors };
}

function listSecrets(workspace: Workspace, namespace: string): Promise<ListResult<SecretSummary>> {
  const fieldSelector = SKIPPED_TYPES.map((type) => `type!=${type}`).join(',');
  return listInNamespace(workspace, 'Secret', { namespace, fieldSelector }, (secret) => [summarizeSecret(secret)]);
}

/** Returns the names of the Secrets that the Services' pods mount, or that hold a certificate for one of the Services. */
function relevantSecretNames(secrets: SecretSummary[], secretUses: SecretUse[], services: ServiceRef[]): Set<string> {
  const hosts = [...new Set(services.map(({ name, namespace }) => `${name}.${namespace}.svc`))];
  const isForService = ({ leaf }: StoredCertificate): boolean => hosts.some((host) => coversHost(leaf.hosts, host));
  const forServices = secrets.filter(({ certificates }) => certificates.some(isForService));
  return new Set([...secretUses, ...forServices].map(({ name }) => name));
}

/** Reads the named Secrets again. Returns undefined if that fails, as it does when RBAC grants only list. */
async function refreshSecrets(
  { store }: Workspace,
  namespace: string,
  secrets: SecretSummary[],
  names: Set<string>,
): Promise<SecretSummary[] | undefined> {
  const byName = new Map(secrets.map((secret) => [secret.name, secret]));
  for (const name of names) {
    const secret = await catchFailure(store.get({ kind: 'Secret', name, namespace }), ...READ_FAILURE_CODES);
    if (secret instanceof Failure) return undefined;
    if (secret) byName.set(name, summarizeSecret(secret));
    else byName.delete(name);
  }
  return [...byName.values()];
}

async function findLoadErrors(
  { store }: Workspace,
  namespace: string,
  secrets: SecretSummary[],
  secretUses: SecretUse[],
): Promise<Map<string, LoadError>> {
  const listed = new Map(secrets.map((secret) => [secret.name, secret]));
  const requiredNames = new Set(secretUses.filter(({ optional }) => !optional).map(({ name }) => name));
  const loadErrors = new Map<string, LoadError>();
  for (const name of requiredNames) {
    const summary = listed.get(name);
    if (summary) {
      if (summary.loadError) loadErrors.set(name, summary.loadError);
      continue;
    }
    // The Secret may be of a type that was not listed.
    const ref: ObjectRef = { kind: 'Secret', name, namespace };
    const secretOrFailure = await catchFailure(store.get(ref, { optional: true }), ...READ_FAILURE_CODES);
    if (!secretOrFailure) loadErrors.set(name, { type: 'missing', ref });
  }
  return loadErrors;
}
