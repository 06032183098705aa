// Findings as they are printed, in text and in JSON.
import type { Finding } from '../inspect/findings.ts';
import { nameOf } from '../kube/objects.ts';

export type Remedies = (finding: Finding) => string;

export interface Message extends Pick<Finding, 'code' | 'severity'> {
  object: string | undefined;
  message: string;
}

export function placeOf({ ref, entry }: Finding): string {
  return ref && entry ? `${nameOf(ref)} (${entry})` : '';
}

/** A remedy may name a thousand targets, so it comes only with the first finding that it mends. */
export function eachOnce(remedies: Remedies): Remedies {
  const said = new Set<string>();
  return (finding) => {
    const remedy = remedies(finding);
    if (said.has(remedy)) return '';
    said.add(remedy);
    return remedy;
  };
}

export function messagesOf(findings: Finding[], remedies: Remedies): Message[] {
  const remedyOf = eachOnce(remedies);
  return findings.map((finding) => {
    const place = placeOf(finding);
    return {
      code: finding.code,
      severity: finding.severity,
      object: finding.ref && nameOf(finding.ref),
      message: `${place && `${place}: `}${finding.problem} ${remedyOf(finding)}`.trim(),
    };
  });
}
