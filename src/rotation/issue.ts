// The step that makes the Secret hold a good certificate.

import { Failure } from '../common/failure.ts';
import { quoted } from '../common/text.ts';
import { DAY, formatDuration } from '../common/time.ts';
import type { KubeObject } from '../kube/objects.ts';
import { askedKeys, secretOf } from '../options/options.ts';
import { type CertificateRequest, issue } from '../pki/issue.ts';
import { clockSkew, type Policy, whyDue, whyNoCa, whyUnusable } from '../secret/checks.ts';
import * as edit from '../secret/edit.ts';
import { keysOf } from '../secret/layout.ts';
import {
  checkRenewalWindow,
  decide,
  earliestPromotion,
  type IssuingPolicy,
  type Plan,
  requestFor,
} from '../secret/plan.ts';
import {
  filledKeys,
  isOurs,
  notOurs,
  otherCopies,
  outdatedKeys,
  type SecretState,
  withTakenKeys,
} from '../secret/state.ts';
import { type Owner, readOwner, setOwner } from './owner.ts';
import { logDetails, type Run } from './run.ts';
import { type Mended, updateSecret } from './update-secret.ts';

/** One pass of read, decide and write. `called` are the hosts that `ensure` found in its targets. */
export async function issueIfNeeded(run: Run, called?: string[]): Promise<SecretState> {
  const owner = await readOwner(run);
  const found = await run.secret.read();
  const policy = issuingPolicy(run, found, called);
  const { state: mended, wasRight } = await (found ? mendSecret(run, found, policy) : createSecret(run, policy, owner));
  const state = owner ? await setOwner(run, mended, owner) : mended;

  // Last, since it is left unsaid if the owner has been set.
  const { name, staged } = state;
  if (wasRight && staged)
    run.log.unchanged(name, `${name} already has a staged certificate.`, logDetails(state, staged));
  else if (wasRight) run.log.unchanged(name, `${name} is already right.`, logDetails(state));
  return state;
}

/** Whether a certificate that works is to make way for another. */
export function wouldRenew(run: Run, state: SecretState, called: string[]): boolean {
  if (!isOurs(state) && !run.options.adopt) return false;
  const plan = decide(state, { ...issuingPolicy(run, state, called), immediate: true }, run.clock);
  return plan.step === 'promote' || (plan.step === 'replace' && plan.works);
}

function issuingPolicy(
  { options, secret, clock }: Run,
  state: SecretState | undefined,
  called?: string[],
): IssuingPolicy {
  const peersReady = !options.clientAuth || (state?.staged !== undefined && clock.now() >= earliestPromotion(state));
  const renew = options.renew === true && !secret.isNew(state?.live) && !secret.isNew(state?.staged);
  const hosts = [...new Set([...options.host, ...(called ?? [])])];
  return {
    ...options,
    hosts,
    renew,
    shedHosts: renew && options.host.length > 0,
    immediate: options.immediate && peersReady,
    yieldToStaged: called !== undefined && secret.isNew(state?.staged),
    justIssued: state && secret.hasIssued(state.live, hosts),
  };
}

async function createSecret(run: Run, policy: IssuingPolicy, owner: Owner | undefined): Promise<Mended> {
  const { options, secret, store, log } = run;
  const { name, namespace } = secretOf(options);
  const type = options.secretType ?? 'Opaque';
  const blank = secret.inspect({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type });
  const filled = await carryOut(run, blank, planFor(run, blank, policy));
  const owned = owner && 'object' in owner ? edit.withOwner(filled, owner.object) : filled;
  const state = secret.inspect(await store.create(edit.withMetadata(owned, options)));
  log.changed(state.name, 'create', `${state.name} with a new CA and certificate.`, logDetails(state));
  warnOfNewCa(run);
  return { state };
}

