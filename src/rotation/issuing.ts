// Turns the flags and the memory into a plan for the Secret's certificates, and issues the certificate that it needs.

import { Failure } from '../common/failure.ts';
import { formatDuration } from '../common/time.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Certificate } from '../pki/certificate.ts';
import { type CertificateRequest, type IssuedCertificate, issueCertificate } from '../pki/issue.ts';
import { isBundleFull } from '../secret/ca-retention.ts';
import * as edit from '../secret/edit.ts';
import {
  certificateRequestFor,
  checkRenewBefore,
  type IssuingPolicy,
  planSecret,
  type SecretPlan,
} from '../secret/plan.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import { calledHosts, type Target } from '../targets/selection.ts';
import { contentToRestore, givesWayUntil, whyDisputed } from './conflicts.ts';
import type { Run } from './run.ts';
import { findCasInUse } from './server-probes.ts';

export interface SecretRequest {
  /** If true, a renewed certificate goes live at once instead of being staged. */
  immediate?: boolean;
  /** The targets that `ensure` has read. `create` reads none. */
  targets?: Target[];
  /** The CAs in the Secret that those targets must not trust again. */
  revokedCas?: Certificate[];
}

export interface PlannedSecret {
  plan: SecretPlan;
  /** The Secret as the plan leaves it. Nothing has been written yet. */
  next: KubeObject;
  /** This is set if the plan undoes the work of another writer, and says how that writer's certificate differs. */
  dispute?: string | undefined;
}

export function issuingPolicy(run: Run, state: SecretState, request: SecretRequest): IssuingPolicy {
  const { options, secretReader, memory } = run;
  const { immediate, targets, revokedCas } = request;
  // --renew is satisfied once, not again by each retry.
  const hasNewPair = [state.live, state.staged].some((pair) => pair?.cert && secretReader.appearedDuringRun(pair));
  const renew = options.renew === true && !hasNewPair;
  const hosts = [...new Set([...options.host, ...calledHosts(targets ?? [])])];
  return {
    ...options,
    hosts,
    renew,
    replaceHosts: renew && options.host.length > 0,
    immediate,
    revokedCas,
    template: memory.lastSecret?.live,
    // Only `ensure`, which is the command that has targets, goes on to promote such a pair.
    stagedSinceRunBegan: targets !== undefined && secretReader.appearedDuringRun(state.staged),
    justIssued: secretReader.hasIssued(state.live, hosts),
  };
}

/** Returns true if this run would replace a certificate that still works. */
export function wouldRenew(run: Run, state: SecretState, targets: Target[] = []): boolean {
  if (!mayModify(state) && !run.options.adopt) return false;
  const { step } = planSecret(state, issuingPolicy(run, state, { targets }), run.clock);
  return step === 'stage' || (step === 'keep' && state.staged !== undefined);
}

export async function planAndIssue(run: Run, state: SecretState, request: SecretRequest): Promise<PlannedSecret> {
  const { memory, clock } = run;
  const policy = withUsableWindow(run, state, issuingPolicy(run, state, request));
  const plan = planSecret(state, policy, clock);
  const dispute = whyDisputed(state, policy, plan, clock);
  if (dispute && clock.now() < givesWayUntil(memory, state)) {
    run.dueTimes.push(givesWayUntil(memory, state));
    memory.noteConflict('certificate-replaced', state.name, clock.now(), dispute, false);
    return { plan: { step: 'keep' }, next: edit.keepCertificates(state) };
  }
  if (plan.step === 'keep') return { plan, next: edit.keepCertificates(state) };
  if (plan.step === 'promote') return { plan, next: edit.promoteStaged(state, clock.now()) };
  if (plan.step === 'discard') return { plan, dispute, next: edit.discardStaged(state, clock.now()) };

  const restored = state.live.chain.length === 0 && contentToRestore(memory, policy, clock);
  const issued = restored ? { ...restored.live, ca: restored.bundle.pem } : await issue(run, state, plan.request);
  // The limit on the size of the bundle must not remove a CA that a server needs.
  const { targets } = request;
  const casInUse = targets && isBundleFull(state, clock.now()) ? await findCasInUse(run, state, targets) : [];
  const store = plan.step === 'stage' ? edit.stageCertificate : edit.replaceCertificate;
  return { plan, dispute, next: store(state, issued, clock.now(), casInUse) };
}

/**
 * A --renew-before that is as long as the lifetime would make every new certificate due at once. A single run refuses
 * that flag. A loop meets the case when someone else shortens the lifetime, and must still renew the certificate.
 */
function withUsableWindow(
  { options, problems }: Pick<Run, 'options' | 'problems'>,
  state: SecretState,
  policy: IssuingPolicy,
): IssuingPolicy {
  const { lifetime } = certificateRequestFor(state, policy);
  const { renewBefore = 0 } = policy;
  if (!options.interval) checkRenewBefore(lifetime, renewBefore);
  if (renewBefore < lifetime) return policy;
  problems.warn(
    'renew-before-too-long',
    `--renew-before (${formatDuration(renewBefore)}) is not shorter than the lifetime of the certificate in ${state.name} (${formatDuration(lifetime)}), so the certificate is renewed in the last third of its lifetime instead.`,
    'Use a shorter --renew-before, or set the lifetime with --validity. If another process has shortened the lifetime, give both processes the same flags.',
  );
  return { ...policy, renewBefore: undefined };
}

async function issue(run: Run, { name }: SecretState, request: CertificateRequest): Promise<IssuedCertificate> {
  const { options, secretReader, problems, log, clock } = run;
  if (request.hosts.length === 0) {
    const failure = new Failure(
      'usage',
      `Cannot generate a certificate, because there is no host in the flags or in ${name}.`,
      'Add --host with the DNS name of the server, such as SERVICE.NAMESPACE.svc. The Secret can then be created before a target calls the server.',
    );
    throw options.interval ? problems.fail(failure, 'no-host') : failure;
  }
  log.progress(`Generating ${request.keyType} keys`);
  const issued = await issueCertificate(request, clock.now());
  secretReader.recordIssued(issued, request);
  return issued;
}
