// Keeps a key untrusted after --drop-previous has revoked it. A restored backup brings the key's CA back into the Secret,
// so the record of revoked CAs is on the targets.

import { Failure } from '../../common/failure.ts';
import { displayName } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { suggestedCommand } from '../../options/options.ts';
import { createBundleParser, shortFingerprint } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { isRevoked } from '../../secret/checks.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import { deployedEntryFor, type Target } from '../../targets/selection.ts';
import { withRevokedCaIds } from '../../targets/shared-annotation.ts';
import type { StepResult } from '../step/index.ts';

/** The short fingerprints of the CAs that the targets must not trust again. */
export type RevokedCaIds = ReadonlySet<string>;

/** Each target's record of revoked CAs, by the target's display name. */
export type RevocationMemory = ReadonlyMap<string, readonly string[]>;

/**
 * Returns the CAs that a target has recorded as revoked, now or earlier, because "kubectl replace" removes the record. A CA
 * that someone has put back into that target does not count, because a working webhook may depend on it.
 */
export function findRevokedCas(
  targets: Target[],
  earlier: RevocationMemory,
): StepResult<{ revocations: RevocationMemory }> & { revoked: RevokedCaIds } {
  const parse = createBundleParser();
  const revocations = new Map(earlier);
  const revoked = new Set<string>();
  for (const target of targets) {
    const name = displayName(target.ref);
    const [firstEntry] = target.deployedEntries ?? target.allEntries;
    const recorded = withRevokedCaIds(firstEntry?.revokedCaIds ?? [], earlier.get(name) ?? []);
    if (recorded.length === 0) continue;
    revocations.set(name, recorded);
    const entries = target.entries.flatMap((entry) => deployedEntryFor(target, entry) ?? []);
    const trusted = new Set(entries.flatMap((entry) => parse(entry.bundle)).map(shortFingerprint));
    for (const id of recorded) if (entries.length > 0 && !trusted.has(id)) revoked.add(id);
  }
  return { revoked, memory: { revocations } };
}

export function revokedCasIn({ bundle }: SecretState, revoked: RevokedCaIds): Certificate[] {
  return bundle.cas.filter((ca) => revoked.has(shortFingerprint(ca)));
}

/** Throws if injecting the Secret's bundle would make the targets trust a revoked key again. */
export function throwIfLiveRevoked(cliOptions: Options, secret: SecretState, revoked: RevokedCaIds): void {
  if (!isRevoked(secret.live, revokedCasIn(secret, revoked))) return;
  const problem = `${secret.name} holds a key that --drop-previous has revoked, probably because the Secret was restored from a backup. Its CA was not injected, so calls to a server that loads this Secret will fail.`;
  const replace = mayModify(secret)
    ? `To replace the certificate, run "${suggestedCommand(cliOptions, 'ensure')}" with permission to update the Secret.`
    : 'Issue a new certificate from a new CA with the tool that manages the Secret, or run "ensure --adopt".';
  const remedy = `${replace} If the key did not leak and you want to trust it again, stop any process that runs with --interval, and remove the annotation webhook-certgen/shared from the targets.`;
  throw new Failure('input', problem, remedy);
}
