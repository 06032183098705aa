// The judgement: decides from what a round has observed whether calls fail, or will fail unless someone acts. It is a pure
// function, and docs/design.md lists its rules.

import { groupBy } from '../../common/collections.ts';
import { Failure } from '../../common/failure.ts';
import { formatTime, MINUTE, type TimeSource } from '../../common/time.ts';
import { displayName } from '../../kube/objects.ts';
import { hasOldPods } from '../../kube/workloads.ts';
import type { Options } from '../../options/flags.ts';
import { createBundleParser } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { isInconclusive, type Probe, serverNamesOf, servesCertificate } from '../../probe/result.ts';
import {
  alarmTime,
  caExpiryTimes,
  certificateTimes,
  liveValidity,
  renewalWindow,
  type Validity,
} from '../../secret/deadlines.ts';
import { liveSince, mayHaveBeenReplacedLast } from '../../secret/live-annotation.ts';
import { earliestPromotionTime } from '../../secret/plan.ts';
import {
  addCaSecretRemedy,
  caExpiryMessage,
  mayModify,
  notManagedMessage,
  type SecretState,
} from '../../secret/state.ts';
import { whyRejected } from '../../targets/acceptance.ts';
import { type TargetEntry, targetEntriesOf } from '../../targets/selection.ts';
import type { InjectedTarget } from '../injection/index.ts';
import { targetNamesOf } from '../selection/index.ts';
import {
  addressOf,
  type ProbeHistory,
  previousValidities,
  type RestartMemory,
  type RolloutFacts,
  rolloutDeadline,
  whyOldPodsStay,
} from '../servers/index.ts';
import { failed, type Notice, problem, reportObstacle, type StepResult, warning } from '../step/index.ts';
import { warnAboutLiveCertificate } from './live-warnings.ts';
import { addressAndBundleOf, type Observation } from './observe.ts';
import { findReloadObstacle } from './reload-obstacle.ts';

/** The kubelet can take 90 seconds to update a mounted Secret, and a rollout takes a while too. */
const RELOAD_ALLOWANCE = 3 * MINUTE;

export interface JudgementSettings {
  options: Options;
  cliOptions: Options;
  clock: TimeSource;
  writesToCluster: boolean;
}

export interface JudgementInput {
  /** The Secret and the targets as the round has left them. */
  secret: SecretState;
  targets: InjectedTarget[];
  /** This is undefined if the servers were not observed. */
  servers: Observation | undefined;
  /** False for a run that cannot be expected to renew the certificate, such as `patch`. */
  isRenewer: boolean;
  /** True if another step has failed the run already. */
  hasFailed: boolean;
  /** The Secret as the run first read it. */
  firstRead: SecretState | undefined;
}

interface JudgementMemory {
  /** The probes that showed a problem in the last judgement. Such a problem ends only on evidence. */
  failingProbes: ProbeHistory;
  restarts: RestartMemory;
}

type Case = JudgementSettings & JudgementInput & JudgementMemory & { now: number };
type ServerCase = Case & { servers: Observation };

/** The result of one rule. `times` are the times at which that result could change without any other event. */
interface Verdict {
  notices?: Notice[];
  times?: number[];
}

/** A certificate that a server presents to the entries that share one address and one caBundle. */
interface Sighting {
  targetEntries: [TargetEntry, ...TargetEntry[]];
  address: string;
  probe: Probe;
  leaf: Certificate;
  /** Why those entries reject the certificate, if they do. */
  rejection: string | undefined;
}

