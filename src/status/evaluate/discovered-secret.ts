// Checks the Secret that `status` has found for an entry by itself. With --secret-name, named-secret.ts does that.

import { DAY, formatTime } from '../../common/time.ts';
import { isIssuedByUs } from '../../pki/issue.ts';
import { alarmTime, renewalTime } from '../../secret/deadlines.ts';
import { parseSecret } from '../../secret/state.ts';
import { type Finding, warning } from '../findings.ts';
import { discoveredSecretRemedy, dropCommandStep } from './discovered-secret-remedies.ts';
import type { EntryContext } from './entry-context.ts';
import { extraCaFindings, staleCopyFindings } from './named-secret.ts';
import { findRenewerStep } from './remedies.ts';

/** `callsWork` is false if the entry has an error. The warnings about renewal and extra CAs are then left out. */
export function discoveredSecretFindings(context: EntryContext, callsWork: boolean): Finding[] {
  const { workspace, namedSecret, stored, ambiguity, target, entry, cas } = context;
  if (namedSecret || ambiguity) return [];
  const findings = callsWork ? overdueRenewalFindings(context) : [];
  if (!stored) return findings;

  const state = parseSecret(stored.secret);
  // Another injector, such as cert-manager's, keeps earlier CAs on purpose and would put them back.
  if (callsWork && !target.otherInjector && state.bundle.cas.length > 0)
    findings.push(
      ...extraCaFindings(state, cas, workspace.clock.now(), (advice) =>
        dropCommandStep(workspace, entry, state, advice),
      ),
    );
  return [...findings, ...staleCopyFindings(state)];
}

/**
 * Checks only certificates from webhook-certgen, because other tools' renewal windows are not known. The warning starts
 * halfway through the default window, because a CronJob may run only once a week. The user may have set a shorter window, so
 * the warning also waits for the last three weeks.
 */
function overdueRenewalFindings(context: EntryContext): Finding[] {
  const { workspace, entry, stored, probes } = context;
  const now = workspace.clock.now();
  const leaves = stored ? [stored.leaf] : probes.flatMap(({ chain }) => chain[0] ?? []);
  const leaf = leaves.find(
    (candidate) =>
      isIssuedByUs(candidate) && now >= alarmTime(candidate, undefined, true) && candidate.notAfter - now < 21 * DAY,
  );
  if (!leaf) return [];
  const problem = `The certificate expires at ${formatTime(leaf.notAfter)}. With the default settings, webhook-certgen would have renewed it at ${formatTime(renewalTime(leaf, undefined))}.`;
  const state = stored && parseSecret(stored.secret);
  const renewNow = state ? discoveredSecretRemedy(context, state, 'renew') : [];
  return [
    warning(
      'renewal-overdue',
      problem,
      [findRenewerStep(workspace, entry), ...renewNow],
      entry.service && { kind: 'Service', ...entry.service },
    ),
  ];
}
