import { type Change, withValues } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { toBase64 } from '../kube/secret-data.ts';
import type { FailurePolicy } from './entries.ts';
import type { Target } from './selection.ts';

/** The same object if that changes nothing. */
export function withBundle({ wanted, entries }: Target, bundle: string, policy: FailurePolicy | undefined): KubeObject {
  const encoded = toBase64(bundle);
  const changes: Change[] = [];
  for (const entry of entries) {
    if (entry.bundle !== bundle) changes.push([[...entry.path, 'caBundle'], encoded]);
    // The API server refuses an APIService that has both.
    if (entry.skipsVerification) changes.push([[...entry.path, 'insecureSkipTLSVerify'], undefined]);
    if (policy && entry.failurePolicy) changes.push([[...entry.path.slice(0, -1), 'failurePolicy'], policy]);
  }
  return withValues(wanted, changes);
}
