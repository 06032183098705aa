// The structure of a report. Scripts depend on these fields in the JSON output, so add fields but never rename one.

import type { KeyLayout } from '../../secret/layout.ts';
import type { SecretOrigin } from '../../secret/state.ts';
import type { FailurePolicy } from '../../targets/entries.ts';
import type { Basis } from '../evaluate/entry.ts';
import type { EvaluatedEntry } from '../evaluate/evaluate.ts';
import type { SecretCondition, ServedCertificate } from '../evaluate/named-secret.ts';
import type { Verdict } from '../evaluate/verify-certificate.ts';
import type { Finding } from '../findings.ts';

export interface CertificateReport {
  hosts: string[];
  keyType: string;
  fingerprint: string;
  notBefore: string;
  expires: string;
  renewAt: string;
}

export interface CaReport {
  fingerprint: string;
  expires: string;
  role: 'live' | 'staged' | 'earlier' | 'listed';
}

export interface SecretReport extends Partial<CertificateReport> {
  namespace: string;
  name: string;
  state: SecretCondition;
  origin?: SecretOrigin;
  keys?: KeyLayout;
  cas?: CaReport[];
  staged?: CertificateReport | undefined;
}

export interface EntryReport {
  name: string;
  host: string | undefined;
  verdict: Verdict;
  /** This is false if a finding of the entry is an error. */
  healthy: boolean;
  /** An APIService and a conversion webhook always fail closed. */
  failurePolicy: FailurePolicy;
  basis: Basis;
  /** The Secret that holds the serving certificate, as namespace/name. */
  secret: string | undefined;
  expires: string | undefined;
}

export interface TargetReport {
  kind: string;
  name: string;
  state: 'found' | 'missing' | 'unreadable';
  entries: EntryReport[];
}

export interface ProbeReport {
  address: string;
  pod?: string | undefined;
  serves: ServedCertificate;
  fingerprint?: string | undefined;
}

export interface FindingReport extends Pick<Finding, 'code' | 'severity'> {
  object: string | undefined;
  message: string;
  /** The commands that the message contains. */
  commands: string[];
}

/** The result of one check, which every output format is made from. */
export interface Report {
  /** This is set with --secret-name. */
  secret: SecretReport | undefined;
  targets: TargetReport[];
  /** This is set with --secret-name and --probe=HOST:PORT. */
  probe: ProbeReport | undefined;
  /** This is set with --secret-name and --probe=auto. */
  probes: ProbeReport[] | undefined;
  /** The JSON output has each of these as a FindingReport. */
  findings: Finding[];
  /** The text format and --wait need these details, which are not in the JSON output. */
  entries: EvaluatedEntry[];
}
