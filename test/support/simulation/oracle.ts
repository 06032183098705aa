// Checks the first two promises. The oracle knows what each pod serves and what each entry accepts, and shares no code
// with src/. The third promise is checked at the end of a scenario, in simulation.ts.

import { pemBlocks } from '../openssl.ts';
import type { Call, Pod, SimulatedCluster } from './cluster.ts';
import { HOUR, MINUTE, SECOND } from './scenarios.ts';
import { BACKDATE, Verifier } from './verifier.ts';

/** The rules that narrow a promise, with how often each has applied. docs/design.md states them under these names. */
export const exceptionCounts = {
  // Promise 1
  'blocked renewal': 0,
  'lost Secret': 0,
  'unlisted target': 0,
  'last-moment change': 0,
  'unseen server': 0,
  'restored Secret': 0,
  // Promise 2
  'hidden server': 0,
  'recent replacement': 0,
  'unselected target': 0,
};

export class Violation extends Error {}

/** The targets that the flags name, and the value of the last `deny` event. */
export interface Conditions {
  selected: string[];
  denied: string;
}

/** How long an API server may go on using a bundle that has been replaced. It is less than --settle. */
const CACHE_LAG = 1.5 * SECOND;
const RELOAD_ALLOWANCE = 3 * MINUTE;
const CLIENT_AUTH_DELAY = 5 * MINUTE;

export class Oracle {
  readonly verifier: Verifier;
  /** When the live certificate last changed. */
  lastSwitchAt = 0;
  /** False during `create`, which knows no targets and so no servers. */
  canProbe = true;
  /** False during `patch`, which has no --renew-before. */
  knowsWindow = true;
  deniedAtRunStart = 'nothing';
  /** The targets that someone else has written during the current run, and that the run has not read since. */
  readonly unreadTargets = new Set<string>();
  /** The certificates whose CA left the Secret while no probe could show that a server needed it. */
  readonly unseen = new Set<string>();