export function judge(
  settings: JudgementSettings,
  input: JudgementInput,
  memory: JudgementMemory,
): StepResult<{ failingProbes: ProbeHistory }> {
  const { servers } = input;
  const facts = { ...settings, ...memory, ...input, now: settings.clock.now() };
  const warnings = warnAboutLiveCertificate(settings, input.secret, input.targets);
  const verdicts: Verdict[] = [{ notices: warnings }, judgeLiveCertificate(facts), judgeSigningCa(facts)];
  let { failingProbes } = memory;
  if (servers) {
    const { failing, ...verdict } = judgeSightings({ ...facts, servers });
    verdicts.push(verdict, judgeHiddenServers({ ...facts, servers }));
    const byAddress = groupBy(failing, ({ address }) => address);
    failingProbes = new Map(
      [...byAddress].map(([address, all]) => [address, [...new Set(all.map(({ probe }) => probe))]]),
    );
  }
  const upcoming = verdicts.flatMap(({ times = [] }) => times).filter((time) => time > facts.now);
  return {
    notices: verdicts.flatMap(({ notices = [] }) => notices),
    nextWorkAt: Math.min(...upcoming),
    memory: { failingProbes },
  };
}

/** Returns the time from which it is a problem that a server still has a certificate with this validity. */
function alarmTimeOf({ secret, options }: Case, validity: Validity): number {
  const isWindowKnown = mayModify(secret) || options.validity !== undefined || options.renewBefore !== undefined;
  return alarmTime(validity, options.renewBefore, isWindowKnown);
}

function rolloutFactsOf({ secret, options, now }: Case): RolloutFacts {
  return { secret, renewBefore: options.renewBefore, now };
}

function describeExpiry({ now }: Case, notAfter: number): string {
  return `${notAfter < now ? 'expired' : 'expires'} at ${formatTime(notAfter)}`;
}

/** The live certificate is close to its expiry, so this run has evidently been unable to replace it. */
function judgeLiveCertificate(facts: Case): Verdict {
  const { secret, options, now } = facts;
  const validity = liveValidity(secret);
  const certificate = certificateTimes(secret, options.renewBefore);
  if (!facts.isRenewer || !validity || !certificate) return {};
  if (caExpiryTimes(secret, options.renewBefore)?.endsCertificate) return {};
  const dueAt = Math.max(alarmTimeOf(facts, validity), earliestPromotionTime(secret));
  const times = mayModify(secret) ? [certificate.renewAt, dueAt, validity.notAfter + 1] : [dueAt];
  if (now < dueAt) return { times };

  const message = `The certificate in ${secret.name} has not been renewed, and ${describeExpiry(facts, validity.notAfter)}.`;
  return { times, notices: [reportNotRenewed(facts, message, renewalRemedy(facts), true)] };
}

/** The user's CA is close to its expiry, so only a new CA can help. */
function judgeSigningCa(facts: Case): Verdict {
  const caTimes = caExpiryTimes(facts.secret, facts.options.renewBefore);
  if (!facts.isRenewer || !caTimes) return {};
  const { warnAt, failAt } = caTimes;
  const { problem: message, remedy } = caExpiryMessage(facts.secret);
  const times = [warnAt, failAt];
  if (facts.now >= failAt) return { times, notices: [reportNotRenewed(facts, message, remedy, true)] };
  return { times, notices: facts.now >= warnAt ? [warning(`${message} ${remedy}`)] : [] };
}

function renewalRemedy({ secret, options }: Case): string {
  if (secret.signer && !options.caSecret) return addCaSecretRemedy(secret);
  return mayModify(secret) ? 'The other messages in this log say why.' : notManagedMessage(secret);
}

/**
 * With --promote=false, a later step of the same deploy promotes the certificate, and a failure would stop that deploy. But a
 * run that watches the servers must fail if it finds that nobody has promoted the certificate of an earlier run.
 */
function isLeftToAnotherRun({ options, secret, firstRead }: Case): boolean {
  if (options.promote !== false || !secret.staged) return false;
  return options.probe === 'none' || !firstRead?.staged;
}

function reportNotRenewed(facts: Case, message: string, remedy: string, failsRun: boolean): Notice {
  // A step that has failed names the cause, and decides whether the run waits.
  if (!failsRun || isLeftToAnotherRun(facts) || facts.hasFailed) return problem('renewal-overdue', message, remedy);
  return failed(new Failure('rejected', message, remedy), 'renewal-overdue');
}

