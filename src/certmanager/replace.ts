// Takes cert-manager's part out of the manifests, and gives what is to stand in for it.

import type { Backend } from '../backends/backend.ts';
import type { Manifests } from '../backends/files/manifest-store.ts';
import { type CertificateSpec, readCertificate } from '../certmanager/certificate.ts';
import { Issuers } from '../certmanager/issuers.ts';
import { planStandIns, type StandIn, unselectable } from '../certmanager/stand-ins.ts';
import { Failure, isFailure } from '../common/failure.ts';
import { listAt, textAt } from '../common/json.ts';
import type { Log } from '../common/log.ts';
import { counted } from '../common/text.ts';
import { formatDuration } from '../common/time.ts';
import { CERT_MANAGER_MENTION, type Kind, POD_KINDS, TARGET_KINDS } from '../kube/kinds.ts';
import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import { podSpecOf, usesSecret } from '../kube/pods.ts';
import { listAll } from '../kube/store.ts';
import type { Options } from '../options/flags.ts';
import { withoutInjection } from '../targets/injection.ts';
import type { Refusal } from './certificate.ts';
import { CORRECT_IT, KEEP_CERT_MANAGER } from './certificate.ts';
import { honoursLifetime, optionsFor } from './options.ts';

const OWN_KINDS = ['Certificate', 'Issuer', 'ClusterIssuer'] as const satisfies Kind[];
const OWN_GROUP = /(?:^|\.)(?:cert-manager\.io|certmanager\.k8s\.io)$/;

export interface SecretStandIn extends StandIn {
  options: Options;
}

export async function replaceCertificates(backend: Backend): Promise<SecretStandIn[]> {
  const { command, given, manifests, log } = backend;
  const noCertificates = new Failure(
    'usage',
    '--secret-name is required, since the manifests have no Certificate of cert-manager to take a Secret from.',
    'Give it, or check that the chart was rendered for cert-manager.',
  );
  if (!manifests?.heads().some(({ kind }) => kind === 'Certificate')) throw noCertificates;

  const { standIns, refusals } = await takeOut(backend, manifests);
  const refused = new Set(refusals.map(({ object }) => object));
  const secrets: SecretStandIn[] = [];
  for (const standIn of standIns.filter(({ certificate }) => !refused.has(certificate.name))) {
    try {
      secrets.push({ ...standIn, options: optionsFor(backend, standIn) });
    } catch (error) {
      if (!isFailure(error, 'usage')) throw error;
      const reason = error.problem.replace(/\.$/, '');
      refusals.push({ object: standIn.certificate.name, reason, remedy: error.remedy || CORRECT_IT });
    }
  }
  failIfRefused(log, refusals);
  if (secrets.length === 0) throw noCertificates;

  for (const { certificate } of command === 'status' || given.schedule || given.validity ? [] : secrets) {
    log.info(
      `Nothing would renew ${certificate.name}, so its certificate lasts 100 years, not ${formatDuration(certificate.duration)}. For renewals, use "manifests" with --schedule.`,
    );
  }
  return secrets;
}

export function failIfRefused(log: Log, refusals: Refusal[]): void {
  if (refusals.length === 0) return;
  for (const { object, reason, remedy } of refusals)
    log.error(`${object} cannot be honoured, because ${reason}. ${remedy}`);
  const count = new Set(refusals.map(({ object }) => object)).size;
  throw new Failure(
    'input',
    `${counted(count, 'object')} cannot be honoured, as reported above, so nothing is printed.`,
  );
}

async function takeOut(
  { given, log }: Backend,
  manifests: Manifests,
): Promise<{ standIns: StandIn[]; refusals: Refusal[] }> {
  const { store } = manifests;
  const own = await listAll(store, OWN_KINDS);
  const certificates = own.filter(({ kind }) => kind === 'Certificate').map(readCertificate);
  const issuers = new Issuers(
    own.filter(({ kind }) => kind !== 'Certificate'),
    certificates,
  );
  const isAnnotated = (target: KubeObject): boolean => withoutInjection(target) !== target;
  const targets = await listAll(store, TARGET_KINDS, { mentioning: CERT_MANAGER_MENTION, where: isAnnotated });

  const mounts = new Map<CertificateSpec, string>();
  for (const ca of issuers.cas) {
    const where = (workload: KubeObject): boolean => usesSecret(workload, ca.secretName);
    const [workload] = await listAll(store, POD_KINDS, {
      namespace: ca.ref.namespace,
      mentioning: ca.secretName,
      where,
    });
    if (workload) mounts.set(ca, nameOf(refOf(workload)));
  }
  const overridden = { keyType: given.keyType !== undefined, lifetime: !honoursLifetime(given) };
  const { standIns, refusals } = planStandIns({ certificates, issuers, targets, mounts }, overridden);

  for (const role of await listAll(store, ['Role', 'ClusterRole'], {
    mentioning: CERT_MANAGER_MENTION,
    where: mayCreateCertificates,
  }))
    log.warn(`${nameOf(refOf(role))} may create Certificates, so this operator may need cert-manager while it runs.`);
  for (const object of own) await store.delete(object);
  for (const target of targets) await store.update(target, withoutInjection(target));
  return { standIns, refusals: [...(await otherUses(manifests)), ...refusals, ...standIns.flatMap(unselectable)] };
}

function mayCreateCertificates(role: KubeObject): boolean {
  return listAt(role, 'rules').some(
    (rule) =>
      listAt(rule, 'apiGroups').some((group) => OWN_GROUP.test(String(group))) &&
      listAt(rule, 'resources').some((name) => name === 'certificates' || name === '*') &&
      listAt(rule, 'verbs').some((verb) => verb === 'create' || verb === '*'),
  );
}

/** What needs cert-manager other than through a Certificate, and cert-manager itself. */
async function otherUses({ store, heads }: Manifests): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  for (const { apiVersion = '', kind = '', name = '' } of heads()) {
    const object = `${kind} ${name}`.trim();
    if (kind === 'CustomResourceDefinition' && /^certificates\.(?:cert-manager|certmanager\.k8s)\.io$/.test(name))
      refusals.push({
        object,
        reason: 'it is part of cert-manager itself',
        remedy: 'Leave cert-manager out of the manifests, or apply them as they are.',
      });
    else if (OWN_GROUP.test(apiVersion.replace(/\/.*/, '')) && !OWN_KINDS.some((known) => known === kind))
      refusals.push({ object, reason: `it is of the API ${apiVersion}`, remedy: KEEP_CERT_MANAGER });
  }
  const where = (workload: KubeObject): boolean =>
    listAt(podSpecOf(workload), 'volumes').some((volume) => OWN_GROUP.test(textAt(volume, 'csi', 'driver') ?? ''));
  for (const workload of await listAll(store, POD_KINDS, { mentioning: 'csi.cert-manager.io', where }))
    refusals.push({
      object: nameOf(refOf(workload)),
      reason: "it mounts a volume of cert-manager's CSI driver",
      remedy: KEEP_CERT_MANAGER,
    });
  return refusals;
}
