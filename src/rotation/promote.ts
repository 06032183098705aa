import { Failure, orFailure } from '../common/failure.ts';
import { formatDuration } from '../common/time.ts';
import { hostsLost, whyUnusable } from '../secret/checks.ts';
import { promoted } from '../secret/edit.ts';
import type { SecretState } from '../secret/state.ts';
import { hostsCalled, type Target } from '../targets/selection.ts';
import type { Done, Hold } from './outcomes.ts';
import type { Run } from './run.ts';
import type { SecretReader } from './secret-reader.ts';

export interface PromoteOptions {
  promote: boolean;
  settle: number;
}

/** Call only when every target has `state`'s bundle. The write carries `state`'s resourceVersion, which proves it still. */
export async function promote(
  run: Run,
  options: PromoteOptions,
  reader: SecretReader,
  state: SecretState,
  targets: Target[],
): Promise<Done> {
  const staysStaged = (hold: Hold): Done => ({ state, outcomes: [{ type: 'stays-staged', state, hold }] });
  if (!options.promote) return staysStaged({ why: 'not-asked' });
  if (run.offline && reader.isNew(state.staged)) return staysStaged({ why: 'not-applied' });

  // Also when this run wrote nothing: the run that did may have been killed a moment ago.
  if (!run.offline && !run.dryRun) await settle(run, state, options.settle);
  const unfit = whyUnfit(state, hostsCalled(targets), run.clock.now());
  if (unfit) return staysStaged(unfit);

  const write = run.store.update(state.secret, promoted(state), { optional: true });
  const stored = await orFailure(write, 'denied', 'rejected');
  if (stored instanceof Failure) return staysStaged({ why: 'refused', refusal: stored });
  const after = reader.inspect(stored);
  return { state: after, outcomes: [{ type: 'promoted', state: after }] };
}

function whyUnfit({ live, staged = live, bundle }: SecretState, called: string[], now: number): Hold | undefined {
  const reason = whyUnusable(staged, bundle, now);
  if (reason) return { why: 'unusable', reason };
  const hosts = hostsLost(live, staged, called);
  return hosts.length > 0 ? { why: 'hosts-lost', hosts } : undefined;
}

async function settle(run: Run, state: SecretState, pause: number): Promise<void> {
  run.log.progress(`Letting the API servers' caches settle for ${formatDuration(pause)}`);
  const cause = await orFailure(run.clock.sleep(pause), 'timeout');
  if (cause) throw run.failure('timeout', { type: 'settle-cut-short', state, cause });
}
