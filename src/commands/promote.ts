import { Failure, orFailure } from '../common/failure.ts';
import { formatDuration } from '../common/time.ts';
import type { Run } from '../rotation/run.ts';
import type { SecretReader } from '../rotation/secret-reader.ts';
import { hostsLost, whyUnusable } from '../secret/checks.ts';
import { promoted } from '../secret/edit.ts';
import type { SecretState } from '../secret/state.ts';
import type { PatchOptions } from './round.ts';
import { describe } from './voice.ts';

/**
 * Call only when every target has `state`'s bundle. The write carries `state`'s resourceVersion, which proves it
 * still.
 */
export async function promote(
  run: Run,
  options: PatchOptions,
  reader: SecretReader,
  state: SecretState,
  called: string[],
): Promise<SecretState> {
  const { log, store, clock } = run;
  const staysStaged = (why: string): SecretState => {
    log.warn(`${state.name} has a staged certificate that is not live yet. ${why}`);
    return state;
  };
  if (!options.promote) return staysStaged('Run "patch --promote" with all of the Secret\'s targets.');
  if (run.offline && reader.isNew(state.staged)) {
    return staysStaged('One output cannot order its writes: apply this one, then run again on it to promote.');
  }

  // Also when this run wrote nothing: the run that did may have been killed a moment ago.
  if (!run.offline && !run.dryRun) await settle(run, state, options.settle);
  const obstacle = whyNotPromote(state, called, clock.now());
  if (obstacle)
    return staysStaged(`It is not promoted, because ${obstacle}. Run "create" or "ensure" to stage another.`);

  const stored = await orFailure(store.update(state.secret, promoted(state), { optional: true }), 'denied', 'rejected');
  if (stored instanceof Failure) return staysStaged(stored.message);
  const after = reader.inspect(stored);
  const what = `the staged certificate in ${after.name}. The one before it stays trusted while servers reload.`;
  log.changed(after.name, 'promote', what, describe(after));
  return after;
}

function whyNotPromote(
  { live, staged = live, bundle }: SecretState,
  called: string[],
  now: number,
): string | undefined {
  const lost = hostsLost(live, staged, called);
  return (
    whyUnusable(staged, bundle, now)?.text ??
    (lost.length > 0 ? `it lacks ${lost.join(', ')}, which a target calls` : undefined)
  );
}

async function settle({ log, clock }: Run, { name }: SecretState, pause: number): Promise<void> {
  log.progress(`Letting the API servers' caches settle for ${formatDuration(pause)}`);
  const cut = await orFailure(clock.sleep(pause), 'timeout');
  if (!cut) return;
  const problem = `${cut.problem} The certificate in ${name} is published, but still staged.`;
  throw new Failure('timeout', problem, 'Run this again with a --timeout well above --settle.', { cause: cut });
}
