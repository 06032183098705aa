// Makes the writes that a run can do without. A step may warn if the API server rejects one, and then go on.

import { catchFailure, Failure } from '../../common/failure.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { WriteOptions } from '../../kube/store.ts';
import type { StepContext } from './context.ts';
import { REJECTED_WRITE_CODES } from './problems.ts';

interface OptionalUpdate extends WriteOptions {
  /**
   * True if the update is given up, instead of retried, when the API server cannot call an admission webhook. Set this if
   * a later step may be the one that repairs the webhook. The default is true for `create`, because `patch` runs after it.
   */
  skipIfWebhookIsDown?: boolean;
}

/** Returns the failure, instead of throwing it, if RBAC, validation or an admission webhook rejects the write. */
export function catchRejection<T>(write: Promise<T>): Promise<T | Failure> {
  return catchFailure(write, ...REJECTED_WRITE_CODES);
}

/** Makes an update that the run can do without. A rejection is returned instead of thrown, and a 403 is not retried. */
export async function updateIfAllowed(
  { store, command }: Pick<StepContext, 'store' | 'command'>,
  before: KubeObject,
  after: KubeObject,
  { skipIfWebhookIsDown = command === 'create', ...options }: OptionalUpdate = {},
): Promise<KubeObject | Failure> {
  try {
    return await catchRejection(store.update(before, after, { ...options, optional: true }));
  } catch (error) {
    if (skipIfWebhookIsDown && error instanceof Failure && error.webhook) return error;
    throw error;
  }
}
