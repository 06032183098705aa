// Sets the Secret's owner reference for --owner, so that Kubernetes deletes the Secret together with that owner.

import { catchFailure, Failure } from '../common/failure.ts';
import { fieldAt } from '../common/json.ts';
import { displayName, type KubeObject, type ObjectRef } from '../kube/objects.ts';
import { secretRefOf } from '../options/options.ts';
import { HOOK_ANNOTATIONS } from '../render/hook-order.ts';
import { withOwner } from '../secret/edit.ts';
import { mayModify, notManagedMessage, type SecretState } from '../secret/state.ts';
import { updateIfAllowed } from './refusal.ts';
import type { Run } from './run.ts';

export type Owner = { ref: ObjectRef } & ({ object: KubeObject } | { problem: string; isGone?: boolean });

/**
 * The owner matters only for cleanup, so an owner that cannot be used is returned as a problem and never fails the
 * run.
 */
export async function readOwner({ options, store, memory }: Run): Promise<Owner | undefined> {
  if (!options.owner) return undefined;
  const ref = { ...options.owner, namespace: options.namespace };
  const object = await catchFailure(store.get(ref), 'denied');
  if (object instanceof Failure) return { ref, problem: object.message };
  if (!object)
    return {
      ref,
      isGone: true,
      problem: 'The owner does not exist. Check --owner and --namespace, or run the command again once it exists.',
    };
  if (object.metadata.deletionTimestamp)
    return {
      ref,
      isGone: true,
      problem:
        'The owner is being deleted, so Kubernetes would delete the Secret too. Run the command again after the owner has been recreated.',
    };
  const hook = HOOK_ANNOTATIONS.find((key) => fieldAt(object, 'metadata', 'annotations', key) !== undefined);
  memory.hasSeenOwner ||= !hook;
  if (!hook) return { ref, object };
  const problem = `The owner is a hook, because it has the annotation ${hook}. Each release would delete the hook, and the Secret with it. Set --owner to an object that is not a hook.`;
  return { ref, problem };
}

/** Throws if the Secret was deleted with its owner. A new Secret would have no owner, and would outlive the uninstall. */
export function checkNotUninstalled(
  { options, memory, problems }: Pick<Run, 'options' | 'memory' | 'problems'>,
  owner: Owner | undefined,
): void {
  if (!owner || !memory.hasSeenOwner || !('problem' in owner && owner.isGone)) return;
  const name = displayName(owner.ref);
  const problem = `${displayName(secretRefOf(options))} is not recreated, because its owner, ${name}, has been deleted.`;
  const remedy = 'If you are uninstalling, stop this process too. Otherwise, create the owner again.';
  throw problems.fail(new Failure('missing', problem, remedy), 'owner-missing', name);
}

/**
 * This is a separate update. Under the admission plugin OwnerReferencesPermissionEnforcement it needs the permission
 * to delete the Secret, and its refusal must not block a renewal.
 */
export async function setOwner(run: Run, state: SecretState, owner: Owner): Promise<SecretState> {
  const { secretReader, log, deferredLog } = run;
  const warnNotOwned = (why: string): SecretState => {
    deferredLog.warn(`${displayName(owner.ref)} was not set as the owner of ${state.name}. ${why}`);
    return state;
  };
  if ('problem' in owner) return warnNotOwned(owner.problem);
  const owned = withOwner(state.secret, owner.object);
  if (owned === state.secret) return state;
  if (!mayModify(state)) return warnNotOwned(notManagedMessage(state));

  const stored = await updateIfAllowed(run, state.secret, owned, { repairFollows: true });
  if (stored instanceof Failure) return warnNotOwned(stored.message);
  log.changed(
    state.name,
    'update',
    `${state.name} with an owner reference to ${displayName(owner.ref)}. Deleting the owner also deletes the Secret.`,
  );
  return secretReader.parseSecret(stored);
}
