import { Failure, isFailure, orFailure } from '../common/failure.ts';
import { listAt } from '../common/json.ts';
import { retrying } from '../common/retry.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { SecretState } from '../secret/state.ts';
import type { Run } from './run.ts';

/**
 * Changes a Secret's type the only way there is: delete it and create `body`. In between the key exists only in this
 * process, so all that could refuse the second step is asked first. A returned failure means that nothing was touched.
 */
export async function recreate(
  run: Run,
  state: SecretState,
  body: KubeObject,
  optional: boolean,
): Promise<KubeObject | Failure> {
  const { store, clock } = run;
  const finalizers = listAt(state.secret, 'metadata', 'finalizers');
  if (finalizers.length > 0) return run.failure('rejected', { type: 'finalizers', finalizers });

  // "Already exists" comes after RBAC, admission and validation, so it means yes.
  const trial = await orFailure(store.create(body, { trial: true, optional }), 'conflict', 'denied', 'rejected');
  if (isFailure(trial, 'denied', 'rejected')) return trial;

  const persist = <T>(request: () => Promise<T>): Promise<T> =>
    retrying(run, request, ({ code }) => code === 'unavailable');
  return clock.uninterrupted(async () => {
    try {
      const refusal = await orFailure(
        persist(() => store.delete(state.secret, { optional })),
        'denied',
        'rejected',
      );
      return refusal ?? (await persist(() => store.create(body)));
    } catch (error) {
      if (!(error instanceof Failure) || error.code === 'conflict') throw error;
      throw run.failure('rejected', { type: 'may-be-gone', state, cause: error });
    }
  });
}
