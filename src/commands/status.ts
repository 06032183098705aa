import { Failure, type FailureCode, orFailure } from '../common/failure.ts';
import type { Expectations } from '../inspect/diagnose.ts';
import { diagnose } from '../inspect/diagnose.ts';
import { probe } from '../inspect/probe.ts';
import { readTargets } from '../inspect/read-targets.ts';
import type { Report } from '../inspect/report.ts';
import type { Run } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import type { Selection } from '../targets/selection.ts';

export interface StatusOptions extends Expectations {
  selection: Selection;
  probeTimeout: number;
}

/** A part that cannot be read is a finding, and the rest is still reported. */
const UNREADABLE: FailureCode[] = [
  'connection',
  'unavailable',
  'unauthorized',
  'denied',
  'rejected',
  'conflict',
  'timeout',
];

export async function status(run: Run, options: StatusOptions): Promise<Report> {
  // The Secret after the targets, so that a renewal under way never makes a target look ahead of it.
  const reading = await readTargets(run, options.selection, UNREADABLE);
  for (const group of reading.emptyGroups) run.report({ type: 'empty-group', group });
  const state = await orFailure(new SecretReader(run, options).read(), ...UNREADABLE);
  const leaf = state instanceof Failure ? undefined : state?.live.chain[0];
  const { renewBefore } = options.policy;
  if (leaf && renewBefore !== undefined && renewBefore >= leaf.lifetime)
    throw run.failure('usage', { type: 'renew-before-too-long', renewBefore, lifetime: leaf.lifetime });
  const serverName = [...(leaf?.hosts ?? [])].sort(
    (a, b) => Number(b.endsWith('.svc')) - Number(a.endsWith('.svc')),
  )[0];
  const served =
    options.probe && (await orFailure(probe(options.probe, serverName, options.probeTimeout), 'connection'));
  return diagnose({ state, reading, served, offline: run.offline }, options, run.clock);
}
