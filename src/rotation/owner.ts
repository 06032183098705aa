// Gives the Secret an owner, so that Kubernetes deletes it when the owner goes.
import { Failure, isFailure, orFailure } from '../common/failure.ts';
import { at } from '../common/json.ts';
import type { KubeObject, Ref } from '../kube/objects.ts';
import { withOwner } from '../secret/edit.ts';
import { isOurs } from '../secret/state.ts';
import type { Done, WhyNotOwned } from './outcomes.ts';
import type { Run } from './run.ts';
import type { SecretReader } from './secret-reader.ts';

const HOOK_ANNOTATIONS = ['helm.sh/hook', 'argocd.argoproj.io/hook'];

export type Owner = { ref: Ref } & ({ object: KubeObject } | { unfit: WhyNotOwned });

/** An owner only tidies up, so the lack of one never holds up a certificate. */
export async function readOwner(run: Run, ref: Ref): Promise<Owner> {
  const object = await orFailure(run.store.get(ref), 'denied');
  if (object instanceof Failure) return { ref, unfit: { why: 'refused', refusal: object } };
  if (!object) return { ref, unfit: { why: 'missing' } };
  if (object.metadata.deletionTimestamp) return { ref, unfit: { why: 'being-deleted' } };
  const annotation = HOOK_ANNOTATIONS.find((key) => at(object, 'metadata', 'annotations', key) !== undefined);
  return annotation ? { ref, unfit: { why: 'hook', annotation } } : { ref, object };
}

/**
 * A write of its own: under OwnerReferencesPermissionEnforcement it needs the right to delete the Secret, and a renewal
 * must not be refused with it.
 */
export async function setOwner(run: Run, reader: SecretReader, done: Done, owner: Owner): Promise<Done> {
  const { state, outcomes } = done;
  const notOwned = (cause: WhyNotOwned): Done => ({
    state,
    outcomes: [...outcomes, { type: 'not-owned', state, owner: owner.ref, cause }],
  });
  if ('unfit' in owner) return notOwned(owner.unfit);
  const owned = withOwner(state.secret, owner.object);
  if (owned === state.secret) return done;
  if (!isOurs(state)) return notOwned({ why: 'foreign' });

  const changes = outcomes.filter(({ type }) => type !== 'kept');
  try {
    const after = reader.inspect(await run.store.update(state.secret, owned, { optional: true }));
    return { state: after, outcomes: [...changes, { type: 'owned', state: after, owner: owner.ref }] };
  } catch (error) {
    // A webhook that is in the way may be waiting for the rest of this run.
    if (error instanceof Failure && error.webhook) return notOwned({ why: 'refused', refusal: error });
    if (isFailure(error, 'denied', 'rejected')) return notOwned({ why: 'refused', refusal: error });
    // The next pass would not know what this one wrote.
    run.report(...changes);
    throw error;
  }
}
