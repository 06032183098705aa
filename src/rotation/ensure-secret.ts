// Makes the Secret hold a valid certificate: reads the Secret, plans what to change, and writes it.

import { Failure } from '../common/failure.ts';
import { quoteList } from '../common/text.ts';
import { DAY, formatDuration } from '../common/time.ts';
import type { KubeObject } from '../kube/objects.ts';
import { requestedKeys, secretRefOf } from '../options/options.ts';
import type { Certificate } from '../pki/certificate.ts';
import { type CertificateRequest, issueCertificate } from '../pki/issue.ts';
import { type CertificatePolicy, clockSkewWarning, whyNoCa, whyRenewalDue, whyUnusable } from '../secret/checks.ts';
import * as edit from '../secret/edit.ts';
import { layoutKeys } from '../secret/layout.ts';
import {
  certificateRequestFor,
  checkRenewBefore,
  type IssuingPolicy,
  planSecret,
  type SecretPlan,
} from '../secret/plan.ts';
import {
  isManagedByUs,
  nonBlankKeys,
  notManagedMessage,
  outdatedKeys,
  type SecretState,
  unmanagedCopiesWarning,
  withOccupiedKeys,
} from '../secret/state.ts';
import { checkNoUnmanagedCopies, findManagingCertificate, waitForCertificate } from './adoption.ts';
import { type Owner, readOwner, setOwner } from './owner.ts';
import { logDetails, type Run } from './run.ts';
import { type SecretUpdateResult, updateSecret } from './update-secret.ts';

export interface SecretRequest {
  /** If true, a renewed certificate goes live at once instead of being staged. */
  immediate: boolean;
  /** The hosts that `ensure` found in its targets. `create` reads no targets. */
  calledHosts?: string[];
  /** The CAs in the Secret that those targets must not trust again. */
  revokedCas?: Certificate[];
}

/** Reads the Secret, and throws if the flags ask for a write that would lose data or leave a stale file in it. */
export async function readSecretToUpdate({ secret, options }: Run): Promise<SecretState | undefined> {
  const found = await secret.read();
  if (found?.origin === 'foreign' && options.adopt) checkNoUnmanagedCopies(withOccupiedKeys(found));
  const occupiedKeys = found && isManagedByUs(found) ? layoutKeys(found.occupiedKeys) : [];
  if (!found || occupiedKeys.length === 0 || options.adopt) return found;
  throw new Failure(
    'input',
    `${found.name} already has other data in ${quoteList(occupiedKeys)}, which this run would overwrite.`,
    'Check --ca-name, --cert-name and --key-name. To overwrite the data, add --adopt.',
  );
}

/** `found` is the result of `readSecretToUpdate`. */
export async function ensureSecret(
  run: Run,
  found: SecretState | undefined,
  request: SecretRequest,
): Promise<SecretState> {
  if (found && run.options.adopt && (found.origin === 'foreign' || wouldRenew(run, found, request.calledHosts ?? []))) {
    const certificate = await findManagingCertificate(run, found);
    if (certificate) {
      waitForCertificate(run, found, certificate);
      // A Secret that an earlier release adopted too soon must not be changed any further either.
      return { ...found, origin: 'foreign', staged: undefined };
    }
  }
  const owner = await readOwner(run);
  const policy = issuingPolicy(run, found, request);
  const result = found ? await updateExistingSecret(run, found, policy) : await createSecret(run, policy, owner);
  const state = owner ? await setOwner(run, result.state, owner) : result.state;
  if (result.unchanged) logUnchanged(run, state);
  return state;
}

function logUnchanged({ summary }: Run, state: SecretState): void {
  const { name, staged } = state;
  if (staged) summary.unchanged(name, `${name} already has a staged certificate.`, logDetails(state, staged));
  else summary.unchanged(name, `The certificate in ${name} is up to date.`, logDetails(state));
}

/** Returns true if this run would replace a certificate that still works. */
export function wouldRenew(run: Run, state: SecretState, calledHosts: string[]): boolean {
  if (!isManagedByUs(state) && !run.options.adopt) return false;
  const { step } = planSecret(state, issuingPolicy(run, state, { immediate: false, calledHosts }), run.clock);
  return step === 'stage' || (step === 'keep' && state.staged !== undefined);
}

function issuingPolicy(run: Run, state: SecretState | undefined, request: SecretRequest): IssuingPolicy {
  const { options, secret } = run;
  const { immediate, calledHosts, revokedCas } = request;
  // --renew is satisfied once, not again by each retry.
  const renew = options.renew === true && !secret.isNew(state?.live) && !secret.isNew(state?.staged);
  const hosts = [...new Set([...options.host, ...(calledHosts ?? [])])];
  return {
    ...options,
    hosts,
    renew,
    replaceHosts: renew && options.host.length > 0,
    immediate,
    revokedCas,
    // Only `ensure`, which is the command that knows the called hosts, goes on to promote such a pair.
    stagedSinceRunBegan: calledHosts !== undefined && secret.isNew(state?.staged),
    justIssued: state && secret.hasIssued(state.live, hosts),
  };
}

