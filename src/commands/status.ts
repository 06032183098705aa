// The `status` command. The steps of a check are in status/check.ts.

import { type CommandContext, type CommandResult, openWorkspace, type Workspace } from '../backends/workspace.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { EXIT } from '../common/failure.ts';
import type { Options } from '../options/flags.ts';
import { effectiveProbe, usesCertificateResources } from '../options/options.ts';
import { check } from '../status/check.ts';
import { isComplete, isHealthy } from '../status/findings.ts';
import { formatReports } from '../status/report/format.ts';
import type { Report } from '../status/report/types.ts';
import { checkUntilReady } from '../status/wait.ts';

export async function status(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace({
    ...context,
    options: { ...context.options, probe: effectiveProbe(context.options) },
  });
  const reports: Report[] = [];
  for (const options of await optionsOfEachCheck(workspace)) reports.push(await runCheck({ ...workspace, options }));
  return { exitCode: exitCodeOf(reports, workspace.options), output: [formatReports(workspace, reports)] };
}

/** Manifests with cert-manager Certificates get one check for each Certificate. Every other run is a single check. */
async function optionsOfEachCheck(workspace: Workspace): Promise<Options[]> {
  if (!usesCertificateResources(workspace.options)) return [workspace.options];
  const replacements = await replaceCertificates(workspace);
  return replacements.map(({ options }) => options);
}

async function runCheck(workspace: Workspace): Promise<Report> {
  if (workspace.options.wait) return checkUntilReady(workspace);
  const { report } = await check(workspace);
  return report;
}

function exitCodeOf(reports: Report[], { wait }: Options): number {
  const findings = reports.flatMap((report) => report.findings);
  if (!wait && !isComplete(findings)) return EXIT.failed;
  return isHealthy(findings) ? EXIT.done : EXIT.unhealthy;
}
