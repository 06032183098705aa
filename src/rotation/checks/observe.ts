// Gathers what the judgement needs to know about the servers: what they present, and how far their rollouts are.

import type { KubeObject } from '../../kube/objects.ts';
import { isRolledOut } from '../../kube/workloads.ts';
import type { Probe } from '../../probe/result.ts';
import { waitDeadline } from '../../secret/deadlines.ts';
import { liveSince, previousValidity } from '../../secret/live-annotation.ts';
import { mayModify, type SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { type Target, targetEntriesOf } from '../../targets/selection.ts';
import type { WipeMemory } from '../injection/index.ts';
import { findEntriesBrokenByReload, type UnselectedEntries } from '../selection/index.ts';
import { addressOf, type ProbeHistory, probeAllServers, readWorkloads } from '../servers/index.ts';
import type { StepContext, StepResult } from '../step/index.ts';

export interface Observation {
  /** The probes of the servers behind each address that an entry calls. */
  probes: ReadonlyMap<string, Probe[]>;
  /** The workloads of --restart that exist. */
  workloads: KubeObject[];
  /** True if this is the first observation in which every rollout has finished. Their last old pods may still be listed. */
  haveRolloutsJustFinished: boolean;
  /** The entries that the flags leave out, and that reject the live certificate. They are undefined if none can exist. */
  leftOut: UnselectedEntries | undefined;
  observedAt: number;
  /** Changes whenever the Secret or an entry does, even if the entry is repaired at once. */
  subject: string;
  /** If the caller sets this time, the observation is reused until then, as long as its subject stays the same. */
  reuseUntil?: number;
  /** How many passes in a row have had nothing to repair, and have had their probes ended early. */
  interruptions?: number;
}

export interface ObservationInput {
  secret: SecretState;
  targets: Target[];
  /** True if the run has just created the Secret for entries that trusted nothing, so that no server can be running yet. */
  isFirstInstall: boolean;
}

/** Entries that have the same address and the same caBundle see the same certificates, and accept the same ones. */
export function addressAndBundleOf(entry: Entry): string {
  return `${addressOf(entry)} ${entry.bundle}`;
}

/** `servers` is undefined if the run does not judge the servers. */
export async function observeServers(
  context: StepContext,
  { secret, targets, isFirstInstall }: ObservationInput,
  memory: { observation: Observation | undefined; failingProbes: ProbeHistory; wipes: WipeMemory },
): Promise<StepResult<{ observation: Observation }> & { servers: Observation | undefined }> {
  const { options, usesManifests, clock } = context;
  // A run with -f is part of a deploy. A forced --drop-previous has just been told to disregard the servers.
  if (usesManifests || options.probe === 'none' || (options.dropPrevious && options.force))
    return { servers: undefined };
  // Everything may also have been emptied under a running server, so a caller that keeps running should look at once.
  const last = memory.observation;
  if (isFirstInstall && !last) return { servers: undefined, nextWorkAt: clock.now() };

  const selected = targetEntriesOf(targets);
  const bundles = new Set(selected.map(({ entry }) => addressAndBundleOf(entry)));
  const subject = [secret.secret.metadata.resourceVersion, memory.wipes.repairCount, ...bundles].join();
  if (last?.subject === subject && clock.now() < (last.reuseUntil ?? 0)) return { servers: last };

  const observedAt = clock.now();
  const workloads = await readWorkloads(context);
  const leftOut = mayHaveLeftOutEntries(secret, targets, options.renewBefore)
    ? await findEntriesBrokenByReload(context, secret, targets)
    : undefined;
  const targetEntries = [...selected, ...(leftOut?.targetEntries ?? [])];
  const { probes } = await probeAllServers(context, targetEntries, memory.failingProbes, () => true);
  const observation = {
    probes: new Map([...probes].map(([entry, ofEntry]) => [addressOf(entry), ofEntry])),
    workloads,
    haveRolloutsJustFinished: workloads.every(isRolledOut) && !last?.workloads.every(isRolledOut),
    leftOut,
    observedAt,
    subject,
  };
  return { servers: observation, memory: { observation } };
}

/**
 * Listing every target is expensive, and an ordinary promotion has shown that it breaks none. That proof is missing only if
 * the promotion was too late to wait for such a target, or if the Secret was recreated and the entries keep its old CA.
 */
function mayHaveLeftOutEntries(state: SecretState, targets: Target[], renewBefore: number | undefined): boolean {
  if (!mayModify(state)) return false;
  const since = liveSince(state.secret, state.live.chain[0]);
  const previous = previousValidity(state.secret);
  if (since !== undefined && previous) return since >= waitDeadline(previous, renewBefore);
  return targets.some(({ entries }) => entries.some(({ owners }) => owners !== undefined));
}
