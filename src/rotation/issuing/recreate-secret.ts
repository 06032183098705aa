// Changes a Secret's type in the only way that Kubernetes allows: by deleting the Secret and creating it again.

import { isDeepStrictEqual } from 'node:util';
import { catchFailure, Failure } from '../../common/failure.ts';
import { listAt } from '../../common/json.ts';
import { retryWithBackoff } from '../../common/retry.ts';
import { quoteList } from '../../common/text.ts';
import { type KubeObject, refOf } from '../../kube/objects.ts';
import type { SecretState } from '../../secret/state.ts';
import { catchRejection, type StepContext } from '../step/index.ts';

/**
 * Between the two requests, the private key exists only in this process. So everything that could refuse the creation
 * is checked first. If a failure is returned instead of thrown, the Secret was not touched.
 */
export async function recreateSecret(
  context: StepContext,
  state: SecretState,
  body: KubeObject,
  optional: boolean,
): Promise<KubeObject | Failure> {
  const { store, clock } = context;
  const finalizers = listAt(state.secret, 'metadata', 'finalizers');
  if (finalizers.length > 0)
    return new Failure(
      'rejected',
      `The Secret has finalizers that would block its deletion: ${finalizers.join(', ')}.`,
    );

  // The API server reports "already exists" only after RBAC, admission and validation have accepted the request.
  const dryRun = catchRejection(store.create(body, { serverDryRun: true, optional }));
  const outcome = await catchFailure(dryRun, 'conflict');
  if (outcome instanceof Failure && outcome.code !== 'conflict') return outcome;

  return clock.uninterrupted(async () => {
    try {
      const deletion = retryWhileUnavailable(context, () => store.delete(state.secret, { optional }));
      const rejection = await catchRejection(deletion);
      return rejection ?? (await retryWhileUnavailable(context, () => store.create(body)));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.code === 'conflict') return resolveConflict(context, state, body, error);
      throw secretMayBeGoneFailure(state, error);
    }
  });
}

/**
 * The Secret that caused the conflict is one of three: the old one, ours from a request whose response was lost, or
 * one that another process created.
 */
async function resolveConflict(
  context: StepContext,
  state: SecretState,
  body: KubeObject,
  conflict: Failure,
): Promise<KubeObject> {
  const present = await retryWhileUnavailable(context, () => context.store.get(refOf(body)));
  if (!present) throw secretMayBeGoneFailure(state, conflict);
  if (present.metadata.uid === state.secret.metadata.uid) throw conflict;
  if (present.type === body.type && isDeepStrictEqual(present.data, body.data)) return present;
  throw new Failure(
    'rejected',
    `${state.name} was deleted to change its type, but another client recreated it first. The original values of these keys are lost: ${quoteList([...state.values.keys()])}.`,
    'Run "create" and "patch" again, restore any keys that you added yourself, and restart the pods that mount the Secret.',
  );
}

function secretMayBeGoneFailure({ name }: SecretState, cause: Failure): Failure {
  const problem = `${name} may no longer exist. This run failed while it was deleting and recreating the Secret to change its type. ${cause.problem}`;
  return new Failure(
    'rejected',
    problem,
    'Run "create" and "patch" again, then restart the pods that mount the Secret.',
    {
      cause,
    },
  );
}

function retryWhileUnavailable<T>(context: StepContext, request: () => Promise<T>): Promise<T> {
  return retryWithBackoff(context, request, ({ code }) => code === 'unavailable');
}