async function createSecret(run: Run, policy: IssuingPolicy, owner: Owner | undefined): Promise<SecretUpdateResult> {
  const { options, secret, store, log } = run;
  const { name, namespace } = secretRefOf(options);
  const type = options.secretType ?? 'Opaque';
  const blank = secret.parseSecret({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type });
  const filled = await applyPlan(run, blank, planFor(run, blank, policy));
  const owned = owner && 'object' in owner ? edit.withOwner(filled, owner.object) : filled;
  const state = secret.parseSecret(await store.create(edit.withMetadata(owned, options)));
  log.changed(state.name, 'create', `${state.name} with a new CA and certificate.`, logDetails(state));
  logIfCaIsThrowaway(run);
  return { state };
}

async function updateExistingSecret(run: Run, found: SecretState, policy: IssuingPolicy): Promise<SecretUpdateResult> {
  const { adopt } = run.options;
  const skew = clockSkewWarning(found.live, run.clock);
  if (skew) run.log.warn(skew);
  if (!isManagedByUs(found) && !(found.origin === 'foreign' && adopt)) return reportUnmanagedSecret(run, found, policy);

  const state = withOccupiedKeys(found);
  const plan = planFor(run, state, policy);
  const planned = edit.withMetadata(await applyPlan(run, state, plan), run.options);
  const next = found.origin === 'foreign' ? edit.withoutCertificateOwners(planned) : planned;
  const result = await updateSecret(run, { state, plan, next });
  if (found.origin === 'placeholder') logIfCaIsThrowaway(run);
  const wasStored = run.secret.isNew(result.state.staged ?? result.state.live);
  if ('request' in plan && wasStored) warnIfLifetimeShrinks(run, state, plan.request);
  const copies = 'request' in plan && unmanagedCopiesWarning(state);
  if (copies) run.log.warn(`${copies.problem} ${copies.remedy}`);
  return result;
}

/** With -f and without --live, the next run cannot see this CA, and creates another one. */
function logIfCaIsThrowaway({ readsCluster, log }: Run): void {
  if (readsCluster) return;
  log.info(
    'Each run on these manifests generates a new CA. If the Secret is already deployed, add --live to keep its CA.',
  );
}

/** Catches a --validity such as 12m that was meant as months. */
function warnIfLifetimeShrinks({ log }: Run, { name, live }: SecretState, { lifetime }: CertificateRequest): void {
  const before = live.chain[0]?.lifetime ?? 0;
  if (lifetime >= Math.min(DAY, before)) return;
  log.warn(
    `--validity shortens the lifetime of the certificate in ${name} from ${formatDuration(before)} to ${formatDuration(lifetime)}. Calls will fail unless it is renewed in that time. The unit "m" means minutes. For a month, use 30d.`,
  );
}

/** Logs the problems of a Secret that this run may not change, and fails if the Secret has no CA. */
function reportUnmanagedSecret(
  { options, clock, summary }: Run,
  state: SecretState,
  policy: CertificatePolicy,
): SecretUpdateResult {
  const { name, live, bundle, secret } = state;
  const noCa = whyNoCa(bundle);
  if (noCa) {
    const filled = [...nonBlankKeys(state.values, state.layout), ...layoutKeys(state.occupiedKeys)];
    const loss = state.origin === 'foreign' && filled.length > 0 ? ` --adopt overwrites ${quoteList(filled)}.` : '';
    throw new Failure(
      'input',
      `${name} has no CA certificate, because ${noCa.text}.`,
      `If the CA is stored under another key, set --ca-name to that key. ${notManagedMessage(state)}${loss}`,
    );
  }

  const unusable = whyUnusable(live, bundle, clock);
  const due = !unusable && whyRenewalDue(live, bundle, policy, clock.now());
  const missingKeys = outdatedKeys(state, requestedKeys(options));
  const problems = [
    unusable && `${name} is not usable, because ${unusable.text}.`,
    due && `${name} is due for renewal, because ${due.text}.`,
    missingKeys.length > 0 && `${name} is missing ${quoteList(missingKeys)}, which the flags request.`,
    edit.withMetadata(secret, options) !== secret && `${name} is missing labels or annotations that the flags request.`,
  ].filter(Boolean);
  if (problems.length > 0) summary.warn(`${problems.join(' ')} ${notManagedMessage(state)}`);
  else
    summary.unchanged(
      name,
      `The certificate in ${name} is up to date. The tool that manages the Secret is responsible for renewing it.`,
      logDetails(state),
    );
  return { state };
}

function planFor({ clock }: Run, state: SecretState, policy: IssuingPolicy): SecretPlan {
  checkRenewBefore(certificateRequestFor(state, policy).lifetime, policy.renewBefore);
  return planSecret(state, policy, clock);
}

/**
 * Returns the Secret as the plan would leave it, and issues a certificate if the plan needs one. Nothing is written
 * yet.
 */
async function applyPlan({ clock, log, secret }: Run, state: SecretState, plan: SecretPlan): Promise<KubeObject> {
  const now = clock.now();
  if (plan.step === 'keep') return edit.keepCertificates(state);
  if (plan.step === 'promote') return edit.promoteStaged(state, now);
  if (plan.step === 'discard') return edit.discardStaged(state, now);
  if (plan.request.hosts.length === 0)
    throw new Failure(
      'usage',
      `Cannot generate a certificate, because there is no host in the flags or in ${state.name}.`,
      'Set --host to the DNS name of the server, such as SERVICE.NAMESPACE.svc.',
    );
  log.progress(`Generating ${plan.request.keyType} keys`);
  const issued = await issueCertificate(plan.request, now);
  secret.recordIssued(issued, plan.request);
  return (plan.step === 'stage' ? edit.stageCertificate : edit.replaceCertificate)(state, issued, now);
}
