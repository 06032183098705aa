// Sets the Secret's owner reference for --owner, so that Kubernetes deletes the Secret together with that owner.

import { catchFailure, Failure } from '../../common/failure.ts';
import { fieldAt } from '../../common/json.ts';
import { displayName, type KubeObject, type ObjectRef } from '../../kube/objects.ts';
import { secretRefOf } from '../../options/options.ts';
import { HOOK_ANNOTATIONS } from '../../render/hook-order.ts';
import { withOwner } from '../../secret/edit.ts';
import { mayModify, notManagedMessage, type SecretState } from '../../secret/state.ts';
import {
  ProblemFailure,
  parseStoredSecret,
  type SecretResult,
  type StepContext,
  type StepResult,
  updateIfAllowed,
  warningWithCause,
} from '../step/index.ts';

/** The owner matters only for cleanup, so an owner that cannot be used has a `problem`, which is only a warning. */
export type Owner = { ref: ObjectRef } & ({ object: KubeObject } | { problem: string; isGone?: boolean });

/**
 * Reads the object that --owner names. Throws if the Secret has been deleted together with that owner, because a new Secret
 * would have no owner, and would outlive the uninstall.
 */
export async function readOwner(
  { options, store }: StepContext,
  secret: SecretState | undefined,
  hasSeenOwner: boolean,
): Promise<StepResult<{ hasSeenOwner: boolean }> & { owner: Owner | undefined }> {
  if (!options.owner) return { owner: undefined };
  const ref = { ...options.owner, namespace: options.namespace };
  const owner = ownerOf(ref, await catchFailure(store.get(ref), 'denied'));
  if ('object' in owner) return { owner, memory: { hasSeenOwner: true } };
  if (secret || !hasSeenOwner || !owner.isGone) return { owner };

  const name = displayName(ref);
  const problem = `${displayName(secretRefOf(options))} is not recreated, because its owner, ${name}, has been deleted.`;
  const remedy = 'If you are uninstalling, stop this process too. Otherwise, create the owner again.';
  throw new ProblemFailure(new Failure('missing', problem, remedy), 'owner-missing', name);
}

function ownerOf(ref: ObjectRef, object: KubeObject | Failure | undefined): Owner {
  if (object instanceof Failure) return { ref, problem: object.message };
  if (!object) {
    const problem = 'The owner does not exist. Check --owner and --namespace, or run the command again once it exists.';
    return { ref, isGone: true, problem };
  }
  if (object.metadata.deletionTimestamp) {
    const problem =
      'The owner is being deleted, so Kubernetes would delete the Secret too. Run the command again after the owner has been recreated.';
    return { ref, isGone: true, problem };
  }
  const hook = HOOK_ANNOTATIONS.find((key) => fieldAt(object, 'metadata', 'annotations', key) !== undefined);
  if (!hook) return { ref, object };
  const problem = `The owner is a hook, because it has the annotation ${hook}. Each release would delete the hook, and the Secret with it. Set --owner to an object that is not a hook.`;
  return { ref, problem };
}

/**
 * This is a separate update. Under the admission plugin OwnerReferencesPermissionEnforcement it needs the permission
 * to delete the Secret, and its rejection must not block a renewal.
 */
export async function setOwner(
  context: StepContext,
  secret: SecretState,
  owner: Owner | undefined,
): Promise<SecretResult> {
  if (!owner) return { secret };
  const { name } = secret;
  const notOwned = (why: string): SecretResult => ({
    secret,
    notices: [warningWithCause(`${displayName(owner.ref)} was not set as the owner of ${name}.`, why)],
  });
  if ('problem' in owner) return notOwned(owner.problem);
  const owned = withOwner(secret.secret, owner.object);
  if (owned === secret.secret) return { secret };
  if (!mayModify(secret)) return notOwned(notManagedMessage(secret));

  const stored = await updateIfAllowed(context, secret.secret, owned, { skipIfWebhookIsDown: true });
  if (stored instanceof Failure) return notOwned(stored.message);
  const what = `${name} with an owner reference to ${displayName(owner.ref)}. Deleting the owner also deletes the Secret.`;
  context.log.changed(name, 'update', what);
  return { secret: parseStoredSecret(context.options, stored) };
}
