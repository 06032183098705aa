// Gathers the judged entries of a cluster by what they call, and by the target that they are in.
import { groupBy } from '../common/collections.ts';
import { Failure } from '../common/failure.ts';
import { counted } from '../common/text.ts';
import type { Kind } from '../kube/kinds.ts';
import { nameOf } from '../kube/objects.ts';
import { formatHostPort } from '../pki/hosts.ts';
import type { Entry } from '../targets/entries.ts';
import type { Holdings } from './find-secret.ts';
import { type Finding, isHealthy, unreadable, warning } from './findings.ts';
import type { Report, TargetReport } from './report.ts';
import type { Network } from './services.ts';
import type { Judged } from './survey.ts';

const GRADES = ['error', 'warning', 'ok'] as const;

/** All the entries that call one Service or URL. */
export interface Row {
  callee: string;
  entries: Judged[];
  /** One about the Service itself is there once. */
  findings: Finding[];
  grade: (typeof GRADES)[number];
  expires: string | undefined;
}

export interface Survey extends Report {
  /** The worst first. */
  rows: Row[];
  /** The findings that are about no row. */
  general: Finding[];
}

export function summarise(judged: Judged[], gaps: Finding[]): Survey {
  const rows = [...groupBy(judged, ({ entry }) => calleeOf(entry))].map(([callee, entries]) => rowOf(callee, entries));
  const urgency = ({ grade, entries }: Row): number =>
    GRADES.indexOf(grade) * 4 +
    Number(entries.every(({ report }) => report.healthy || report.verdict === 'expires-soon')) * 2 +
    Number(grade !== 'ok' && entries.every(({ report }) => report.failurePolicy === 'Ignore'));
  rows.sort((one, other) => urgency(one) - urgency(other) || (one.callee < other.callee ? -1 : 1));

  const targets = [...groupBy(judged, ({ ref }) => nameOf(ref)).values()].map(
    (entries): TargetReport => ({ ...entries[0].ref, state: 'found', entries: entries.map(({ report }) => report) }),
  );
  const general = [...gaps, ...bundlesAlone(rows)];
  const findings = [...rows.flatMap((row) => row.findings), ...general];
  return { healthy: isHealthy(findings), targets, findings, rows, general };
}

function calleeOf({ service, host = '', port }: Entry): string {
  return service
    ? `${service.namespace}/${service.name}`
    : `https://${formatHostPort({ host, port }).replace(/:443$/, '')}`;
}

function rowOf(callee: string, entries: Judged[]): Row {
  const all = entries.flatMap(({ findings }) => findings);
  const keyOf = ({ ref, entry, problem }: Finding): string => JSON.stringify([ref, entry, problem]);
  const findings = [...groupBy(all, keyOf).values()].map(([first]) => first);
  return {
    callee,
    entries,
    findings,
    grade: !isHealthy(findings) ? 'error' : findings.length > 0 ? 'warning' : 'ok',
    expires: entries.flatMap(({ report }) => report.expires ?? []).sort()[0],
  };
}

function bundlesAlone(rows: Row[]): Finding[] {
  const count = rows.filter(({ entries }) => entries.some(({ entry, seen }) => entry.bundle && !seen)).length;
  if (count === 0) return [];
  const problem = `For ${counted(count, 'Service or URL', 'Services or URLs')} only the caBundle was judged: no Secret that this run may list has the certificate, and no server was reached.`;
  return [warning('not-checked', problem)];
}

/** A denial is no failure, unless it stops the probes that were asked for. Each is said once, not for each namespace. */
export function gapsIn(namespaces: Map<string, Network & Partial<Holdings>>, probing: boolean): Finding[] {
  const findings = new Map<Kind, Finding>();
  for (const [namespace, { services, slices, candidates, pods }] of namespaces) {
    const lists = [
      ['Service', services],
      ['EndpointSlice', slices],
      ['Secret', candidates],
      ['Pod', pods],
    ] as const;
    for (const [kind, listed] of lists) {
      const routes = kind === 'Service' || kind === 'EndpointSlice';
      if (listed instanceof Failure && (listed.code !== 'denied' || (routes && probing)))
        findings.set(kind, unreadable({ kind, name: '', namespace }, listed));
      else if (routes && !Array.isArray(listed) && !findings.has(kind))
        findings.set(
          kind,
          warning(
            'not-checked',
            `${kind}s were not checked: ${listed ? 'RBAC does not let this run list them all' : 'the manifests have none'}.`,
          ),
        );
    }
  }
  return [...findings.values()];
}
