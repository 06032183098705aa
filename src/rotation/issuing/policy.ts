// Combines the flags, the targets and the memory into the requirements for the Secret's certificate.

import { formatDuration } from '../../common/time.ts';
import type { Options } from '../../options/flags.ts';
import { NO_CA_SECRET } from '../../options/value-parsers.ts';
import type { Certificate } from '../../pki/certificate.ts';
import type { Signer } from '../../pki/signer.ts';
import { certificateRequestFor, type IssuingPolicy, planSecret, renewBeforeFailure } from '../../secret/plan.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import { calledHosts, type Target } from '../../targets/selection.ts';
import { type Notice, problem, type StepContext } from '../step/index.ts';
import { appearedDuringRun, type RunHistory, type SecretMemory, wasIssuedForHosts } from './memory.ts';

export interface SecretRequest {
  /** The CA of --ca-secret. */
  signer: Signer | undefined;
  /** If true, a renewed certificate goes live at once instead of being staged. */
  immediate?: boolean | undefined;
  /** The targets that `ensure` has read. `create` reads none. */
  targets?: Target[] | undefined;
  /** The CAs in the Secret that those targets must not trust again. */
  revokedCas?: Certificate[] | undefined;
}

export interface PolicyMemory {
  secret: SecretMemory;
  run: RunHistory;
}

export function issuingPolicy(
  options: Options,
  state: SecretState,
  { signer, immediate, targets, revokedCas }: SecretRequest,
  { secret, run }: PolicyMemory,
): IssuingPolicy {
  // --renew is satisfied once, not again by each round.
  const hasNewPair = [state.live, state.staged].some((pair) => pair?.cert && appearedDuringRun(run, pair));
  const renew = options.renew === true && !hasNewPair;
  const hosts = [...new Set([...options.host, ...calledHosts(targets ?? [])])];
  return {
    ...options,
    hosts,
    renew,
    replaceHosts: renew && options.host.length > 0,
    immediate,
    revokedCas,
    signer: options.caSecret === NO_CA_SECRET && state.signer ? 'none' : signer,
    latestExpiry: (signer ?? state.signer)?.notAfter,
    recordedLifetime: (state.live.chain.length > 0 ? state : (secret.lastComplete ?? state)).signer?.lifetime,
    template: secret.lastComplete?.live,
    // Only `ensure`, which is the command that has targets, goes on to promote such a pair.
    stagedSinceRunBegan: targets !== undefined && appearedDuringRun(run, state.staged),
    justIssued: wasIssuedForHosts(run, state.live, hosts),
  };
}

/** Returns true if this run would replace a certificate that still works. */
export function wouldRenew(
  { options, clock }: Pick<StepContext, 'options' | 'clock'>,
  state: SecretState,
  request: SecretRequest,
  memory: PolicyMemory,
): boolean {
  if (!mayModify(state) && !options.adopt) return false;
  const { step } = planSecret(
    state,
    issuingPolicy(options, state, { signer: request.signer, targets: request.targets ?? [] }, memory),
    clock,
  );
  return step === 'stage' || (step === 'keep' && state.staged !== undefined);
}

/**
 * Replaces a --renew-before that does not fit the inherited lifetime with the default window. The returned problem ends a
 * single run with a usage error. A loop meets the case when someone else changes the lifetime, and goes on renewing.
 */
export function withUsableWindow(
  state: SecretState,
  policy: IssuingPolicy,
): { policy: IssuingPolicy; notices: Notice[] } {
  const { lifetime } = certificateRequestFor(state, policy);
  const { renewBefore } = policy;
  const failure = renewBeforeFailure(lifetime, renewBefore);
  if (!failure) return { policy, notices: [] };
  const unusable = problem(
    (renewBefore ?? 0) < lifetime / 2 ? 'renew-before-too-short' : 'renew-before-too-long',
    `${failure.problem} The certificate in ${state.name} is valid for ${formatDuration(lifetime)}, and is renewed in the last third of that time instead.`,
    `${failure.remedy} If another process has changed the lifetime, give both processes the same flags.`,
  );
  return { policy: { ...policy, renewBefore: undefined }, notices: [{ ...unusable, failure }] };
}