  /** The calls and the Secret's values, as they were after the last write. */
  #calls: Call[] = [];
  #values: Record<string, string> = {};
  /** The earlier bundles of each target, with the time until which an API server may still use them. */
  #cached: { target: string; bundle: string; until: number }[] = [];
  /** The staged certificate, unless it has come from a backup. */
  #stagedByRun: string | undefined;
  /** How the live certificate became live, and which one it replaced. */
  #lastSwitch: {
    by: 'promotion' | 'replacement' | 'someone else';
    replaced?: string;
    knewTargets?: boolean;
  } = {
    by: 'someone else',
  };
  /** The certificates that a promotion has replaced since the Secret last lost its history. */
  readonly #promotedOver = new Set<string>();
  /** The unselected targets that the live certificate has broken. */
  readonly #abandoned = new Set<string>();
  /** True if no selected entry trusted a server's certificate when the live certificate took the place of a lost one. */
  #hadNoTrace = false;
  /** The CAs that --drop-previous has removed from a target, and those that it had removed when the Secret was last restored. */
  #revoked = '';
  #revokedBeforeRestore = '';

  constructor(
    private readonly cluster: SimulatedCluster,
    private readonly conditions: Conditions,
  ) {
    this.verifier = new Verifier(cluster.world);
  }

  get #now(): number {
    return this.cluster.world.now;
  }

  get #revokes(): boolean {
    return this.cluster.setUp.jobFlags?.includes('--drop-previous') ?? false;
  }

  #isSelected({ target }: Call): boolean {
    return this.conditions.selected.includes(target);
  }

  #isReadable(call: Call): boolean {
    return this.#isSelected(call) && !(call.target === 'b' && this.conditions.denied === 'reading b');
  }

  /** Returns a certificate with which the call works now, if there is one. */
  #workingCert(call: Call): string | undefined {
    return call.pods.find(({ cert }) => this.verifier.accepts(call, cert))?.cert;
  }

  #windowOf(cert: string): number {
    const { issuedAt, expiresAt } = this.verifier.parse(cert);
    const { lifetime, window } = this.cluster.setUp;
    const timeAfterIssue = expiresAt - issuedAt;
    if (this.knowsWindow && window && window * lifetime < timeAfterIssue) return window * lifetime;
    // From a day upwards, a lifetime includes the backdating.
    return (timeAfterIssue + BACKDATE >= 24 * HOUR ? timeAfterIssue + BACKDATE : timeAfterIssue) / 3;
  }

  /** Is called after every write or deletion. If the write was ours, this checks promise 1. */
  onWrite(name: string, isOurs: boolean): void {
    const { world, calls, workloads } = this.cluster;
    const before = this.#calls.find(({ target }) => target === name);
    const after = calls.find(({ target }) => target === name);
    const valuesBefore = this.#values;
    [this.#calls, this.#values] = [calls, world.values];
    if (before) this.#cached.push({ target: name, bundle: before.bundle, until: this.#now + CACHE_LAG });
    this.#cached = this.#cached.filter(({ until }) => until > this.#now && until <= this.#now + CACHE_LAG);

    if (name === 'tls') this.#onSecretWrite(valuesBefore, isOurs);
    if (!isOurs) {
      this.unreadTargets.add(name);
      this.#abandoned.delete(name);
      return;
    }
    if (before && after) this.#checkInjection(before, after);
    const restarted = workloads.find((workload) => workload.name === name);
    if (restarted?.pods.length) this.#checkRestart(restarted.pods);
  }

  #onSecretWrite(before: Record<string, string>, isOurs: boolean): void {
    const { keys, calls } = this.cluster;
    const [old, live, staged] = [before[keys.cert], this.#values[keys.cert], this.#values['next.crt']];
    const wasStagedByRun = this.#stagedByRun === live;
    if (!isOurs || staged !== before['next.crt']) this.#stagedByRun = isOurs ? staged : undefined;
    if (!isOurs) this.#promotedOver.clear();
    if (!isOurs) this.#revokedBeforeRestore = this.#revoked;
    if (isOurs) this.#noteUnseenServers(before, old === live && staged === before['next.crt']);
    if (isOurs && !old && !before.cert) this.#hadNoTrace = !calls.some((call) => this.#isReadable(call) && call.bundle);
    if (old === live) return;

    const isPromotion = isOurs && live === before['next.crt'];
    const ourWay = isPromotion ? 'promotion' : 'replacement';
    this.#lastSwitch = { by: isOurs ? ourWay : 'someone else', replaced: old, knewTargets: this.canProbe };
    // The clock can jump backwards.
    this.lastSwitchAt = Math.max(this.lastSwitchAt, this.#now);
    this.#abandoned.clear();
    if (isPromotion) {
      this.#promotedOver.add(old);
      this.#checkPromotion(old, live);
      if (wasStagedByRun) this.#checkPeers(old, live);
    } else if (isOurs) {
      const verdicts = calls
        .filter((call) => this.#isReadable(call))
        .map(({ bundle }) => old && this.verifier.trusts(bundle, old));
      const isRevoked = this.#revokes && (verdicts.length === 0 || verdicts.includes(false));
      if (old && this.verifier.trusts(before[keys.ca], old) && !isRevoked)
        throw new Violation('Promise 1: a usable certificate was replaced without being staged.');
      // A server that reloads may get the certificate before the entries have its CA.
      exceptionCounts['lost Secret']++;
    }
  }

  /** A drop must wait for a server that is hidden. It cannot wait for one that is not running, or that nothing calls. */
  #noteUnseenServers(before: Record<string, string>, isDrop: boolean): void {
    const { keys, pods, calls, isHidden, hasCrashed, setUp } = this.cluster;
    const { selected, denied } = this.conditions;
    for (const pod of pods) {
      if (!this.verifier.trusts(before[keys.ca], pod.cert) || this.verifier.trusts(this.#values[keys.ca], pod.cert))
        continue;
      const isProbed =
        this.canProbe && !isHidden && calls.some((call) => this.#isReadable(call) && call.pods.includes(pod));
      const isListed = denied !== 'listing targets' || !this.#looksRight;
      const callers = calls.filter(
        (call) =>
          call.eventualPods.includes(pod) &&
          (this.#isSelected(call) || (isListed && this.verifier.trusts(call.bundle, pod.cert))),
      );
      const isInRollout = setUp.restart && (selected.includes('b') || this.cluster.workloads[0].pods.includes(pod));
      const mustWait = callers.length > 0 && (!hasCrashed || isInRollout);
      if (isDrop && !this.#isFromUnknownRoot(pod.cert) ? !mustWait : !isProbed) this.unseen.add(pod.cert);
    }
  }

  /** A missing name, or a selection without entries, shows a mistake even without the permission to list the targets. */
  get #looksRight(): boolean {
    return this.conditions.selected.every((name) => this.cluster.world.objects.has(name)) && this.#hasSelectedCalls;
  }

  /** A run that is meant to have no targets counts as having selected all that it knows. */
  get #hasSelectedCalls(): boolean {
    return this.conditions.selected.length === 0 || this.cluster.calls.some((call) => this.#isSelected(call));
  }

  #checkInjection(before: Call, after: Call): void {
    const { verifier } = this;
    const removed = pemBlocks(before.bundle).filter((ca) => !pemBlocks(after.bundle).includes(ca));
    if (this.#revokes) this.#revoked += removed.join('');
    const pod = after.eventualPods.find(({ cert }) => verifier.accepts(before, cert) && !verifier.accepts(after, cert));
    if (!pod) return;
    const { isServiceDeleted, hasCrashed, setUp } = this.cluster;
    const isAbsent = isServiceDeleted || (hasCrashed && !setUp.restart);
    if (this.unseen.has(pod.cert) || (this.#revokes && isAbsent)) exceptionCounts['unseen server']++;
    else if (this.#isBackupFromBeforeAdoption || verifier.trusts(this.#revokedBeforeRestore, pod.cert))
      exceptionCounts['restored Secret']++;
    else throw new Violation(`Promise 1: the write to ${after.target} removed the CA that ${pod.name} needs.`);
  }

  /** Another tool's Secret has no records, so only the dates tell its earlier CAs from later ones. The user's CA is old. */
  get #isBackupFromBeforeAdoption(): boolean {
    const { setUp, world } = this.cluster;
    return setUp.ownCa && setUp.secret === 'adopted' && !world.objects.get('tls')?.metadata.annotations;
  }

  /** Returns true if the user has removed the certificate's root, and the Secret has no record of that certificate. */
  #isFromUnknownRoot(cert: string): boolean {
    const { formerRoots, liveCert } = this.cluster;
    return cert !== liveCert && !this.#promotedOver.has(cert) && this.verifier.trusts(formerRoots, cert);
  }

  /** Any pod may start at any moment, so every entry that works must accept the new certificate, in every cache. */
  #checkPromotion(old: string, live: string): void {
    const { verifier } = this;
    for (const call of this.cluster.calls.filter((each) => this.#workingCert(each) && verifier.accepts(each, old))) {
      const cached = this.#cached.filter(({ target }) => target === call.target);
      const versions = [call, ...cached.map(({ bundle }) => ({ ...call, bundle }))];
      if (versions.some((version) => verifier.accepts(version, old) && !verifier.accepts(version, live)))
        this.#checkBrokenCall(call, old, live, 'promotion');
    }
  }

  /** Pods that call each other must all have the new CA before one of them presents the new certificate. */
  #checkPeers(old: string, live: string): void {
    const { verifier } = this;
    const { setUp, pods } = this.cluster;
    if (!setUp.clientAuth || !setUp.reloads) return;
    const working = pods.filter(({ ca, cert }) => verifier.trusts(ca, cert) && verifier.trusts(ca, old));
    const pod = working.find(({ ca }) => !verifier.trusts(ca, live));
    if (!pod) return;
    const halfway = (verifier.parse(live).issuedAt + verifier.parse(old).expiresAt) / 2;
    if (this.#now >= halfway - 3 * SECOND) exceptionCounts['blocked renewal']++;
    else throw new Violation(`Promise 1: ${pod.name} does not have the CA of the promoted client certificate.`);
  }

  #checkRestart(pods: Pod[]): void {
    const { liveCert, calls } = this.cluster;
    if (!liveCert) {
      if (!this.#hadNoTrace && this.#lastSwitch.by !== 'someone else')
        throw new Violation('Promise 1: the restarted pods will not find their keys in the Secret.');
      exceptionCounts['lost Secret']++;
      return;
    }
    // A promotion has been checked already, and someone else's certificate is not our write.
    if (this.#lastSwitch.by !== 'replacement') return;
    for (const call of calls.filter((each) => each.pods === pods && !this.verifier.accepts(each, liveCert))) {
      const old = this.#workingCert(call);
      if (!old) continue;
      const hasTrace = calls.some((each) => this.#isReadable(each) && this.verifier.trusts(each.bundle, old));
      const { replaced } = this.#lastSwitch;
      const looksExpired = this.#isHiddenOrUnread(call) && this.#knowsOtherLastCertificate(old);
      // Under the user's CA, only targets that trusted the CA beforehand show that a new Secret replaces a lost one.
      const looksNew = this.cluster.setUp.ownCa && !replaced && (!this.#lastSwitch.knewTargets || this.#hadNoTrace);
      if (hasTrace && !looksExpired && !looksNew) this.#checkBrokenCall(call, old, liveCert, 'restart');
      else exceptionCounts['lost Secret']++;
    }
  }

  /** Without a probe, the deadline comes from the last certificate that the Secret or the selected entries know of. */
  #knowsOtherLastCertificate(served: string): boolean {
    const { setUp, calls, liveCert } = this.cluster;
    const { replaced } = this.#lastSwitch;
    if (setUp.ownCa && replaced && !this.verifier.isValid(replaced)) return true;
    const issueTime = (pem: string) => this.verifier.parse(pem).issuedAt;
    const cas = calls.filter((call) => this.#isReadable(call)).flatMap(({ bundle }) => pemBlocks(bundle));
    return cas.some((ca) => issueTime(ca) > issueTime(served) && issueTime(ca) < issueTime(liveCert));
  }

  #isHiddenOrUnread({ pods }: Call): boolean {
    const { calls, isHidden } = this.cluster;
    return isHidden || !calls.some((call) => this.#isReadable(call) && call.pods === pods);
  }

  /** Is called for an entry that the switch from `old` to `next` breaks. */
  #checkBrokenCall(call: Call, old: string, next: string, write: string): void {
    const { denied } = this.conditions;
    const { expiresAt } = this.verifier.parse(old);
    const halfway = (this.verifier.parse(next).issuedAt + expiresAt) / 2;
    const isNearExpiry = this.#now >= Math.max(expiresAt - this.#windowOf(old) / 4, halfway) - SECOND;
    const isLeftOut = !this.#isSelected(call);
    const isUnpatchable = call.target === 'b' && [denied, this.deniedAtRunStart].some((each) => each.endsWith(' b'));
    const hasSelectedCalls = this.#hasSelectedCalls;

    if ((isLeftOut || isUnpatchable) && isNearExpiry && hasSelectedCalls) {
      exceptionCounts['blocked renewal']++;
      if (isLeftOut && denied === 'nothing' && write === 'promotion') this.#abandoned.add(call.target);
    } else if (isLeftOut && [denied, this.deniedAtRunStart].includes('listing targets') && this.#looksRight) {
      exceptionCounts['unlisted target']++;
    } else if (this.unreadTargets.has(call.target)) {
      exceptionCounts['last-moment change']++;
    } else {
      throw new Violation(`Promise 1: the ${write} breaks the calls of ${call.target}.`);
    }
  }

  /** Returns the time from which a server that presents the certificate must have been reported. */
  alarmTime(cert: string): number {
    const { setUp, world } = this.cluster;
    const { issuedAt, expiresAt } = this.verifier.parse(cert);
    const hasFlags = setUp.window !== undefined || !['managed', 'kube-webhook-certgen'].includes(setUp.secret);
    const isOurs = world.objects.get('tls')?.metadata.annotations !== undefined;
    return (
      expiresAt - (isOurs || hasFlags ? this.#windowOf(cert) / 2 : Math.min(12 * HOUR, (expiresAt - issuedAt) / 10))
    );
  }

  /**
   * Returns why promise 2 requires an alarm now, or undefined if it does not. `grace` is the time that a loop needs to become
   * not ready. `wasReplacedByThisRun` says whether a single run has itself replaced a certificate.
   */
  whyAlarmIsDue(grace: number, wasReplacedByThisRun: (cert: string) => boolean): string | undefined {
    const { calls, isHidden } = this.cluster;
    for (const call of calls) {
      for (const pod of call.pods) {
        const hasJustExpired =
          !this.verifier.isValid(pod.cert) && this.#now <= this.verifier.parse(pod.cert).expiresAt + grace;
        const isRejected = !this.verifier.accepts(call, pod.cert) && !hasJustExpired;
        const isExpiring = this.#now >= this.alarmTime(pod.cert) + grace;
        if (!isRejected && !isExpiring) continue;

        const isKnownToBeLeftOut =
          isRejected && this.#abandoned.has(call.target) && this.conditions.denied === 'nothing';
        if (!this.#isSelected(call) && !isKnownToBeLeftOut) exceptionCounts['unselected target']++;
        else if (isHidden && !(isExpiring && this.#showsWithoutProbe(pod))) exceptionCounts['hidden server']++;
        else if (wasReplacedByThisRun(pod.cert) || ((!isRejected || isHidden) && this.#isOnItsWayOut(pod.cert, grace)))
          exceptionCounts['recent replacement']++;
        else
          return `${pod.name}, which ${call.target} calls, has a certificate that ${isRejected ? 'is rejected' : 'expires soon'}`;
      }
    }
    return undefined;
  }

  #showsWithoutProbe(pod: Pod): boolean {
    const { liveCert, workloads, setUp } = this.cluster;
    const isStuck = this.cluster.isStuck(workloads.find(({ pods }) => pods.includes(pod)));
    return pod.cert === liveCert || (setUp.restart && isStuck && this.#promotedOver.has(pod.cert));
  }

  #isOnItsWayOut(cert: string, grace: number): boolean {
    const { liveCert, setUp } = this.cluster;
    if (cert === liveCert) {
      const staged = setUp.clientAuth && this.#values['next.crt'];
      return Boolean(staged) && this.#now < this.verifier.parse(staged).issuedAt + CLIENT_AUTH_DELAY + grace;
    }
    // Only a promotion leaves a record of which certificate was replaced last.
    const mayBeLast = this.#lastSwitch.by !== 'promotion' || this.#lastSwitch.replaced === cert;
    return mayBeLast && this.#now < this.lastSwitchAt + RELOAD_ALLOWANCE + grace;
  }
}
