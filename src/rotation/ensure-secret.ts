// Makes the Secret hold a valid certificate: reads the Secret, plans what to change, and writes it.

import { Failure } from '../common/failure.ts';
import { withValue } from '../common/json.ts';
import { quoteList } from '../common/text.ts';
import { DAY, formatDuration } from '../common/time.ts';
import { requestedKeys, secretRefOf } from '../options/options.ts';
import type { CertificateRequest } from '../pki/issue.ts';
import { type CertificatePolicy, clockSkewWarning, whyNoCa, whyRenewalDue, whyUnusable } from '../secret/checks.ts';
import * as edit from '../secret/edit.ts';
import { formatLayout, LAYOUT_ANNOTATION, layoutKeys } from '../secret/layout.ts';
import {
  mayModify,
  nonBlankKeys,
  notManagedMessage,
  outdatedKeys,
  type SecretState,
  unmanagedCopiesWarning,
  withOccupiedKeys,
} from '../secret/state.ts';
import { checkNoUnmanagedCopies, findManagingCertificate, waitForCertificate } from './adoption.ts';
import { issuingPolicy, planAndIssue, type SecretRequest, wouldRenew } from './issuing.ts';
import { checkNotUninstalled, type Owner, readOwner, setOwner } from './owner.ts';
import { logDetails, type Run } from './run.ts';
import { type SecretUpdateResult, updateSecret } from './update-secret.ts';

/** Reads the Secret, and throws if the flags ask for a write that would lose data or leave a stale file in it. */
export async function readSecretToUpdate({ secretReader, options }: Run): Promise<SecretState | undefined> {
  const found = await secretReader.read();
  if (found?.origin === 'foreign' && options.adopt) checkNoUnmanagedCopies(withOccupiedKeys(found));
  const occupiedKeys = found && mayModify(found) ? layoutKeys(found.occupiedKeys) : [];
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
  if (found && run.options.adopt && (found.origin === 'foreign' || wouldRenew(run, found, request.targets))) {
    const certificate = await findManagingCertificate(run, found);
    if (certificate) {
      waitForCertificate(run, found, certificate);
      // A Secret that an earlier release adopted too soon must not be changed any further either.
      return { ...found, origin: 'foreign', staged: undefined };
    }
  }
  const owner = await readOwner(run);
  const wasEmptied = run.memory.lastSecret !== undefined && !found?.live.chain[0];
  const result = found ? await updateExistingSecret(run, found, request) : await createSecret(run, request, owner);
  if (wasEmptied && result.state.live.chain[0])
    run.memory.noteConflict('secret-emptied', result.state.name, run.clock.now());
  const state = owner ? await setOwner(run, result.state, owner) : result.state;
  if (result.unchanged) logUnchanged(run, state);
  return state;
}

function logUnchanged({ deferredLog }: Run, state: SecretState): void {
  const { name, staged } = state;
  if (staged) deferredLog.unchanged(name, `${name} already has a staged certificate.`, logDetails(state, staged));
  else deferredLog.unchanged(name, `The certificate in ${name} is up to date.`, logDetails(state));
}

async function createSecret(run: Run, request: SecretRequest, owner: Owner | undefined): Promise<SecretUpdateResult> {
  const { options, secretReader, memory, store, log } = run;
  checkNotUninstalled(run, owner);
  const { name, namespace } = secretRefOf(options);
  const type = options.secretType ?? memory.lastSecret?.type ?? 'Opaque';
  const blank = secretReader.parseSecret({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type });
  const { next } = await planAndIssue(run, withLastKeyNames(run, blank), request);
  const owned = owner && 'object' in owner ? edit.withOwner(next, owner.object) : next;
  const state = secretReader.parseSecret(await store.create(edit.withMetadata(owned, options)));
  const isRestored = !secretReader.hasIssued(state.live, []);
  const content = isRestored ? 'the CA and certificate that it had before' : 'a new CA and certificate';
  log.changed(state.name, 'create', `${state.name} with ${content}.`, logDetails(state));
  logIfCaIsThrowaway(run);
  return { state };
}

/** Gives a Secret that was deleted or emptied the key names that it had before, because pods read those keys. */
function withLastKeyNames({ memory: { lastSecret }, secretReader }: Run, state: SecretState): SecretState {
  if (!lastSecret || state.origin !== 'placeholder') return state;
  const annotated = withValue(
    state.secret,
    ['metadata', 'annotations', LAYOUT_ANNOTATION],
    formatLayout(lastSecret.layout),
  );
  return { ...state, layout: secretReader.parseSecret(annotated).layout };
}

async function updateExistingSecret(run: Run, found: SecretState, request: SecretRequest): Promise<SecretUpdateResult> {
  const { options, secretReader, memory, log, clock } = run;
  const skew = clockSkewWarning(found.live, clock);
  if (skew) log.warn(skew);
  if (!mayModify(found) && !(found.origin === 'foreign' && options.adopt))
    return reportUnmanagedSecret(run, found, issuingPolicy(run, found, request));

  const state = withLastKeyNames(run, withOccupiedKeys(found));
  const { plan, next: planned, dispute } = await planAndIssue(run, state, request);
  const labelled = edit.withMetadata(planned, options);
  const next = found.origin === 'foreign' ? edit.withoutCertificateOwners(labelled) : labelled;
  const result = await updateSecret(run, { state, plan, next });
  if (found.origin === 'placeholder') logIfCaIsThrowaway(run);
  const wasStored = secretReader.appearedDuringRun(result.state.staged ?? result.state.live);
  if ('request' in plan && wasStored) warnIfLifetimeShrinks(run, state, plan.request);
  if (dispute && result.state.bundle.pem !== state.bundle.pem)
    memory.noteConflict('certificate-replaced', state.name, clock.now(), dispute);
  const copies = 'request' in plan && unmanagedCopiesWarning(state);
  if (copies) log.warn(`${copies.problem} ${copies.remedy}`);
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
  { options, clock, deferredLog }: Run,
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
  if (problems.length > 0) deferredLog.warn(`${problems.join(' ')} ${notManagedMessage(state)}`);
  else
    deferredLog.unchanged(
      name,
      `The certificate in ${name} is up to date. The tool that manages the Secret is responsible for renewing it.`,
      logDetails(state),
    );
  return { state };
}
