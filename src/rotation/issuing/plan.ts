// Decides what the Secret should hold, and issues the certificate that it needs. Nothing is written here.

import { Failure } from '../../common/failure.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { type CertificateRequest, type IssuedCertificate, issueCertificate } from '../../pki/issue.ts';
import { isBundleFull } from '../../secret/ca-retention.ts';
import { clockSkewWarning, coversAnyHost } from '../../secret/checks.ts';
import { liveValidity, renewalTime } from '../../secret/deadlines.ts';
import * as edit from '../../secret/edit.ts';
import { withSkippedPromotion } from '../../secret/live-annotation.ts';
import { certificateRequestFor, type IssuingPolicy, planSecret, type SecretPlan } from '../../secret/plan.ts';
import { mayModify, type SecretState, withOccupiedKeys } from '../../secret/state.ts';
import { calledHosts } from '../../targets/selection.ts';
import { findCasInUse, type ProbeHistory } from '../servers/index.ts';
import {
  currentConflict,
  type Notice,
  ProblemFailure,
  type StepContext,
  type StepResult,
  warning,
  withSighting,
} from '../step/index.ts';
import { checkCertificateResource } from './adoption.ts';
import { nextReplacementTime, type SecretConflicts, shouldRestore, whyDisputed } from './conflicts.ts';
import { findDependentTargets } from './dependent-targets.ts';
import { blankSecret, throwIfOwnerWillRecreate, withKeyNames } from './lost-secret.ts';
import { issuingPolicy, type PolicyMemory, type SecretRequest, withUsableWindow, wouldRenew } from './policy.ts';
import { checkSignedCertificate, reportMissingFlag } from './signer.ts';
import { withCurrentSigner } from './signer-bundle.ts';
import { describeUnmanagedSecret } from './unmanaged-secret.ts';

export interface SecretWrite {
  /**
   * An `update` may turn out to change nothing. `none` is for a Secret that another tool manages, and `wait` for one that
   * --adopt cannot take over yet.
   */
  action: 'create' | 'update' | 'none' | 'wait';
  /** The Secret as it was read, or a blank one if it does not exist. */
  state: SecretState;
  plan: SecretPlan;
  /** The Secret as the plan leaves it. */
  next: KubeObject;
  /** True if the plan brings back the private key that the Secret had before it was deleted or emptied. */
  isRestored?: boolean;
  /** This is set if the plan undoes the work of another writer, and says how that writer's certificate differs. */
  dispute?: string | undefined;
}

interface PlanningMemory extends PolicyMemory {
  secretConflicts: SecretConflicts;
  probes: ProbeHistory;
}

type Planned<Write = SecretWrite> = StepResult<Partial<Omit<PlanningMemory, 'secret'>>> & { write: Write };

/** `found` is undefined if the Secret does not exist. */
export async function planSecretWrite(
  context: StepContext,
  found: SecretState | undefined,
  request: SecretRequest,
  memory: PlanningMemory,
): Promise<Planned> {
  const { options, clock } = context;
  if (!found || found.origin === 'placeholder') throwIfOwnerWillRecreate(options, memory.secret);
  if (!found) {
    const blank = withKeyNames(context, blankSecret(options, memory.secret), request, memory.secret);
    const planned = await planCertificates(context, blank, request, memory);
    return { ...planned, write: { ...planned.write, action: 'create' } };
  }

  const notices: Notice[] = [];
  const staging = await decideStaging(context, found, request, memory);
  notices.push(...staging.notices);
  if (options.adopt && (found.origin === 'foreign' || wouldRenew(context, found, request, memory))) {
    const adoption = await checkCertificateResource(context, found);
    notices.push(...adoption.notices);
    // A Secret that was adopted while its Certificate still exists is treated as cert-manager's too.
    if (adoption.mustWait)
      return { write: noWrite('wait', { ...found, origin: 'foreign', staged: undefined }), notices };
  }
  const skew = clockSkewWarning(found.live, clock);
  if (skew) notices.push(warning(skew));
  if (!mayModify(found) && !(found.origin === 'foreign' && options.adopt)) {
    notices.push(describeUnmanagedSecret(context, found, issuingPolicy(options, found, request, memory)));
    return { write: noWrite('none', found), notices };
  }

  const state = withKeyNames(context, withOccupiedKeys(found), request, memory.secret);
  const planned = await planCertificates(context, state, { ...request, immediate: staging.immediate }, memory);
  notices.push(...(planned.notices ?? []));
  return { ...planned, notices, write: { ...planned.write, action: 'update' } };
}

function noWrite(action: 'none' | 'wait', state: SecretState): SecretWrite {
  return { action, state, plan: { step: 'keep' }, next: state.secret };
}

/** `ensure` skips the staging only if nothing relies on the live certificate, as with --live after a Service was renamed. */
async function decideStaging(
  context: StepContext,
  state: SecretState,
  request: SecretRequest,
  memory: PolicyMemory,
): Promise<{ immediate: boolean; notices: Notice[] }> {
  const { targets = [], immediate = false } = request;
  const called = calledHosts(targets);
  if (called.length === 0 || coversAnyHost(state.live, called)) return { immediate, notices: [] };
  const { dependents, notices = [] } = await findDependentTargets(context, state, request, memory);
  return { immediate: dependents?.length === 0, notices };
}

type CertificatesPlanned = Planned<Omit<SecretWrite, 'action'>>;

