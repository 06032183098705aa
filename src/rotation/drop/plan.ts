// Decides whether previous CAs may be dropped now. Keeping a CA for longer breaks no call, so a CA is dropped only with
// proof that no server needs it. Everything that takes a request is passed in as a DropObserver.

import type { TimeSource } from '../../common/time.ts';
import { requestsDrop } from '../../options/options.ts';
import { createBundleParser, excludeCertificates } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { bundleTrusts, issuersOf } from '../../pki/trust.ts';
import { isInconclusive, type Probe } from '../../probe/result.ts';
import { previousCas } from '../../secret/ca-retention.ts';
import { mayBeForHost, whyUnusable } from '../../secret/checks.ts';
import { liveSince } from '../../secret/live-annotation.ts';
import { mayModify, notManagedMessage, type SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { deployedEntryFor, type TargetEntry, targetEntriesOf } from '../../targets/selection.ts';
import type { Obstacle } from '../step/index.ts';
import { casToDropByDefault } from './default-drop.ts';
import { outdatedServerObstacle, rolloutObstacle, UNVERIFIED_NAME, unknownServerObstacle } from './obstacles.ts';
import type { DropObserver, DropPlan, DropRequest } from './types.ts';

export async function planDrop(request: DropRequest, observer: DropObserver): Promise<DropPlan> {
  const { options, selected } = request;
  const targetEntries = targetEntriesOf(selected.targets);
  if (!options.force && targetEntries.length === 0) {
    const reason = 'No CA was dropped, because none of the selected targets calls a server. Check the target flags.';
    return selected.failed.length > 0 || !requestsDrop(options) ? { step: 'skip' } : { step: 'refuse', reason };
  }
  const cas = casToDrop(request);
  if (!Array.isArray(cas)) return cas;

  const rollouts = await observer.unfinishedRollouts();
  if (rollouts.length > 0) return { step: 'wait', obstacle: rolloutObstacle(rollouts) };
  if (options.force) return { step: 'drop', cas, casInUse: new Map(), probes: [] };
  return planFromProbes(request, observer, targetEntries, cas);
}

function casToDrop(request: DropRequest): Certificate[] | DropPlan {
  const { options } = request;
  if (options.dropPrevious) return casToDropNow(request);
  return requestsDrop(options) ? casToDropWhenDue(request) : casToDropByDefault(request);
}

/** Returns the CAs that --drop-previous removes from the Secret, or the plan that applies instead. */
function casToDropNow({ options, state, initialState, time }: DropRequest): Certificate[] | DropPlan {
  const restarts = options.restart.length > 0;
  if (!initialState || !serversCouldHaveCert(initialState, state, restarts, time)) {
    const reason = `No CA was dropped. ${state.name} had no usable certificate when this run started, so the servers may still need a previous CA. Check --secret-name and --namespace. If they are correct, wait for the servers with "status --wait", and run the command again.`;
    return { step: 'refuse', reason };
  }
  if (!mayModify(state)) return [];
  // Without --restart, only the CAs that were already previous CAs when the run began are dropped. Nothing shows that
  // the servers have a certificate that was promoted since then.
  const served = restarts ? state : initialState;
  const stillNeeded = excludeCertificates(state.bundle.cas, previousCas(served));
  return excludeCertificates(previousCas(state), stillNeeded);
}

/**
 * With --drop-previous, the user claims that the servers have the certificate that was live when the run began.
 * Returns false if that cannot be true: there was no usable certificate, as with a mistyped name, or the Secret has
 * been recreated since.
 */
function serversCouldHaveCert(initial: SecretState, state: SecretState, restarts: boolean, time: TimeSource): boolean {
  // A Secret that another tool manages may hold only the CA, or no private key.
  if (!mayModify(initial) && !initial.live.key) return initial.bundle.pem === state.bundle.pem;
  if (whyUnusable(initial.live, initial.bundle, time)) return false;
  if (restarts) return initial.secret.metadata.uid === state.secret.metadata.uid;
  return issuersOf(initial.live.chain, state.bundle.cas).length > 0;
}

/** Returns the CAs that --drop-previous-after removes from the Secret, or the plan that applies instead. */
function casToDropWhenDue({ options, state, time }: DropRequest): Certificate[] | DropPlan {
  if (!mayModify(state)) {
    const reason = `--drop-previous-after has no effect, because this run cannot update ${state.name}. ${notManagedMessage(state)}`;
    return { step: 'refuse', reason };
  }
  const cas = previousCas(state);
  if (cas.length === 0 || whyUnusable(state.live, state.bundle, time)) return { step: 'skip' };

  const since = liveSince(state.secret, state.live.chain[0]);
  // The promotion of a staged certificate records the time, so such a Secret needs no extra write.
  if (since === undefined) return { step: state.staged ? 'skip' : 'start-timer' };
  const dueAt = since + (options.dropPreviousAfter ?? 0);
  return time.now() < dueAt ? { step: 'not-due', dueAt } : cas;
}

async function planFromProbes(
  request: DropRequest,
  observer: DropObserver,
  targetEntries: TargetEntry[],
  cas: Certificate[],
): Promise<DropPlan> {
  const { options, state, selected, time } = request;
  const parse = createBundleParser();
  const remaining = excludeCertificates(state.bundle.cas, cas);
  const otherCasOf = ({ target, entry }: TargetEntry): Certificate[] =>
    excludeCertificates(parse(deployedEntryFor(target, entry)?.bundle ?? ''), state.bundle.cas);
  const losingCas = targetEntries.filter((targetEntry) => cas.length > 0 || otherCasOf(targetEntry).length > 0);

  const probesByEntry = await observer.probe(losingCas, remaining);
  const probes = [...probesByEntry.values()].flat();
  const obstacle = serverObstacle(request, probes, remaining);
  if (obstacle) return { step: 'wait', obstacle };

  // Listing every target is expensive, so it comes last. A later run that selects such an entry removes the dropped CAs
  // from it without a probe, which is why its servers count now. The list also shows a named target that the run could
  // not read or patch.
  const unselected = cas.length > 0 ? await observer.unselectedEntriesTrusting(cas) : undefined;
  if (unselected) {
    if (selected.failed.length > 0 && !unselected.isComplete) return { step: 'wait', obstacle: UNVERIFIED_NAME };
    const otherProbes = [...(await observer.probe(unselected.targetEntries, remaining)).values()].flat();
    const otherObstacle = serverObstacle(request, otherProbes, remaining);
    if (otherObstacle) return { step: 'wait', obstacle: otherObstacle };
  }

  const casInUse = new Map<Entry, Certificate[]>();
  const outdated: Probe[] = [];
  for (const targetEntry of losingCas) {
    const { entry } = targetEntry;
    for (const probe of probesByEntry.get(entry) ?? []) {
      const needed = casNeededBy(probe, otherCasOf(targetEntry), remaining, time.now());
      if (needed.length === 0) continue;
      casInUse.set(entry, [...(casInUse.get(entry) ?? []), ...needed]);
      // A timed drop leaves the other CAs alone anyway, and so does any drop in an entry that calls another host.
      if (options.dropPrevious && mayBeForHost(state.live, entry.host)) outdated.push(probe);
    }
  }
  const leftOver = outdated.length > 0 ? outdatedServerObstacle(state, outdated) : undefined;
  return { step: 'drop', cas, casInUse, obstacle: leftOver, probes, unselected };
}

/** Returns an obstacle unless every server is absent, or presents a certificate that needs none of the dropped CAs. */
function serverObstacle(
  { options, state, time }: DropRequest,
  probes: Probe[],
  remaining: Certificate[],
): Obstacle | undefined {
  const outdated = probes.filter((probe) => casNeededBy(probe, state.bundle.cas, remaining, time.now()).length > 0);
  if (outdated.length > 0) return outdatedServerObstacle(state, outdated);
  const unknown = probes.filter((probe) => isInconclusive(probe) || mayComeBack(probe, options));
  return unknown.length > 0 ? unknownServerObstacle(unknown) : undefined;
}

/** Returns true if the drop must wait for a server that is absent now. */
function mayComeBack({ outcome, cause }: Probe, options: DropRequest['options']): boolean {
  if (!requestsDrop(options)) return outcome === 'absent';
  // A timed drop can fall into the moment in which a deploy recreates the Service, while its pods keep running.
  return cause === 'no-service' && !options.dropPrevious;
}

/** Returns the CAs that calls to the server depend on, and that are in `before` but not in `after`. */
function casNeededBy({ chain }: Probe, before: Certificate[], after: Certificate[], now: number): Certificate[] {
  // If the clock has been set back, the server's certificate is not valid yet, but its calls will work again.
  const time = Math.max(now, chain[0]?.notBefore ?? now);
  return bundleTrusts(before, chain, time) && !bundleTrusts(after, chain, time) ? issuersOf(chain, before) : [];
}
