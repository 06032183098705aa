// Repeats the check for --wait, until the webhooks are ready or the time is up.

import type { Workspace } from '../backends/workspace.ts';
import { catchFailure, Failure, isFailure } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { formatDuration, SECOND } from '../common/time.ts';
import { displayName } from '../kube/objects.ts';
import { timeoutOf } from '../options/options.ts';
import { callsApiServer } from '../probe/routes.ts';
import { check } from './check.ts';
import { error, type Finding } from './findings.ts';
import type { Report } from './report/types.ts';

const POLL_INTERVAL = SECOND;

/** What --wait is waiting for. */
interface Blocker {
  /** The host or the object that is not ready. */
  subject: string;
  /** The finding that says why. There may be none if the problem is that no server is ready. */
  finding?: Finding;
}

/**
 * Returns the last report. Two checks in a row must pass, because the API server and kube-proxy learn of a change
 * shortly after it is made.
 */
export async function checkUntilReady(workspace: Workspace): Promise<Report> {
  const { log, clock } = workspace;
  const first = await check(workspace);
  let report = first.report;
  let namespaces = first.snapshot.namespaces;
  for (;;) {
    const blocker = findBlocker(report);
    if (blocker) logWait(log, blocker);
    else log.progress('Checking once more');
    const next = await catchFailure(
      clock.sleep(POLL_INTERVAL).then(() => check(workspace, namespaces)),
      'timeout',
    );
    // An interrupted check is incomplete, so the one before it is reported.
    if (next instanceof Failure || clock.signal.aborted) {
      if (!isFailure(clock.signal.reason, 'timeout')) throw clock.signal.reason;
      if (!blocker) return report;
      return { ...report, findings: [...report.findings, timeoutFinding(workspace, blocker)] };
    }
    report = next.report;
    namespaces = new Map([...namespaces, ...next.snapshot.namespaces]);
    if (!blocker && !findBlocker(report)) return report;
  }
}

/** The log gets only the finding's code, because the report explains it. The progress line is cleared before that. */
function logWait(log: Log, { subject, finding }: Blocker): void {
  log.info(`Waiting for ${subject}${finding ? ` (${finding.code})` : ''}.`);
  log.progress(finding ? `Waiting: ${finding.problem}` : `Waiting for ${subject}`);
}

function timeoutFinding({ options }: Workspace, { subject, finding }: Blocker): Finding {
  const problem = `Timed out after ${formatDuration(timeoutOf(options))} waiting for ${subject}.`;
  return error(
    'not-ready',
    finding ? problem : `${problem} It has no ready server to probe. Check its pods, or increase --timeout.`,
  );
}

/** Returns undefined if there is no error, and every active entry has servers that all present a trusted certificate. */
function findBlocker({ findings, entries }: Report): Blocker | undefined {
  const active = entries.filter((evaluated) => !evaluated.entry.inactiveReason && !callsApiServer(evaluated));
  const finding =
    findings.find(({ severity }) => severity === 'error') ??
    active
      .flatMap((evaluated) => evaluated.findings)
      .find(({ code }) => code === 'server-unreachable' || code === 'server-not-public');
  if (finding) return { subject: subjectOf(finding), finding };

  // Terminating pods may still serve calls, but not for long.
  const withoutReadyServer = active.find(({ probes }) =>
    probes.every(({ endpoint }) => endpoint?.conditions?.ready === false),
  );
  return withoutReadyServer && { subject: withoutReadyServer.entry.host ?? displayName(withoutReadyServer.target.ref) };
}

function subjectOf({ targetEntries, ref }: Finding): string {
  return targetEntries?.[0]?.entry.host ?? (ref ? displayName(ref) : 'the webhooks');
}