async function planCertificates(
  context: StepContext,
  state: SecretState,
  request: SecretRequest,
  memory: PlanningMemory,
): Promise<CertificatesPlanned> {
  const { options, clock } = context;
  const now = clock.now();
  const { policy, notices } = withUsableWindow(state, issuingPolicy(options, state, request, memory));
  const plan = planSecret(state, policy, clock);
  if (state.signer && !options.caSecret && plan.step !== 'promote' && plan.step !== 'keep')
    return { write: keep(state), notices: [...notices, ...reportMissingFlag(state, plan)] };

  const dispute = whyDisputed(state, policy, plan, clock);
  const conflict = currentConflict(memory.secretConflicts.replaced, now);
  if (dispute && conflict && now < nextReplacementTime(conflict)) {
    const secretConflicts = { ...memory.secretConflicts, replaced: withSighting(conflict, now, dispute) };
    return { write: keep(state), notices, nextWorkAt: nextReplacementTime(conflict), memory: { secretConflicts } };
  }
  const planned = await applyPlan(context, { state, plan, policy }, request, memory);
  const { next, probes } = await withCurrentSigner(
    context,
    {
      before: state,
      planned: planned.write.next,
      request: certificateRequestFor(state, policy),
      targets: request.targets ?? [],
    },
    planned.memory?.probes ?? memory.probes,
  );
  return { ...planned, notices, write: { ...planned.write, dispute, next }, memory: { ...planned.memory, probes } };
}

function keep(state: SecretState): CertificatesPlanned['write'] {
  return { state, plan: { step: 'keep' }, next: edit.keepCertificates(state) };
}

async function applyPlan(
  context: StepContext,
  { state, plan, policy }: { state: SecretState; plan: SecretPlan; policy: IssuingPolicy },
  request: SecretRequest,
  memory: PlanningMemory,
): Promise<CertificatesPlanned> {
  const now = context.clock.now();
  if (plan.step === 'keep') return { write: keep(state), nextWorkAt: nextRenewalTime(state, policy, now) };
  if (plan.step === 'promote') return { write: { state, plan, next: edit.promoteStaged(state, now) } };
  if (plan.step !== 'discard') return planNewCertificate(context, { state, plan, policy }, request, memory);
  const { cas, history } = await findCasToRetain(context, state, request, memory.probes);
  return { write: { state, plan, next: edit.discardStaged(state, now, cas) }, memory: { probes: history } };
}

function nextRenewalTime(state: SecretState, { renewBefore }: IssuingPolicy, now: number): number | undefined {
  const validity = liveValidity(state);
  const renewAt = validity && renewalTime(validity, renewBefore);
  return renewAt !== undefined && renewAt > now ? renewAt : undefined;
}

interface NewCertificatePlan {
  state: SecretState;
  plan: Extract<SecretPlan, { request: CertificateRequest }>;
  policy: IssuingPolicy;
}

async function planNewCertificate(
  context: StepContext,
  { state, plan, policy }: NewCertificatePlan,
  request: SecretRequest,
  { secret, secretConflicts, run, probes }: PlanningMemory,
): Promise<CertificatesPlanned> {
  const { clock } = context;
  const { targets = [] } = request;
  const lost = state.live.chain.length === 0 ? secret.lastComplete : undefined;
  const isRestored = lost !== undefined && shouldRestore(lost, secretConflicts, targets, policy, clock);
  const content = isRestored ? { ...lost.live, ca: lost.bundle.pem } : await issue(context, state, plan.request);
  const issued = isRestored ? run.issued : new Map(run.issued).set(content.cert, plan.request.hosts);

  const inUse = await findCasToRetain(context, state, request, probes);
  const store = plan.step === 'stage' ? edit.stageCertificate : edit.replaceCertificate;
  const stored = store(state, content, clock.now(), inUse.cas);
  // Without a CA in the Secret there is nothing to record, because the entries then keep the old CA as a sign of the loss.
  const isRepair = plan.step === 'replace' && !plan.liveIsUsable && state.bundle.cas.length > 0;
  return {
    write: { state, plan, isRestored, next: isRepair ? withSkippedPromotion(stored, true) : stored },
    memory: { run: { ...run, issued }, probes: inUse.history },
  };
}

/** Probes the servers if the bundle is about to lose a CA, either to its size limit or with a discarded certificate. */
async function findCasToRetain(
  context: StepContext,
  state: SecretState,
  { targets = [] }: SecretRequest,
  history: ProbeHistory,
): Promise<{ cas: Certificate[]; history: ProbeHistory }> {
  const losesCa = state.staged !== undefined || isBundleFull(state, context.clock.now());
  return findCasInUse(context, state, losesCa ? targets : [], history);
}

async function issue(
  context: StepContext,
  { name }: SecretState,
  request: CertificateRequest,
): Promise<IssuedCertificate> {
  if (request.hosts.length === 0) {
    const failure = new Failure(
      'usage',
      `Cannot generate a certificate, because there is no host in the flags or in ${name}.`,
      'Add --host with the DNS name of the server, such as SERVICE.NAMESPACE.svc. The Secret can then be created before a target calls the server.',
    );
    throw new ProblemFailure(failure, 'no-host');
  }
  context.log.progress(`Generating ${request.keyType} keys`);
  const issued = await issueCertificate(request, context.clock.now());
  checkSignedCertificate(context, issued);
  return issued;
}