async function mendSecret(run: Run, found: SecretState, policy: IssuingPolicy): Promise<Mended> {
  const { adopt } = run.options;
  const skew = clockSkew(found.live, run.clock);
  if (skew) run.log.warn(skew);
  if (!isOurs(found) && !(found.origin === 'foreign' && adopt)) return leaveToMaker(run, found, policy);
  if (keysOf(found.taken).length > 0 && !adopt) {
    const problem = `${found.name} holds something else under ${quoted(keysOf(found.taken))}, which would be lost.`;
    throw new Failure('input', problem, 'Check --ca-name, --cert-name and --key-name, or overwrite it with --adopt.');
  }

  const state = withTakenKeys(found);
  const plan = planFor(run, state, policy);
  const mended = await updateSecret(run, {
    state,
    plan,
    next: edit.withMetadata(await carryOut(run, state, plan), run.options),
  });
  if (found.origin === 'placeholder') warnOfNewCa(run);
  if ('request' in plan) warnOfShortLife(run, state, plan.request);
  if ('request' in plan || found.origin === 'foreign') warnOfCopies(run, state);
  return mended;
}

function warnOfNewCa({ seesCluster, log }: Run): void {
  if (seesCluster) return;
  log.warn(
    'The manifests held no certificate, so this run made a new CA, as every such run will. That suits a first install. For an upgrade, add --live.',
  );
}

/** As when 12m is meant as months. */
function warnOfShortLife({ log }: Run, { name, live }: SecretState, { lifetime }: CertificateRequest): void {
  const before = live.chain[0]?.lifetime ?? 0;
  if (lifetime >= Math.min(DAY, before)) return;
  log.warn(
    `--validity shortens the certificate in ${name} from ${formatDuration(before)} to ${formatDuration(lifetime)}. Unless it is renewed by then, calls fail. An m is a minute; a month is 30d.`,
  );
}

function warnOfCopies({ log }: Run, state: SecretState): void {
  const copies = otherCopies(state);
  if (copies.length === 0) return;
  log.warn(
    `${state.name} also has its certificate or key under ${quoted(copies)}, which no renewal changes. A server that reads that fails once the old CA is dropped or expires: have it read "${state.live.certName}" and "${state.live.keyName}".`,
  );
}

function leaveToMaker({ options, clock, log }: Run, state: SecretState, policy: Policy): Mended {
  const { name, live, bundle, secret } = state;
  const noCa = whyNoCa(bundle);
  if (noCa) {
    const filled = [...filledKeys(state.values, state.layout), ...keysOf(state.taken)];
    const loss = state.origin === 'foreign' && filled.length > 0 ? ` That overwrites ${quoted(filled)}.` : '';
    throw new Failure(
      'input',
      `${name} has no CA: ${noCa.text}.`,
      `If it is under another key, give --ca-name. ${notOurs(state)}${loss}`,
    );
  }

  const unusable = whyUnusable(live, bundle, clock);
  const due = !unusable && whyDue(live, bundle, policy, clock.now());
  const missingKeys = outdatedKeys(state, askedKeys(options));
  const faults = [
    unusable && `is not usable, because ${unusable.text}`,
    due && `is due for renewal, because ${due.text}`,
    missingKeys.length > 0 && `lacks ${quoted(missingKeys)}, which the flags ask for`,
    edit.withMetadata(secret, options) !== secret && 'lacks labels or annotations that the flags ask for',
  ].filter(Boolean);
  if (faults.length > 0) log.warn(`${name} ${faults.join(', and ')}. ${notOurs(state)}`);
  else log.unchanged(name, `${name} is already right. It is not ours, so its maker renews it.`, logDetails(state));
  return { state };
}

function planFor({ clock }: Run, state: SecretState, policy: IssuingPolicy): Plan {
  checkRenewalWindow(requestFor(state, policy).lifetime, policy.renewBefore);
  return decide(state, policy, clock);
}

async function carryOut({ clock, log, secret }: Run, state: SecretState, plan: Plan): Promise<KubeObject> {
  const now = clock.now();
  if (plan.step === 'keep') return edit.kept(state);
  if (plan.step === 'promote') return edit.promoted(state, now);
  if (plan.step === 'discard') return edit.discarded(state, now);
  if (plan.request.hosts.length === 0)
    throw new Failure(
      'usage',
      `There is no host to make a certificate for, in the flags or in ${state.name}.`,
      'Give --host.',
    );
  log.progress(`Making ${plan.request.keyType} keys`);
  const generation = await issue(plan.request, now);
  secret.noteIssued(generation, plan.request);
  return (plan.step === 'stage' ? edit.staged : edit.replaced)(state, generation, now);
}
