// A finding is one error or warning of `status`, with its remedy.

import { groupBy } from '../common/collections.ts';
import type { Failure } from '../common/failure.ts';
import { joinList } from '../common/text.ts';
import { displayName, type ObjectRef } from '../kube/objects.ts';
import type { ReasonCode } from '../secret/checks.ts';
import type { TargetEntry } from '../targets/selection.ts';

export type FindingCode =
  | ReasonCode
  | 'unreadable'
  | 'secret-missing'
  | 'key-missing'
  | 'renewal-staged'
  | 'clock-skew'
  | 'target-missing'
  | 'target-not-selected'
  | 'renewal-overdue'
  | 'target-idle'
  | 'target-claimed'
  | 'bundle-missing'
  | 'bundle-untrusted'
  | 'verification-skipped'
  | 'server-not-reloaded'
  | 'server-unknown-certificate'
  | 'server-unreachable'
  | 'server-not-public'
  | 'extra-ca'
  | 'expires-soon'
  | 'service-missing'
  | 'port-missing'
  | 'no-endpoints'
  | 'not-checked'
  | 'not-ready'
  | 'service-headless'
  | 'server-http2-only'
  | 'server-tls-error'
  | 'apiservice-unavailable'
  | 'secret-unclear'
  | 'stale-copy'
  | 'stray-pod'
  | 'renew-before-too-long';

export interface RemedyStep {
  advice: string;
  /** A shell command that is ready to paste. */
  command?: string | undefined;
  /** A sentence that says what to do after the command. */
  followUp?: string | undefined;
  /** The workloads that the command restarts, in kubectl's form `kind/name`. */
  restarts?: string[];
}

/**
 * A remedy whose steps are not chosen yet, because they depend on the tool that manages the Secret.
 * - `patch`: inject the right CA into the caBundle.
 * - `renew`: replace a certificate that is missing, unusable or due.
 * - `force-renew`: replace a certificate even if it is not due.
 */
export type RequiredAction = 'patch' | 'renew' | 'force-renew';

export interface Finding {
  code: FindingCode;
  /** An error means that calls fail, or will at the next pod start or expiry. */
  severity: 'error' | 'warning';
  problem: string;
  /** The evaluate step replaces every RequiredAction with steps before it returns. */
  remedy?: RemedyStep[] | RequiredAction | undefined;
  /** The object that has the problem. It is undefined if the problem is in the entry itself. */
  ref?: ObjectRef | undefined;
  /** The affected entries. `problem` does not name them. */
  targetEntries?: TargetEntry[];
  /** This is set if the problem is about one pod. The text format reports pods with the same problem together. */
  pod?: AffectedPod | undefined;
}

export interface AffectedPod {
  name: string;
  workload: string | undefined;
  /** The address that was probed, which the problem may quote. */
  address?: string;
}

export function error(code: FindingCode, problem: string, remedy?: Finding['remedy'], ref?: ObjectRef): Finding {
  return { code, severity: 'error', problem, remedy, ref };
}

export function warning(code: FindingCode, problem: string, remedy?: Finding['remedy'], ref?: ObjectRef): Finding {
  return { code, severity: 'warning', problem, remedy, ref };
}

export function isHealthy(findings: readonly Finding[]): boolean {
  return findings.every(({ severity }) => severity !== 'error');
}

/** Returns true if everything that the check needed could be read. */
export function isComplete(findings: readonly Finding[]): boolean {
  return findings.every(({ code }) => code !== 'unreadable');
}

/** Returns the error for a failed read. A `ref` with an empty name stands for the list of its kind. */
export function unreadable(ref: ObjectRef, { message }: Failure): Finding {
  if (ref.name) return error('unreadable', `${displayName(ref)} cannot be read. ${message}`, [], ref);
  const scope = ref.namespace ? ` in namespace ${ref.namespace}` : '';
  return error('unreadable', `${ref.kind}s${scope} cannot be listed. ${message}`, []);
}

/** Replaces the findings that have the same key with the first of them, which then lists the entries of them all. */
export function mergeFindings(
  findings: Finding[],
  keyOf: (finding: Finding) => unknown,
): (Finding & { targetEntries: TargetEntry[] })[] {
  return [...groupBy(findings, keyOf).values()].map((group) => ({
    ...group[0],
    targetEntries: group.flatMap((finding) => finding.targetEntries ?? []),
  }));
}

/** Makes a clause or a noun phrase fit the start of a sentence. */
export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Prefixes the problem with the affected targets and entries, by the names that the API server's errors use too. */
export function problemWithEntries({ problem, targetEntries = [] }: Finding): string {
  const byTarget = groupBy(targetEntries, ({ target }) => displayName(target.ref));
  const locations = [...byTarget].map(([target, group]) => {
    const entryNames = new Set(group.map(({ entry }) => entry.name));
    return `${target} (${joinList([...entryNames])})`;
  });
  return locations.length > 0 ? `${joinList(locations)}: ${problem}` : problem;
}
