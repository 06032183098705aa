// The `status --interval` command, which repeats the check and serves its result as metrics.

import { CrdCache } from '../backends/crd-cache.ts';
import { DenialCache } from '../backends/denial-cache.ts';
import { type LoopContext, openWorkspace } from '../backends/workspace.ts';
import { withDeadline } from '../common/deadline.ts';
import { formatDuration } from '../common/time.ts';
import { createPassLog } from '../loop/pass-log.ts';
import { toMetricsPage } from '../loop/server.ts';
import { prepareLoop } from '../loop/start.ts';
import { timeoutOf } from '../options/options.ts';
import { check } from '../status/check.ts';
import { error, problemWithEntries } from '../status/findings.ts';
import { prometheusLines } from '../status/report/prometheus.ts';
import type { Report } from '../status/report/types.ts';

export async function statusAtInterval(context: LoopContext): Promise<void> {
  const { interrupt, describeError } = context;
  const { options, start } = await prepareLoop(context);
  const log = createPassLog(context.log);
  // Only the text is kept between checks, and it is replaced as a whole, so the series of a deleted webhook disappear.
  let metrics = toMetricsPage([]);
  const crds = new CrdCache();
  const denials = new DenialCache(Date.now);

  async function checkOnce(): Promise<Pick<Report, 'findings' | 'entries'>> {
    try {
      const { report } = await withDeadline(timeoutOf(options), interrupt, async (clock) => {
        const workspace = await openWorkspace({ command: 'status', options, log, clock });
        return check({ ...workspace, store: denials.wrap(crds.wrap(workspace.store)) });
      });
      return report;
    } catch (cause) {
      return { findings: [error('unreadable', describeError(cause))], entries: [] };
    }
  }

  await start({
    announcement: `Checking the webhooks every ${formatDuration(options.interval ?? 0)}.`,
    // A failed check is a metric. A pod that is not ready would only add a second alert for it.
    whyNotReady: () => undefined,
    metrics: () => metrics,
    async step() {
      log.startPass(Date.now());
      const report = await checkOnce();
      interrupt.throwIfAborted();
      metrics = toMetricsPage(prometheusLines([report], Date.now()));
      for (const finding of report.findings)
        log[finding.severity === 'error' ? 'error' : 'warn'](problemWithEntries(finding));
      return undefined;
    },
  });
}