/** An entry rejects what a server presents, or a server presents an earlier certificate that is close to its expiry. */
function judgeSightings(facts: ServerCase): Verdict & { failing: Sighting[] } {
  const { secret, now } = facts;
  const sightings = sightingsOf(facts);
  const isLive = ({ probe }: Sighting): boolean => servesCertificate(probe, secret.live.chain[0]);
  const rejectedLive = sightings.filter((sighting) => isLive(sighting) && sighting.rejection);
  const earlier = sightings.filter((sighting) => !isLive(sighting));
  const outdated = earlier.filter((sighting) => sighting.rejection || now >= overdueTime(facts, sighting));
  return {
    notices: [...reportRejectedLive(facts, rejectedLive), ...reportOutdated(facts, outdated)],
    times: earlier.flatMap((sighting) => [overdueTime(facts, sighting), sighting.leaf.notAfter + 1]),
    failing: [...rejectedLive, ...outdated],
  };
}

function sightingsOf({ targets, servers, clock, secret }: ServerCase): Sighting[] {
  const parse = createBundleParser([[secret.bundle.pem, secret.bundle.cas]]);
  const all = [...targetEntriesOf(targets), ...(servers.leftOut?.targetEntries ?? [])];
  const called = all.filter(({ entry }) => !entry.inactiveReason && !entry.skipsVerification);
  const groups = groupBy(called, ({ entry }) => addressAndBundleOf(entry));
  return [...groups.values()].flatMap((targetEntries) => {
    const [{ entry }] = targetEntries;
    const address = addressOf(entry);
    // Most servers present the same chain, which is verified only once.
    const byChain = groupBy(servers.probes.get(address) ?? [], ({ chain }) =>
      chain.map((each) => each.fingerprint).join(),
    );
    return [...byChain.values()].flatMap((probes) => {
      const { chain } = probes[0];
      const [leaf] = chain;
      if (!leaf) return [];
      const rejection = whyRejected(entry.host, parse(entry.bundle), chain, clock);
      return probes.map((probe) => ({ targetEntries, address, probe, leaf, rejection }));
    });
  });
}

/** Returns the time by which the server must have stopped presenting this earlier certificate. */
function overdueTime(facts: Case, { address, leaf }: Sighting): number {
  const { secret, options, failingProbes } = facts;
  const alarmAt = alarmTimeOf(facts, leaf);
  const [live] = secret.live.chain;
  // After a late renewal, the servers get a moment to load the new certificate. That is only for the certificate that was
  // replaced last, so that the next renewal does not grant it again.
  const wasReplacedLast = mayHaveBeenReplacedLast(secret.secret, leaf);
  const wasReported = failingProbes.get(address)?.some((reported) => servesCertificate(reported, leaf));
  if (!live || !wasReplacedLast || wasReported) return alarmAt;
  // A certificate that was created together with its Secret has no record, and went live when it was issued.
  const since = liveSince(secret.secret, live) ?? live.issuedAt;
  return Math.max(alarmAt, since + Math.min(RELOAD_ALLOWANCE, renewalWindow(leaf, options.renewBefore) / 4));
}

function describeRejection(sightings: Sighting[]): string | undefined {
  const first = sightings.find(({ rejection }) => rejection);
  if (!first) return undefined;
  const { target, entry } = first.targetEntries[0];
  return `Calls from ${displayName(target.ref)} (${entry.name}) fail, because ${first.rejection}.`;
}

/** The servers have loaded the live certificate, or are going to, so either the Secret or the entry is wrong. */
function reportRejectedLive(facts: ServerCase, sightings: Sighting[]): Notice[] {
  const { secret, targets, servers, options } = facts;
  const failsRun = options.certDir === undefined;
  // An entry that is left out uses our servers if it has the address of a selected entry, or if its server was seen.
  const selectedAddresses = targetEntriesOf(targets).map(({ entry }) => addressOf(entry));
  const ourAddresses = new Set([...selectedAddresses, ...sightings.map(({ address }) => address)]);
  const leftOut =
    servers.leftOut?.targetEntries.filter(({ entry }) => !entry.inactiveReason && ourAddresses.has(addressOf(entry))) ??
    [];
  if (servers.leftOut && leftOut.length > 0) {
    const message = `These targets are not selected, and do not trust the live certificate of ${secret.name}: ${targetNamesOf(leftOut)}. Their calls fail once the servers have loaded that certificate.`;
    return [reportNotRenewed(facts, message, servers.leftOut.remedy, failsRun)];
  }
  if (sightings.length === 0) return [];
  const message = `The servers present the live certificate of ${secret.name}, but it is rejected. ${describeRejection(sightings)}`;
  return [reportNotRenewed(facts, message, renewalRemedy(facts), failsRun)];
}

