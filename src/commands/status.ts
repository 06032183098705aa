import { Failure, type FailureCode, orFailure } from '../common/failure.ts';
import { readTargets, type Selection } from '../inspect/read-targets.ts';
import type { Address } from '../pki/hosts.ts';
import type { Run } from '../rotation/run.ts';
import { type SecretOptions, SecretReader } from '../rotation/secret-reader.ts';
import { checkRenewBefore, type Policy } from '../secret/checks.ts';
import { diagnose } from '../status/diagnose.ts';
import { probe } from '../status/probe.ts';
import type { Report } from '../status/report.ts';

export interface StatusOptions extends SecretOptions {
  selection: Selection;
  policy: Policy;
  probe: Address | undefined;
  probeTimeout: number;
  /**
   * The flags that say where the Secret is, and those that name its targets, for the commands that findings suggest.
   */
  flags: { secret: string[]; targets: string[] };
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
  const state = await orFailure(new SecretReader(run.store, options).read(), ...UNREADABLE);
  const leaf = state instanceof Failure ? undefined : state?.live.chain[0];
  if (leaf) checkRenewBefore(options.policy, leaf.lifetime);
  const serverName = [...(leaf?.hosts ?? [])].sort(
    (a, b) => Number(b.endsWith('.svc')) - Number(a.endsWith('.svc')),
  )[0];
  const served =
    options.probe && (await orFailure(probe(options.probe, serverName, options.probeTimeout), 'connection'));
  return diagnose({ state, reading, served }, options, run.clock.now());
}
