// The checks before --adopt takes over a Secret that another tool has written.

import { catchFailure, Failure } from '../common/failure.ts';
import { stringAt } from '../common/json.ts';
import { displayName, type KubeObject, type ObjectRef } from '../kube/objects.ts';
import { shellCommand } from '../options/options.ts';
import { liveValidity, waitDeadline } from '../secret/deadlines.ts';
import { certificateNameOf, type SecretState, unmanagedCopiesWarning } from '../secret/state.ts';
import type { Run } from './run.ts';

/** Throws if the Secret has a file, such as a keystore, that would keep the old certificate after a renewal. */
export function checkNoUnmanagedCopies(state: SecretState): void {
  const copies = unmanagedCopiesWarning(state);
  if (copies) throw new Failure('input', `The Secret was not adopted. ${copies.problem}`, copies.remedy);
}

/**
 * Returns the cert-manager Certificate that still manages the Secret, if there is one. cert-manager would answer a new
 * key by issuing another certificate at once, from a CA that no target trusts.
 */
export async function findManagingCertificate(run: Run, state: SecretState): Promise<ObjectRef | undefined> {
  const { cluster, log, clock } = run;
  const name = certificateNameOf(state.secret);
  if (!name || !cluster) return undefined;
  const ref: ObjectRef = { kind: 'Certificate', name, namespace: state.secret.metadata.namespace };
  const certificate = await catchFailure(cluster.get(ref, { optional: true }), 'denied');
  if (certificate instanceof Failure) {
    log.warn(
      `Could not check whether ${displayName(ref)} still exists. If it does, cert-manager will replace the new certificate in ${state.name}, and calls will fail. ${certificate.message}`,
    );
    return undefined;
  }
  return certificate && stillManages(certificate, state, clock.now()) ? ref : undefined;
}

/** A Certificate outlives an uninstalled cert-manager, so one that has missed its renewal does not count for ever. */
export function stillManages(certificate: KubeObject, state: SecretState, now: number): boolean {
  if (stringAt(certificate, 'spec', 'secretName') !== state.secret.metadata.name) return false;
  const validity = liveValidity(state);
  const plannedRenewal = Date.parse(stringAt(certificate, 'status', 'renewalTime') ?? '');
  return !validity || now < waitDeadline(validity, undefined) || now < plannedRenewal;
}

/** Makes the run wait until the Certificate has been deleted. A run that cannot wait only warns. */
export function waitForCertificate(run: Run, state: SecretState, ref: ObjectRef): void {
  const flags = [`--namespace=${ref.namespace}`, '--cascade=orphan'];
  const deletion = shellCommand('kubectl', 'delete', 'certificates.cert-manager.io', ref.name, ...flags);
  const failure = new Failure(
    'pending',
    `${state.name} is not adopted yet, because cert-manager still manages it for ${displayName(ref)}. Run "${deletion}", which deletes the Certificate and keeps the Secret.`,
    'Once the Certificate is deleted, the next run adopts the Secret.',
  );
  if (run.writesToCluster) run.problems.fail(failure, 'adoption-blocked');
  else run.deferredLog.warn(failure.message);
}
