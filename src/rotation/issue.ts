// The step that makes the Secret hold a good certificate.

import type { KubeObject, Ref } from '../kube/objects.ts';
import { futureStart, type Policy, whyDue, whyNoCa, whyUnusable } from '../secret/checks.ts';
import * as edit from '../secret/edit.ts';
import { keysOf } from '../secret/layout.ts';
import { decide, earliestPromotion, type IssuingPolicy, type Plan, requestFor } from '../secret/plan.ts';
import { isOurs, outdatedKeys, type SecretState, withTakenKeys } from '../secret/state.ts';
import type { Done, Shortfall } from './outcomes.ts';
import { type Owner, readOwner, setOwner } from './owner.ts';
import type { Run } from './run.ts';
import type { SecretReader } from './secret-reader.ts';
import { type SecretUpdateOptions, updateSecret } from './update-secret.ts';

export interface CreateOptions extends SecretUpdateOptions {
  policy: Policy;
  adopt: boolean;
  immediate: boolean;
  owner?: Ref | undefined;
}

/** One pass of read, decide and write. `called` are the hosts that `ensure` found in its targets. */
export async function issueIfNeeded(
  run: Run,
  options: CreateOptions,
  reader: SecretReader,
  called?: string[],
): Promise<Done> {
  const owner = options.owner && (await readOwner(run, options.owner));
  const done = await mendSecret(run, options, reader, called, owner);
  return owner ? setOwner(run, reader, done, owner) : done;
}

async function mendSecret(
  run: Run,
  options: CreateOptions,
  reader: SecretReader,
  called: string[] | undefined,
  owner: Owner | undefined,
): Promise<Done> {
  const state = await reader.read();
  const policy = issuingPolicy(options, reader, state, called, run.clock.now());
  if (!state) return createSecret(run, options, reader, policy, owner);

  const start = futureStart(state.live, run.clock.now());
  if (start && !run.clock.authoritative) run.report({ type: 'clock-skew', state, start });
  const mayWrite = isOurs(state) || (state.origin === 'foreign' && options.adopt);
  if (!mayWrite) return leaveToOwner(run, options, state, policy);
  if (keysOf(state.taken).length > 0 && !options.adopt) throw run.failure('input', { type: 'keys-taken', state });

  const adopted = withTakenKeys(state);
  const plan = planFor(run, adopted, policy);
  return updateSecret(run, options, reader, { state: adopted, plan, next: await carryOut(run, reader, adopted, plan) });
}

function issuingPolicy(
  { policy, immediate }: CreateOptions,
  reader: SecretReader,
  state: SecretState | undefined,
  called: string[] | undefined,
  now: number,
): IssuingPolicy {
  const peersReady = !policy.clientAuth || (state?.staged !== undefined && now >= earliestPromotion(state));
  const renew = policy.renew === true && !reader.isNew(state?.live) && !reader.isNew(state?.staged);
  const hosts = [...new Set([...policy.hosts, ...(called ?? [])])];
  return {
    ...policy,
    hosts,
    renew,
    shedHosts: renew && policy.hosts.length > 0,
    immediate: immediate && peersReady,
    yieldToStaged: called !== undefined && reader.isNew(state?.staged),
    justIssued: state && reader.hasIssued(state.live, hosts),
  };
}

async function createSecret(
  run: Run,
  { ref: { name, namespace }, type = 'Opaque', metadata }: CreateOptions,
  reader: SecretReader,
  policy: IssuingPolicy,
  owner: Owner | undefined,
): Promise<Done> {
  const blank = reader.inspect({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type });
  const secret = await carryOut(run, reader, blank, planFor(run, blank, policy));
  const owned = owner && 'object' in owner ? edit.withOwner(secret, owner.object) : secret;
  const state = reader.inspect(await run.store.create(edit.withMetadata(owned, metadata)));
  return { state, outcomes: [{ type: 'created', state }] };
}

function leaveToOwner(run: Run, { asked, metadata }: CreateOptions, state: SecretState, policy: Policy): Done {
  const { live, bundle, secret } = state;
  const reason = whyNoCa(bundle);
  if (reason) throw run.failure('input', { type: 'foreign-without-ca', state, reason });

  const unusable = whyUnusable(live, bundle, run.clock);
  const shortfall: Shortfall = {
    unusable,
    due: unusable ? undefined : whyDue(live, bundle, policy, run.clock.now()),
    missingKeys: outdatedKeys(state, asked),
    lacksMetadata: edit.withMetadata(secret, metadata) !== secret,
  };
  return { state, outcomes: [{ type: 'left-to-owner', state, shortfall }] };
}

function planFor(run: Run, state: SecretState, policy: IssuingPolicy): Plan {
  const { renewBefore } = policy;
  const { lifetime } = requestFor(state, policy);
  // Every new certificate would be due at once.
  if (renewBefore !== undefined && renewBefore >= lifetime)
    throw run.failure('usage', { type: 'renew-before-too-long', renewBefore, lifetime });
  return decide(state, policy, run.clock);
}

async function carryOut(run: Run, reader: SecretReader, state: SecretState, plan: Plan): Promise<KubeObject> {
  const now = run.clock.now();
  if (plan.step === 'keep') return edit.kept(state);
  if (plan.step === 'promote') return edit.promoted(state, now);
  if (plan.step === 'discard') return edit.discarded(state, now);
  if (plan.request.hosts.length === 0) throw run.failure('usage', { type: 'no-host', state });
  run.log.progress(`Making ${plan.request.keyType} keys`);
  // Most runs issue nothing.
  const { issue } = await import('../pki/issue.ts');
  const generation = await issue(plan.request, now);
  reader.noteIssued(generation, plan.request);
  return (plan.step === 'stage' ? edit.staged : edit.replaced)(state, generation, now);
}
