import { isDeepStrictEqual } from 'node:util';
import { Failure, isFailure, orFailure } from '../common/failure.ts';
import type { KubeObject } from '../kube/objects.ts';
import { issue } from '../pki/issue.ts';
import type { Run } from '../rotation/run.ts';
import { untilDone } from '../rotation/run.ts';
import { type SecretOptions, SecretReader } from '../rotation/secret-reader.ts';
import { clockSkew, type Policy } from '../secret/checks.ts';
import * as edit from '../secret/edit.ts';
import { decide, type Plan, type Wish } from '../secret/plan.ts';
import { isOurs, type SecretState } from '../secret/state.ts';
import {
  reportCreated,
  reportForeign,
  reportKept,
  reportOtherType,
  reportRefused,
  reportWritten,
  stopsPods,
} from './create-report.ts';
import { recreate } from './recreate.ts';

export interface CreateOptions extends SecretOptions {
  policy: Policy;
  metadata: edit.Metadata;
  /** Only if a flag gave it. */
  type: string | undefined;
  adopt: boolean;
  immediate: boolean;
}

export async function create(run: Run, options: CreateOptions): Promise<SecretState> {
  const reader = new SecretReader(run.store, options);
  const state = await untilDone(run, () => keepSecret(run, reader, options));
  if (state.staged)
    run.log.info('Next: run "patch --promote" with all of the Secret\'s targets, to make the staged certificate live.');
  else if (reader.isNew(state.live))
    run.log.info('Next: run "patch", so that the API server trusts the new certificate.');
  return state;
}

/** One pass of read, decide and write. `called` are the hosts that `ensure` found in its targets. */
export async function keepSecret(
  run: Run,
  reader: SecretReader,
  options: CreateOptions,
  called?: string[],
): Promise<SecretState> {
  const state = await reader.read();
  const { policy } = options;
  const renew = policy.renew === true && !reader.isNew(state?.live) && !reader.isNew(state?.staged);
  const wish: Wish = {
    ...policy,
    hosts: [...new Set([...policy.hosts, ...(called ?? [])])],
    renew,
    shedHosts: renew && policy.hosts.length > 0,
    immediate: options.immediate,
    yieldToStaged: called !== undefined && reader.isNew(state?.staged),
  };
  if (!state) return createAnew(run, reader, options, wish);

  const skew = clockSkew(state.live, run.clock.now());
  if (skew) run.log.warn(skew);
  if (isOurs(state) || (state.origin === 'foreign' && options.adopt))
    return bringInLine(run, reader, options, state, wish);
  reportForeign(run, state, options, wish);
  return state;
}

async function createAnew(run: Run, reader: SecretReader, options: CreateOptions, wish: Wish): Promise<SecretState> {
  const { name, namespace } = options.ref;
  const blank = reader.inspect({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace },
    type: options.type ?? 'Opaque',
  });
  const secret = await carryOut(run, blank, decide(blank, wish, run.clock.now()));
  const state = reader.inspect(await run.store.create(edit.withMetadata(secret, options.metadata)));
  reportCreated(run, state);
  return state;
}

async function bringInLine(
  run: Run,
  reader: SecretReader,
  options: CreateOptions,
  state: SecretState,
  wish: Wish,
): Promise<SecretState> {
  const plan = decide(state, wish, run.clock.now());
  const next = edit.withMetadata(await carryOut(run, state, plan), options.metadata);
  const changes = differs(state, next, options);
  const works = stopsPods(state, plan, options) === undefined;
  const otherType = options.type !== state.type ? options.type : undefined;

  let outcome: KubeObject | Failure = state.secret;
  if (state.secret.immutable === true) {
    if (changes) outcome = new Failure('rejected', 'It is immutable.');
  } else if (changes || otherType) {
    // With nothing to write, a trial still tells a chart that may update from one that means the Secret to be
    // recreated.
    const how = { trial: !changes, optional: otherType !== undefined || works };
    outcome = await orFailure(run.store.update(state.secret, next, how), 'denied', 'rejected');
  }

  if (otherType && isFailure(outcome, 'denied')) {
    // Whoever may not update could never promote, so no renewal is staged on the way.
    const body = plan.step === 'stage' ? edit.withMetadata(edit.kept(state), options.metadata) : next;
    const recreated = await recreate(run, state, edit.retyped(body, otherType), works);
    if (!(recreated instanceof Failure)) {
      const written = reader.inspect(recreated);
      if (plan.step === 'stage') reportRefused(run, written, plan, options, outcome);
      else if (changes) reportWritten(run, state, plan, written);
      return written;
    }
    outcome = new Failure('denied', `${outcome.problem} Nor can it be recreated. ${recreated.problem}`, outcome.remedy);
  }

  const after = changes && !(outcome instanceof Failure) ? reader.inspect(outcome) : state;
  if (!changes) reportKept(run, state);
  else if (outcome instanceof Failure) reportRefused(run, state, plan, options, outcome);
  else reportWritten(run, state, plan, after);
  if (otherType) reportOtherType(run, after, otherType);
  return after;
}

function differs(state: SecretState, next: KubeObject, { metadata }: CreateOptions): boolean {
  // Our annotation alone is no reason to write a Secret of the Go tool's, which most charts may not do.
  if (state.origin !== 'kube-webhook-certgen') return !isDeepStrictEqual(next, state.secret);
  return !isDeepStrictEqual(next.data, state.secret.data) || edit.withMetadata(state.secret, metadata) !== state.secret;
}

async function carryOut({ clock, log }: Run, state: SecretState, plan: Plan): Promise<KubeObject> {
  const now = clock.now();
  if (plan.step === 'keep') return edit.kept(state);
  if (plan.step === 'promote') return edit.promoted(state);
  if (plan.step === 'discard') return edit.discarded(state, now);
  if (plan.order.hosts.length === 0) {
    throw new Failure(
      'usage',
      `There is no host to make a certificate for, in the flags or in ${state.name}.`,
      'Give --host.',
    );
  }
  log.progress(`Making ${plan.order.keyType} keys`);
  const generation = await issue(plan.order, now);
  return (plan.step === 'stage' ? edit.staged : edit.replaced)(state, generation, now);
}
