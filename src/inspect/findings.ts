import type { Failure, FailureCode } from '../common/failure.ts';
import { nameOf, type Ref } from '../kube/objects.ts';
import type { ReasonCode } from '../secret/checks.ts';

export type FindingCode =
  | ReasonCode
  | 'unreadable'
  | 'secret-missing'
  | 'key-missing'
  | 'renewal-staged'
  | 'clock-skew'
  | 'target-missing'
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
  | 'renew-before-too-long';

/** What mends a finding. output/ makes a command of it. */
export type Remedy =
  | 'renew'
  | 'renew-now'
  | 'patch'
  | 'drop'
  | 'restart'
  | 'find-target'
  | 'find-callers'
  | 'find-service'
  | 'find-pods'
  | 'look-again'
  | 'probe-again'
  | 'name-targets'
  | 'shorten-window'
  | 'unclaim';

export interface Finding {
  code: FindingCode;
  /** An error means that calls fail or will. */
  severity: 'error' | 'warning';
  problem: string;
  remedy?: Remedy | undefined;
  /** What it is about. */
  ref?: Ref | undefined;
  /** The name of the entry of `ref`, which `problem` then leaves out. */
  entry?: string | undefined;
}

export function error(code: FindingCode, problem: string, remedy?: Remedy, ref?: Ref): Finding {
  return { code, severity: 'error', problem, remedy, ref };
}

export function warning(code: FindingCode, problem: string, remedy?: Remedy, ref?: Ref): Finding {
  return { code, severity: 'warning', problem, remedy, ref };
}

export function isHealthy(findings: readonly Finding[]): boolean {
  return findings.every(({ severity }) => severity !== 'error');
}

export function isComplete(findings: readonly Finding[]): boolean {
  return findings.every(({ code }) => code !== 'unreadable');
}

/** A part that cannot be read is a finding, and the rest is still reported. */
export const UNREADABLE: FailureCode[] = [
  'connection',
  'unavailable',
  'unauthorized',
  'denied',
  'rejected',
  'conflict',
  'timeout',
];

/** A `ref` with no name is a whole kind. */
export function unreadable(ref: Ref, { message }: Failure): Finding {
  const what = ref.name ? nameOf(ref) : `The list of ${ref.kind}s${ref.namespace ? ` in ${ref.namespace}` : ''}`;
  return error('unreadable', `${what} cannot be read. ${message}`, 'look-again', ref.name ? ref : undefined);
}

export function unreachable({ problem }: Failure): Finding {
  return warning('server-unreachable', problem, 'probe-again');
}
