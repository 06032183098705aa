// Keeps a key untrusted after --drop-previous has revoked it. A restored backup brings the key's CA back into the Secret,
// so the record of revoked CAs is on the targets.

import { Failure } from '../common/failure.ts';
import { suggestedCommand } from '../options/options.ts';
import { createBundleParser, excludeCertificates, shortFingerprint } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { isRevoked } from '../secret/checks.ts';
import { dropCas } from '../secret/edit.ts';
import { mayModify, type SecretState } from '../secret/state.ts';
import { deployedEntryFor, type Target } from '../targets/selection.ts';
import { updateIfAllowed } from './refusal.ts';
import type { Run } from './run.ts';

/**
 * Returns the Secret's CAs that a target has recorded as revoked. A CA that someone has put back into that target does
 * not count, because a working webhook may depend on it.
 */
export function revokedCas({ bundle }: SecretState, targets: Target[]): Certificate[] {
  const parse = createBundleParser();
  const revoked = targets.flatMap((target) => {
    const entries = target.entries.flatMap((entry) => deployedEntryFor(target, entry) ?? []);
    const recorded = bundle.cas.filter((ca) => entries[0]?.revokedCaIds.includes(shortFingerprint(ca)));
    if (recorded.length === 0) return [];
    const trusted = entries.flatMap((entry) => parse(entry.bundle));
    return excludeCertificates(recorded, trusted);
  });
  return [...new Set(revoked)];
}

/** Throws if injecting the Secret's bundle would make the targets trust a revoked key again. */
export function checkLiveNotRevoked(
  { cliOptions }: Pick<Run, 'cliOptions'>,
  state: SecretState,
  revoked: Certificate[],
): void {
  if (!isRevoked(state.live, revoked)) return;
  const problem = `${state.name} holds a key that --drop-previous has revoked, probably because the Secret was restored from a backup. Its CA was not injected, so calls to a server that loads this Secret will fail.`;
  const replace = mayModify(state)
    ? `To replace the certificate, run "${suggestedCommand(cliOptions, 'ensure')}" with permission to update the Secret.`
    : 'Issue a new certificate from a new CA with the tool that manages the Secret, or run "ensure --adopt".';
  const remedy = `${replace} If the key did not leak and you want to trust it again, remove the annotation webhook-certgen/shared from the targets.`;
  throw new Failure('input', problem, remedy);
}

/** Removes revoked CAs from the Secret's bundle, which other clients may trust, and which a new target would get. */
export async function removeRevokedCas(run: Run, state: SecretState, revoked: Certificate[]): Promise<SecretState> {
  const present = excludeCertificates(state.bundle.cas, revoked).length < state.bundle.cas.length;
  if (!present || !mayModify(state) || isRevoked(state.live, revoked)) return state;
  const stored = await updateIfAllowed(run, state.secret, dropCas(state, revoked));
  if (stored instanceof Failure) return state;
  run.log.changed(state.name, 'update', `${state.name} by removing the CAs that --drop-previous has revoked.`);
  return run.secretReader.parseSecret(stored);
}
