// Publishing and promoting. A conflict or a wait anywhere starts the round again for all targets.
import { mapConcurrently } from '../common/concurrently.ts';
import { Failure, type FailureCode, orFailure } from '../common/failure.ts';
import { readTargets, type Selection } from '../inspect/read-targets.ts';
import { absenceOf, type KubeObject } from '../kube/objects.ts';
import { holdsPrivateKey } from '../pki/keys.ts';
import { trusts } from '../pki/trust.ts';
import type { Run } from '../rotation/run.ts';
import type { SecretOptions, SecretReader } from '../rotation/secret-reader.ts';
import { whyNoCa } from '../secret/checks.ts';
import type { SecretState } from '../secret/state.ts';
import { type FailurePolicy, withConversion } from '../targets/edit.ts';
import { hostsCalledBy } from '../targets/entries.ts';
import { dropPrevious } from './drop-previous.ts';
import { promote } from './promote.ts';
import { publish, warnOfUncoveredHosts } from './publish.ts';

export interface PatchOptions extends SecretOptions {
  selection: Selection;
  failurePolicy: FailurePolicy | undefined;
  jsonPatch: boolean;
  promote: boolean;
  settle: number;
  dropPrevious: boolean;
}

/** These pass, or may. */
const TRANSIENT: FailureCode[] = ['conflict', 'missing', 'unavailable'];
/** These concern one target, so the others are still patched. */
const OF_ONE_TARGET: FailureCode[] = [...TRANSIENT, 'denied', 'rejected'];

/** `readSecret` is told the hosts that the targets call, and what kept any from being read. */
export async function round(
  run: Run,
  options: PatchOptions,
  reader: SecretReader,
  readSecret: (called: string[], unread: Failure | undefined) => Promise<SecretState | undefined>,
): Promise<SecretState> {
  const failures: Failure[] = [];
  const note = (failure: Failure): void => {
    failures.push(failure);
    if (!TRANSIENT.includes(failure.code)) run.log.error(failure.message);
  };

  const reading = await readTargets(run, options.selection, OF_ONE_TARGET);
  for (const { failure } of reading.failures) note(failure);
  const targets = reading.targets.map(({ ref, object }) => ({
    object,
    wanted: ref.conversion ? withConversion(object, ref.conversion, options.ref.namespace) : object,
  }));
  const wanted: KubeObject[] = targets.map((target) => target.wanted);
  const called = hostsCalledBy(wanted);

  // After the targets: then a run with an older bundle than theirs also holds an older resourceVersion, and conflicts.
  let state = await readSecret(called, failures.length > 0 ? summary(failures) : undefined);
  if (!state) throw summary([missingSecret(run, options), ...failures]);
  checkBundle(state);

  if (options.dropPrevious) {
    const dropped = await orFailure(dropPrevious(run, reader, state), 'denied', 'rejected');
    if (dropped instanceof Failure) note(dropped);
    else state = dropped;
  }

  const source = { state, trustsItself: trusts(state.bundle.cas, state.live.chain, run.clock.now()) };
  await mapConcurrently(run.log, 'Patching targets', targets, async (target) => {
    const failure = await orFailure(publish(run, options, source, target.object, target.wanted), ...OF_ONE_TARGET);
    if (failure) note(failure);
  });
  if (failures.length > 0) throw summary(failures);

  if (state.staged) state = await promote(run, options, reader, state, called);
  warnOfUncoveredHosts(run, state, wanted);
  return state;
}

function missingSecret({ offline }: Run, { ref }: PatchOptions): Failure {
  return new Failure(
    'missing',
    absenceOf(ref, offline),
    'Run "create" first, or use "ensure", and check --namespace and --secret-name.',
  );
}

function checkBundle({ name, origin, bundle }: SecretState): void {
  const noCa = whyNoCa(bundle);
  if (noCa) {
    // A placeholder is about to be filled by a `create` beside this run.
    const code = origin === 'placeholder' ? 'missing' : 'input';
    const remedy = origin === 'foreign' ? 'Give the key that holds it with --ca-name.' : 'Run "create" to mend it.';
    throw new Failure(code, `${name} has no CA: ${noCa.text}.`, remedy);
  }
  if (holdsPrivateKey(bundle.pem)) {
    const problem = `The key "${bundle.keyName}" of ${name} holds a private key, which a caBundle would show to all who can read the target.`;
    throw new Failure('input', problem, 'Keep only certificates there.');
  }
}

/** Lasting failures are in the log already. While any may pass, the round is worth another try. */
function summary(failures: Failure[]): Failure {
  if (failures[0] && failures.length === 1) return failures[0];
  const passing = failures.filter(({ code }) => TRANSIENT.includes(code));
  const waits = passing.filter(({ code }) => code !== 'conflict');
  const causes = waits.length > 0 ? waits : passing;
  const join = (sentences: string[]): string => [...new Set(sentences)].join(' ');
  if (!causes[0]) {
    return new Failure(
      'rejected',
      `${failures.length} steps failed, as reported above.`,
      'Mend the cause and run this again; what is done stays done.',
    );
  }
  const retryAfter = Math.max(...causes.map((failure) => failure.retryAfter));
  return new Failure(
    causes[0].code,
    join(causes.map(({ problem }) => problem)),
    join(causes.map(({ remedy }) => remedy)),
    { retryAfter },
  );
}
