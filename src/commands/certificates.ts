// Takes cert-manager's part out of the manifests, and gives what is to stand in for it.
import type { Manifests } from '../backends/files/manifest-store.ts';
import { type CertificateSpec, type Overridden, readCertificate } from '../certmanager/certificate.ts';
import { withoutInjection } from '../certmanager/injection.ts';
import { Issuers } from '../certmanager/issuers.ts';
import { impliedNamespace } from '../certmanager/namespace.ts';
import { KEEP_CERT_MANAGER, type Refusal } from '../certmanager/refusal.ts';
import { planStandIns, type StandIn, unselectable } from '../certmanager/stand-ins.ts';
import { listAt, textAt } from '../common/json.ts';
import { CERT_MANAGER_MENTION, type Kind, POD_KINDS, TARGET_KINDS } from '../kube/kinds.ts';
import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import { podSpecOf, secretsUsedBy } from '../kube/pods.ts';
import { listAll } from '../kube/store.ts';
import type { Reporter } from '../rotation/run.ts';

const OWN_KINDS = ['Certificate', 'Issuer', 'ClusterIssuer'] as const satisfies Kind[];
const OWN_GROUP = /(?:^|\.)(?:cert-manager\.io|certmanager\.k8s\.io)$/;

/** Where the Certificates leave their namespace out. Call it before the stream has a default one. */
export async function namespaceOfCertificates({ store }: Manifests): Promise<string | undefined> {
  return impliedNamespace(
    await listAll(store, ['Certificate']),
    await listAll(store, TARGET_KINDS, { mentioning: CERT_MANAGER_MENTION }),
  );
}

export async function replaceCertificates(
  { report }: Reporter,
  manifests: Manifests,
  overridden: Overridden,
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
    const where = (workload: KubeObject): boolean => secretsUsedBy(workload).includes(ca.secretName);
    const [workload] = await listAll(store, POD_KINDS, {
      namespace: ca.ref.namespace,
      mentioning: ca.secretName,
      where,
    });
    if (workload) mounts.set(ca, nameOf(refOf(workload)));
  }
  const { standIns, refusals } = planStandIns({ certificates, issuers, targets, mounts }, overridden);

  for (const role of await listAll(store, ['Role', 'ClusterRole'], {
    mentioning: CERT_MANAGER_MENTION,
    where: mayCreateCertificates,
  }))
    report({ type: 'creates-certificates', role: refOf(role) });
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