function reportOutdated(facts: ServerCase, sightings: Sighting[]): Notice[] {
  if (sightings.length === 0) return [];
  const expiry = describeExpiry(facts, Math.min(...sightings.map(({ leaf }) => leaf.notAfter)));
  const servers = serverNamesOf(sightings.map(({ probe }) => probe));
  const summary = `These servers still present a previous certificate of ${facts.secret.name}, which ${expiry}: ${servers}. ${describeRejection(sightings) ?? ''}`;
  const isJustReplaced = sightings.every(({ leaf }) =>
    wasReplacedByThisRun(facts, (first) => first.fingerprint === leaf.fingerprint),
  );
  return [reportNotReloaded(facts, summary.trim(), isJustReplaced)];
}

/** A server cannot be probed, and an earlier certificate is close to its expiry. Only a stuck rollout shows a problem. */
function judgeHiddenServers(facts: ServerCase): Verdict {
  const { secret, targets, servers, now } = facts;
  // A Service that is missing for a moment hides its pods too.
  const hidden = [...servers.probes.values()]
    .flat()
    .filter((probe) => isInconclusive(probe) || probe.cause === 'no-service');
  if (hidden.length === 0) return {};
  const earlier = previousValidities(secret, targets);
  const rollouts = rolloutFactsOf(facts);
  const times = [
    ...earlier.map((validity) => alarmTimeOf(facts, validity)),
    ...servers.workloads.filter(hasOldPods).map((workload) => rolloutDeadline(workload, rollouts)),
  ];
  const expiring = earlier.filter((validity) => now >= alarmTimeOf(facts, validity));
  if (expiring.length === 0) return { times };

  const expiry = describeExpiry(facts, Math.min(...expiring.map(({ notAfter }) => notAfter)));
  const summary = `These servers could not be probed, and may still present a previous certificate of ${secret.name}, which ${expiry}: ${serverNamesOf(hidden)}.`;
  if (!servers.workloads.some((workload) => whyOldPodsStay(workload, rollouts)))
    return { times, notices: [{ type: 'info', message: summary }] };
  const isJustReplaced = expiring.every(({ notAfter }) =>
    wasReplacedByThisRun(facts, (first) => first.notAfter === notAfter),
  );
  return { times, notices: [reportNotReloaded(facts, summary, isJustReplaced)] };
}

/** `matches` says whether the certificate that was live at the run's start is the one in question. */
function wasReplacedByThisRun({ secret, firstRead }: Case, matches: (first: Certificate) => boolean): boolean {
  if (firstRead?.live.cert === secret.live.cert) return false;
  const first = firstRead?.live.chain[0];
  return first === undefined || matches(first);
}

/**
 * A single run only warns if it has itself just replaced the certificate, or if it writes the files for a server that has
 * yet to start. The user's next command is then likely to be the restart, and a failure would prevent that command.
 */
function reportNotReloaded(facts: ServerCase, summary: string, isJustReplaced: boolean): Notice {
  const { servers, restarts, options, writesToCluster } = facts;
  const cause = findReloadObstacle(options, rolloutFactsOf(facts), servers, restarts);
  // A dry run reports on the current state, and waits for nothing.
  const obstacle = writesToCluster ? cause : { ...cause, code: 'stuck-server' as const };
  const failsRun = !isJustReplaced && options.certDir === undefined;
  return reportObstacle(obstacle, { code: 'server-not-reloaded', summary, failsRun });
}
