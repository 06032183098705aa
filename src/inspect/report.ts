// What `status` found. Its JSON output is this structure, and scripts depend on it: add, never rename.
import type { Layout } from '../secret/layout.ts';
import type { Origin } from '../secret/state.ts';
import type { Finding } from './findings.ts';

export interface CertificateReport {
  hosts: string[];
  keyType: string;
  fingerprint: string;
  notBefore: string;
  expires: string;
  renewAt: string;
}

export interface SecretReport extends Partial<CertificateReport> {
  namespace: string;
  name: string;
  state: 'usable' | 'unusable' | 'missing' | 'unreadable';
  origin?: Origin;
  keys?: Layout;
  cas?: { fingerprint: string; expires: string; role: 'live' | 'staged' | 'earlier' }[];
  staged?: CertificateReport | undefined;
}

export type Verdict = 'trusted' | 'no-bundle' | 'untrusted' | 'unverified' | 'host-not-covered' | 'unknown';

export interface TargetReport {
  kind: string;
  name: string;
  state: 'found' | 'missing' | 'unreadable';
  entries: { name: string; host: string | undefined; verdict: Verdict }[];
}

export interface ProbeReport {
  address: string;
  serves: 'live' | 'earlier' | 'unknown' | 'unreachable';
  fingerprint?: string | undefined;
}

export interface Report {
  healthy: boolean;
  secret: SecretReport;
  targets: TargetReport[];
  probe?: ProbeReport | undefined;
  findings: Finding[];
}
