import { formatTime } from '../common/time.ts';
import type { TargetKind } from '../kube/kinds.ts';
import { nameOf, type Ref } from '../kube/objects.ts';
import type { ReasonCode } from '../secret/checks.ts';
import type { Claim } from '../targets/entries.ts';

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
  | 'server-unknown-certificate';

/** What mends a finding. output/ makes a command of it. */
export type Remedy = 'renew' | 'patch' | 'find-target' | 'look-again' | 'probe-again' | 'restart' | 'unclaim';

export interface Finding {
  code: FindingCode;
  /** An error means that calls fail or will. */
  severity: 'error' | 'warning';
  problem: string;
  remedy?: Remedy | undefined;
  /** What it is about. */
  ref?: Ref | undefined;
}

export function claimed(target: Ref, { annotation, injector }: Claim): string {
  return `${nameOf(target)} has the annotation ${annotation}, so ${injector} writes its caBundle too, and the last to write wins.`;
}

export function notStarted(start: number): string {
  return `The certificate is not valid before ${formatTime(start)}, which is still to come. Check this machine's clock, and that of the one that made it.`;
}

/** Of a target with no entry. */
export const IDLE: Record<TargetKind, string> = {
  ValidatingWebhookConfiguration: 'has no webhooks',
  MutatingWebhookConfiguration: 'has no webhooks',
  APIService: 'is served by the API server itself',
  CustomResourceDefinition: 'has no conversion webhook',
};
