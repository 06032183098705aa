// The checks before --adopt takes over a Secret that another tool has written.

import { catchFailure, Failure } from '../../common/failure.ts';
import { stringAt } from '../../common/json.ts';
import { displayName, type KubeObject, type ObjectRef } from '../../kube/objects.ts';
import { shellCommand } from '../../options/options.ts';
import { isIssuedByUs } from '../../pki/issue.ts';
import { liveValidity, waitDeadline } from '../../secret/deadlines.ts';
import { certificateNameOf, type SecretState, unmanagedCopiesWarning } from '../../secret/state.ts';
import { failed, type Notice, type StepContext, warning, writeWarning } from '../step/index.ts';

/** Throws if the Secret has a file, such as a keystore, that would keep the old certificate after a renewal. */
export function checkNoUnmanagedCopies(state: SecretState): void {
  const copies = unmanagedCopiesWarning(state);
  if (copies) throw new Failure('input', `The Secret was not adopted. ${copies.problem}`, copies.remedy);
}

/**
 * Checks whether a cert-manager Certificate still manages the Secret. The adoption must then wait, because cert-manager
 * would answer a new key by issuing another certificate at once, from a CA that no target trusts.
 */
export async function checkCertificateResource(
  { cluster, clock, writesToCluster }: StepContext,
  state: SecretState,
): Promise<{ mustWait: boolean; notices: Notice[] }> {
  const name = certificateNameOf(state.secret);
  if (!name || !cluster) return { mustWait: false, notices: [] };
  const ref: ObjectRef = { kind: 'Certificate', name, namespace: state.secret.metadata.namespace };
  const certificate = await catchFailure(cluster.get(ref, { optional: true }), 'denied');
  if (certificate instanceof Failure) {
    const message = `Could not check whether ${displayName(ref)} still exists. If it does, cert-manager will replace the new certificate in ${state.name}, and calls will fail. ${certificate.message}`;
    return { mustWait: false, notices: [writeWarning(message)] };
  }
  if (!certificate || !stillManages(certificate, state, clock.now())) return { mustWait: false, notices: [] };

  // A run that cannot wait until the Certificate has been deleted only warns.
  const failure = stillManagedFailure(state, ref);
  return {
    mustWait: true,
    notices: [writesToCluster ? failed(failure, 'adoption-blocked') : warning(failure.message)],
  };
}

/** A Certificate outlives an uninstalled cert-manager, so one that has missed its renewal does not count for ever. */
export function stillManages(certificate: KubeObject, state: SecretState, now: number): boolean {
  if (stringAt(certificate, 'spec', 'secretName') !== state.secret.metadata.name) return false;
  const validity = liveValidity(state);
  const plannedRenewal = Date.parse(stringAt(certificate, 'status', 'renewalTime') ?? '');
  return !validity || now < waitDeadline(validity, undefined) || now < plannedRenewal;
}

function stillManagedFailure(state: SecretState, ref: ObjectRef): Failure {
  const flags = [`--namespace=${ref.namespace}`, '--cascade=orphan'];
  const deletion = shellCommand('kubectl', 'delete', 'certificates.cert-manager.io', ref.name, ...flags);
  return new Failure(
    'pending',
    `${state.name} is not adopted yet, because cert-manager still manages it for ${displayName(ref)}. Run "${deletion}", which deletes the Certificate and keeps the Secret.`,
    'Once the Certificate is deleted, the next run adopts the Secret.',
  );
}

/** Returns a sentence, with a leading space, if a new certificate takes the place of one that another issuer has signed. */
export function describeReplacedIssuer({ secret, origin, live: { chain } }: SecretState): string {
  const [leaf] = chain;
  if (!leaf || isIssuedByUs(leaf) || origin === 'kube-webhook-certgen') return '';
  const annotated = (field: string): string | undefined =>
    stringAt(secret, 'metadata', 'annotations', `cert-manager.io/issuer-${field}`);
  const resource = annotated('name') && `cert-manager's ${annotated('kind') || 'Issuer'} ${annotated('name')}`;
  const subject = leaf.x509.issuer && JSON.stringify(leaf.x509.issuer.replaceAll('\n', ', '));
  const issuer = resource && subject ? `${resource} (${subject})` : resource || subject || 'a CA without a name';
  return ` The certificate that is being replaced was issued by ${issuer}.`;
}
