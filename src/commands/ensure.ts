import { Failure } from '../common/failure.ts';
import type { Run } from '../rotation/run.ts';
import { untilDone } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import { uncovered } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { type CreateOptions, keepSecret } from './create.ts';
import { type PatchOptions, round } from './round.ts';

/** `create` takes the place of the round's read of the Secret, so it knows the hosts and costs no further request. */
export function ensure(run: Run, options: CreateOptions & PatchOptions): Promise<SecretState> {
  const reader = new SecretReader(run.store, options);
  return untilDone(run, async () => {
    let hosts: string[] = [];
    let hadStaged = false;
    const state = await round(run, options, reader, async (called, unread) => {
      hosts = [...options.policy.hosts, ...called];
      if (hosts.length === 0 && unread) throw unread;
      const kept = await keepSecret(run, reader, options, called);
      hadStaged = kept.staged !== undefined;
      return kept;
    });
    if (hadStaged && !state.staged && uncovered(state.live, hosts).length > 0) {
      throw new Failure('conflict', 'The certificate just promoted was staged for other hosts.', 'Run this again.');
    }
    return state;
  });
}
