// One check of a Secret, some targets or the whole cluster. Each of its three steps has a folder of its own.

import type { Workspace } from '../backends/workspace.ts';
import { type ClusterSnapshot, collect, type NamespaceSnapshots } from './collect/collect.ts';
import { evaluate } from './evaluate/evaluate.ts';
import { buildReport } from './report/report.ts';
import type { Report } from './report/types.ts';

/** --wait passes what its earlier checks read as `previous`, so that the Secrets are not all listed again. */
export async function check(
  workspace: Workspace,
  previous?: NamespaceSnapshots,
): Promise<{ snapshot: ClusterSnapshot; report: Report }> {
  const snapshot = await collect(workspace, previous);
  const evaluation = evaluate(workspace, snapshot);
  const report = buildReport(workspace.options, snapshot, evaluation);
  return { snapshot, report };
}
