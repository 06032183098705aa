// Defines which failed writes are refusals. A step may warn about a refusal and go on, and must throw any other error.

import type { Workspace } from '../backends/workspace.ts';
import { catchFailure, Failure, type FailureCode } from '../common/failure.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { WriteOptions } from '../kube/store.ts';

export const REFUSAL_CODES: FailureCode[] = ['denied', 'rejected'];

interface OptionalUpdate extends WriteOptions {
  /**
   * True if a failed call to an admission webhook counts as a refusal, and so is not retried. Set this if a later step
   * may be the one that repairs the webhook. The default is true for `create`, because `patch` runs after it.
   */
  repairFollows?: boolean;
}

/** Returns the failure, instead of throwing it, if RBAC, validation or an admission webhook refuses the write. */
export function catchRefusal<T>(write: Promise<T>): Promise<T | Failure> {
  return catchFailure(write, ...REFUSAL_CODES);
}

/** Makes an update that the run can do without. A refusal is returned instead of thrown, and a 403 is not retried. */
export async function updateIfAllowed(
  { store, command }: Pick<Workspace, 'store' | 'command'>,
  before: KubeObject,
  after: KubeObject,
  { repairFollows = command === 'create', ...options }: OptionalUpdate = {},
): Promise<KubeObject | Failure> {
  try {
    return await catchRefusal(store.update(before, after, { ...options, optional: true }));
  } catch (error) {
    if (repairFollows && error instanceof Failure && error.webhook) return error;
    throw error;
  }
}
