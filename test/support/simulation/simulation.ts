// Runs one scenario on the in-memory store with a virtual clock, and throws a Violation if a promise is broken.

import { Failure } from '../../../src/common/failure.ts';
import type { Gate } from '../model.ts';
import { base64, bundlesOf, secret } from '../objects.ts';
import { type Call, SimulatedCluster } from './cluster.ts';
import { withCryptoCache } from './crypto-cache.ts';
import { Oracle, Violation } from './oracle.ts';
import { Killed, runOnce, SimulatedLoop } from './runners.ts';
import { MINUTE, type Scenario, SECOND, type SetUp, type SimulatedEvent } from './scenarios.ts';

/** The requests that each value of the event `deny` rejects. */
const DENIED_STEPS = {
  nothing: /^$/,
  everything: /^(?!sleep)/,
  'updating the Secret': /^update tls/,
  'updating b': /^update b/,
  'reading b': /^(get|update) b/,
  'listing targets': /^list (?!Service|EndpointSlice)/,
};
/** A loop probes every ten minutes, and needs a few passes to become not ready. */
const PROBE_PERIOD = 10 * MINUTE;
const READINESS_DELAY = MINUTE;

export function simulate(scenario: Scenario): Promise<void> {
  return withCryptoCache(() => runScenario(scenario));
}

async function runScenario({ setUp, events }: Scenario): Promise<void> {
  const simulation = new Simulation(setUp);
  try {
    await simulation.install();
    for (const event of events) await simulation.apply(event);
    await simulation.advance(PROBE_PERIOD + 2 * READINESS_DELAY);
    await simulation.recover();
  } catch (error) {
    error.message += `\n${simulation.trace.slice(-Number(process.env.TRACE ?? 25)).join('\n')}`;
    throw error;
  }
}

class Simulation {
  readonly trace: string[] = [];
  readonly #cluster: SimulatedCluster;
  readonly #oracle: Oracle;
  readonly #conditions = { selected: ['a', 'b'], denied: 'nothing' };
  #loops: SimulatedLoop[] = [];
  #hasCronJob = false;
  #onlyStages: boolean;
  #nextCronJobAt = Number.POSITIVE_INFINITY;
  /** When something that a loop cannot watch last changed, or a loop started. */
  #disturbedAt = 0;
  /** True until an event other than the passing of time has happened. */
  #isUndisturbed = true;
  #isOurWrite = false;
  #running: SimulatedLoop | undefined;
  #isBeingEdited = false;
  #killAt: number | undefined;
  #duringSettle: SimulatedEvent[] = [];
  #start = 0;
  /** Runs take turns, so the loops stand still while another run waits. */
  #lastRunEndedAt = 0;
  /** The working calls that each loop has seen, each as its target, its host and its certificate. */
  readonly #seenBy = new Map<SimulatedLoop, Set<string>>();
  /** The loops that have seen the Secret while another tool managed it. */
  readonly #sawManagedSecret = new Set<SimulatedLoop>();

  constructor(private readonly setUp: SetUp) {
    this.#onlyStages = setUp.onlyStages;
    this.#cluster = new SimulatedCluster(setUp);
    this.#oracle = new Oracle(this.#cluster, this.#conditions);
  }

  get #world() {
    return this.#cluster.world;
  }

  get #window(): number {
    return this.setUp.lifetime * (this.setUp.window ?? 1 / 3);
  }

  /** A client certificate takes two runs, so `manifests` accepts only a schedule that has both in the window. */
  get #cronPeriod(): number {
    const { clientAuth, cronPeriod } = this.setUp;
    return clientAuth
      ? Math.min(this.#window * cronPeriod, Math.max(this.#window * 0.22, (this.#window - 6 * MINUTE) / 2))
      : this.#window * cronPeriod;
  }

  #note(text: string): void {
    const elapsed = this.#world.now - this.#start;
    this.trace.push(`${(elapsed / this.setUp.lifetime).toFixed(3)} (${Math.round(elapsed / SECOND)} s): ${text}`);
  }

  /** Returns the flags that `create` and `patch` take. `ensure` takes both. */
  get #flagsByCommand(): Record<'create' | 'patch', string> {
    const { lifetime, window, dropAfter, restart, clientAuth, secret: origin } = this.setUp;
    const { selected } = this.#conditions;
    const workloads = this.#cluster.workloads.slice(0, selected.includes('b') ? 2 : 1);
    const seconds = (time: number) => `${Math.round(time / SECOND)}s`;
    const create = [
      origin !== 'managed' && (origin !== 'kube-webhook-certgen' || window) && `--validity ${seconds(lifetime)}`,
      window && `--renew-before ${seconds(this.#window)}`,
      clientAuth && '--client-auth',
      this.setUp.ownCa && '--ca-secret ca',
      origin === 'adopted' && '--adopt',
      (origin === 'none' || this.setUp.runners.includes('hooks')) &&
        this.#cluster.keys.cert === 'tls.crt' &&
        '--secret-type kubernetes.io/tls',
    ];
    const patch = [
      `--validating-name ${selected}`,
      dropAfter !== undefined && `--drop-previous-after ${seconds(dropAfter * (lifetime - this.#window))}`,
      restart && `--restart ${workloads.map(({ name }) => `deployment/${name}`)}`,
    ];
    return { create: create.filter(Boolean).join(' '), patch: patch.filter(Boolean).join(' ') };
  }

  get #flags(): string {
    const { create, patch } = this.#flagsByCommand;
    return `${create} ${patch}${this.#onlyStages ? ' --promote=false' : ''}`;
  }

  /** Sets up a working webhook whose certificate has the set-up's age, and starts the runners. */
  async install(): Promise<void> {
    const { secret: origin, age, lifetime, runners } = this.setUp;
    const cluster = this.#cluster;
    const world = this.#world;
    this.#start = world.now;
    world.onWrite = (name) => this.#onWrite(name);
    if (origin === 'ours') {
      const type = cluster.keys.cert === 'tls.crt' ? '--secret-type kubernetes.io/tls' : '';
      await runOnce(cluster, `ensure ${this.#flags} ${type}`, () => {});
    } else if (origin !== 'none') {
      if (origin === 'kube-webhook-certgen') cluster.putUpstreamSecret();
      else await cluster.putForeignSecret();
      for (const name of ['a', 'b']) cluster.applyTarget(name, world.values[cluster.keys.ca]);
    }
    world.now += MINUTE;
    await cluster.catchUp();
    await this.#letTimePass(age * lifetime);
    await this.#deploy();
    this.#hasCronJob = runners.includes('cronjob');
    if (this.#hasCronJob) this.#nextCronJobAt = world.now;
  }

  #onWrite(name: string): void {
    const isOurs = this.#isOurWrite;
    this.#isOurWrite = false;
    const { values } = this.#world;
    const id = (pem = '') => pem.replaceAll('\n', '').slice(-40, -35) || '-';
    const bundle = this.#cluster.calls.find(({ target }) => target === name)?.bundle;
    const content =
      name === 'tls'
        ? `live ${id(values[this.#cluster.keys.cert])}, staged ${id(values['next.crt'])}`
        : `${(bundle ?? '').split('BEGIN').length - 1} CAs`;
    if (isOurs) this.#note(`  wrote ${name}: ${content}`);
    this.#cluster.onWrite(name, isOurs);
    this.#oracle.onWrite(name, isOurs);
    const isWatched = name === 'tls' || this.#conditions.selected.includes(name);
    for (const loop of this.#loops) loop.disturb(isWatched && !(isOurs && loop === this.#running));
  }

  /** Returns the gate for one run, which applies RBAC, the time limit, and the events that happen during a run. */
  #gate(): Gate {
    const world = this.#world;
    const startedAt = world.now;
    let count = 0;
    let isKilled = false;
    this.#oracle.unreadTargets.clear();
    this.#oracle.deniedAtRunStart = this.#conditions.denied;
    world.admit = (object) => {
      this.#isOurWrite = true;
      return object;
    };
    return async (step) => {
      if (++count === this.#killAt) [isKilled, this.#killAt] = [true, undefined];
      if (isKilled) throw new Killed();
      if (DENIED_STEPS[this.#conditions.denied].test(step)) throw new Failure('denied', `Denied: ${step}.`);
      if (step.startsWith('get')) this.#oracle.unreadTargets.delete(step.slice(4));
      if (step.startsWith('list Validating')) this.#oracle.unreadTargets.clear();
      if (step === 'create tls' || (step === 'update tls' && !this.#cluster.liveCert)) this.#checkRecreation();
      if (!step.startsWith('sleep')) return;

      const isSettle = step === 'sleep 2000';
      if (isSettle) for (const event of this.#duringSettle.splice(0)) await this.apply(event);
      if (isSettle && this.#isBeingEdited) this.#edit('a');
      // A run that waits for something gets only a few rounds before its --timeout, because each round takes real time.
      await this.#letTimePass(isSettle ? 2 * SECOND : 12 * SECOND);
      if (world.now - startedAt >= MINUTE) throw new Failure('timeout', 'Timed out.');
    };
  }

  #checkRecreation(): void {
    if (this.setUp.secret === 'managed' && this.#sawManagedSecret.has(this.#running))
      throw new Violation('Promise 1: the loop has taken the place of a Secret that another tool manages.');
  }

  #edit(name: string): void {
    const { objects } = this.#world;
    const target = objects.get(name);
    if (target)
      objects.set(name, {
        ...target,
        metadata: { ...target.metadata, generation: target.metadata.generation + 0.001 },
      });
  }

  /** Lets time pass in which only the pods and the Secret's owner do anything. */
  async #letTimePass(time: number): Promise<void> {
    const world = this.#world;
    const end = world.now + time;
    do {
      world.now = Math.max(world.now, Math.min(end, this.#cluster.nextChangeAt()));
      if (await this.#cluster.catchUp()) this.#disturb('a server or a rollout changed');
    } while (world.now < end);
  }

  #disturb(reason: string): void {
    this.#note(reason);
    this.#disturbedAt = this.#world.now;
    for (const loop of this.#loops) loop.disturb(false);
  }

  /** Lets time pass while the CronJob and the loops run. */
  async advance(time: number): Promise<void> {
    const world = this.#world;
    const end = world.now + time;
    for (let turn = 0; world.now < end; turn++) {
      if (turn > 3000) throw new Violation('The runs do not come to rest.');
      const checkTimes = [
        this.#disturbedAt + PROBE_PERIOD,
        ...this.#cluster.pods.map(({ cert }) => this.#oracle.alarmTime(cert)),
      ];
      const nextCheck = Math.min(...checkTimes.map((at) => at + READINESS_DELAY).filter((at) => at > world.now));
      const nextRun = Math.min(this.#nextCronJobAt, ...this.#loops.map(({ nextPassAt }) => nextPassAt));
      await this.#letTimePass(Math.max(0, Math.min(end, nextCheck, nextRun, this.#cluster.nextChangeAt()) - world.now));

      const failing = this.#isHealthySetUp && this.#findFailingCall();
      if (failing) throw new Violation(`Promise 2: the calls of ${failing.target} fail, although no run has failed.`);

      const loop = this.#loops.find(({ nextPassAt }) => nextPassAt <= world.now);
      if (loop) await this.#runPass(loop);
      else if (this.#nextCronJobAt <= world.now) await this.#runCronJob();
      else this.#checkLoops();
    }
  }

  #findFailingCall(): Call | undefined {
    const { verifier } = this.#oracle;
    return this.#cluster.calls.find((call) => !call.pods.every(({ cert }) => verifier.accepts(call, cert)));
  }

  async #runPass(loop: SimulatedLoop): Promise<void> {
    this.#running = loop;
    const seen = this.#seenBy.get(loop);
    try {
      const wasManaged =
        this.#cluster.liveCert &&
        !this.#world.objects.get('tls').metadata.annotations &&
        this.#conditions.denied !== 'everything';
      await loop.runPass(this.#gate());
      this.#note(`pass: ${loop.isReady ? 'ready' : 'not ready'} ${loop.problems.join(' | ').slice(0, 400)}`);
      this.#checkRepair(loop, seen);
      if (wasManaged) this.#sawManagedSecret.add(loop);
      else if (this.#world.objects.get('tls')?.metadata.annotations) this.#sawManagedSecret.delete(loop);
      if (this.#isHealthySetUp && !loop.isReady)
        throw new Violation('Promise 3: the loop is not ready, although nothing is wrong.');
    } catch (error) {
      if (!(error instanceof Killed)) throw error;
      this.#disturb('the loop was killed');
      this.#loops[this.#loops.indexOf(loop)] = this.#newLoop();
    } finally {
      this.#running = undefined;
    }
  }

  /** A loop that has seen a call work must put back the CA for that call, whatever has been restored or wiped since. */
  #checkRepair(loop: SimulatedLoop, seen: Set<string>): void {
    const { calls, isHidden, liveCert } = this.#cluster;
    const { selected, denied } = this.#conditions;
    const hasMissedChange = loop.nextPassAt <= this.#world.now;
    // A certificate can come back after it has left the servers or expired, but the loop need not remember it that long.
    const current = this.#cluster.pods.map(({ cert }) => cert).filter((cert) => this.#oracle.verifier.isValid(cert));
    for (const key of seen) if (!current.some((cert) => key.endsWith(cert))) seen.delete(key);
    if (denied !== 'nothing' || hasMissedChange || loop.problems.some((problem) => problem.startsWith('pass-failed')))
      return;
    for (const call of calls.filter(({ target }) => selected.includes(target))) {
      for (const { cert, name } of call.pods) {
        const key = `${call.target} ${call.host} ${cert}`;
        const isAccepted = this.#oracle.verifier.accepts(call, cert);
        if (isAccepted && (cert === liveCert || !isHidden)) seen.add(key);
        if (!isAccepted && seen.has(key) && this.#oracle.verifier.isValid(cert) && !this.#oracle.unseen.has(cert))
          throw new Violation(`The loop has not put the CA that ${name} needs back into ${call.target}.`);
      }
    }
  }

  #checkLoops(): void {
    if (this.#world.now < Math.max(this.#disturbedAt + PROBE_PERIOD, this.#lastRunEndedAt) + READINESS_DELAY) return;
    const reason =
      this.#loops.some(({ isReady }) => isReady) && this.#oracle.whyAlarmIsDue(READINESS_DELAY, () => false);
    if (reason) throw new Violation(`Promise 2: the loop is ready, although ${reason}.`);
  }

  /** Returns the error of the run, if it fails or is killed. */
  async #run(name: string, line: string): Promise<string | undefined> {
    this.#oracle.canProbe = !line.startsWith('create');
    this.#oracle.knowsWindow = !line.startsWith('patch');
    const error = await runOnce(this.#cluster, line, this.#gate()).catch((cause) => {
      if (cause instanceof Killed) return 'The run was killed.';
      throw cause;
    });
    this.#oracle.canProbe = true;
    this.#oracle.knowsWindow = true;
    this.#lastRunEndedAt = this.#world.now;
    this.#note(`${name}: ${error?.slice(0, 400) ?? 'exit 0'}`);
    if (error && this.#isHealthySetUp) throw new Violation(`Promise 3: the ${name} failed, although nothing is wrong.`);
    return error;
  }

  async #runCronJob(): Promise<string | undefined> {
    const cluster = this.#cluster;
    this.#nextCronJobAt = this.#hasCronJob ? this.#world.now + this.#cronPeriod : Number.POSITIVE_INFINITY;
    // A run that looks like a first install may store its certificate under other names than the pods read.
    const storedCert = () => cluster.liveCert || this.#world.values.cert;
    const [liveBefore, disturbedBefore] = [storedCert(), this.trace.length];
    const mayLeavePromotion = this.#onlyStages && !this.#world.values['next.crt'];
    const error = await this.#run('CronJob', `ensure ${this.#flags}`);
    const replacedByThisRun = (cert: string) =>
      storedCert() === liveBefore
        ? mayLeavePromotion && cert === liveBefore && Boolean(this.#world.values['next.crt'])
        : cert === liveBefore || !liveBefore;
    const wasChangedMeanwhile = this.trace.slice(disturbedBefore).some((line) => line.includes('event '));
    const reason = !error && !wasChangedMeanwhile && this.#oracle.whyAlarmIsDue(0, replacedByThisRun);
    if (reason) throw new Violation(`Promise 2: the CronJob exited with 0, although ${reason}.`);
    return error;
  }

  /** True if nothing has gone wrong, and the set-up gets each new certificate to the servers in time. */
  get #isHealthySetUp(): boolean {
    const { reloads, restart, secret: origin, age, runners } = this.setUp;
    const isRenewedInTime =
      age === 0 &&
      !this.#onlyStages &&
      origin !== 'abandoned' &&
      origin !== 'managed' &&
      runners.some((runner) => runner === 'cronjob' || runner === 'loop');
    return this.#isUndisturbed && (reloads || restart) && isRenewedInTime;
  }

  #newLoop(): SimulatedLoop {
    const loop = new SimulatedLoop(this.#cluster, this.#flags);
    this.#seenBy.set(loop, new Set());
    return loop;
  }

  #restartLoops(): void {
    this.#loops = this.setUp.runners.filter((runner) => runner === 'loop').map(() => this.#newLoop());
    this.#disturbedAt = this.#world.now;
  }

  /** Only a Job on its own may have these flags, and only with --restart may it have both. */
  get #jobFlags(): string {
    const { runners, restart, jobFlags = '' } = this.setUp;
    return runners.length > 1 || (jobFlags.includes(' ') && !restart) ? '' : jobFlags;
  }

  async #runWithoutTargets(): Promise<void> {
    const { selected } = this.#conditions;
    this.#conditions.selected = [];
    const hosts = [...this.#cluster.serviceOf.values()].map((service) => `${service}.app.svc`);
    const type = this.#cluster.keys.cert === 'tls.crt' ? '--secret-type kubernetes.io/tls' : '';
    await this.#run('Job without targets', `create --promote --host ${hosts} ${this.#flagsByCommand.create} ${type}`);
    this.#conditions.selected = selected;
  }

  async #deploy(): Promise<void> {
    const { runners } = this.setUp;
    this.#restartLoops();
    if (runners.includes('job')) await this.#run('Job', `ensure ${this.#flags} ${this.#jobFlags} --probe none`);
    if (!runners.includes('hooks')) return;
    const hosts = [...this.#cluster.serviceOf.values()].map((service) => `${service}.app.svc`);
    const error = await this.#run('first hook', `create --host ${hosts} ${this.#flagsByCommand.create}`);
    if (!error) await this.#run('second hook', `patch --promote ${this.#flagsByCommand.patch}`);
  }

  async apply(event: SimulatedEvent): Promise<void> {
    const [type, value] = event;
    if (type === 'wait') return this.advance(value * this.setUp.lifetime || SECOND);
    this.#isUndisturbed = false;
    this.#disturb(`event ${JSON.stringify(event)}`);
    if (type === 'deploy') await this.#deploy();
    else if (type === 'run the CronJob') await this.#runCronJob();
    else if (type === 'stage by hand')
      await this.#stageByHand(`--validity ${Math.round(this.setUp.lifetime / 8 / SECOND)}s`);
    else if (type === 'stage for a wrong host') await this.#stageByHand('--host wrong.app.svc');
    else if (type === 'promote by hand') await this.#run('patch', `patch --promote ${this.#flagsByCommand.patch}`);
    else if (type === 'run a Job without targets') await this.#runWithoutTargets();
    else if (type === 'restart the loop') this.#restartLoops();
    else if (type === 'select') await this.#select(value);
    else if (type === 'deny') this.#conditions.denied = value;
    else if (type === 'kill') this.#killAt = value;
    else if (type === 'during --settle') this.#duringSettle.push(value);
    else if (type === 'toggle edits') this.#isBeingEdited = !this.#isBeingEdited;
    else if (type === 'jump') await this.#jump(value < 0 ? value * MINUTE : value * this.setUp.lifetime);
    else await this.#changeCluster(event);
    await this.#letTimePass(0);
  }

  async #stageByHand(flags: string): Promise<void> {
    const isOurs = this.#world.objects.get('tls')?.metadata.annotations !== undefined;
    if (isOurs) await this.#run('create', `create --renew ${flags}`);
  }

  async #select(selection: string): Promise<void> {
    const selections = { 'only a': ['a'], 'a mistyped name': ['a', 'typo'], 'a target without webhooks': ['empty'] };
    this.#conditions.selected = selections[selection] ?? [...this.#cluster.serviceOf.keys()];
    await this.#deploy();
  }

  /** Timers run on a clock that does not jump. */
  async #jump(time: number): Promise<void> {
    if (time > 0) await this.#letTimePass(time);
    else this.#cluster.setClockBack(-time);
    for (const loop of this.#loops) loop.disturb(false);
    this.#disturbedAt = this.#world.now + Math.max(0, -time);
  }

  async #changeCluster([type, name, age]: SimulatedEvent): Promise<void> {
    const cluster = this.#cluster;
    const world = this.#world;
    const stored = world.objects.get('tls');
    const target = world.objects.get(name);
    const remove = (objectName: string) => world.objects.delete(objectName) && this.#onWrite(objectName);
    const restore = (objectName: string, share: number) => {
      const versions = cluster.backups.get(objectName) ?? [];
      const backup = versions[Math.floor((1 - share) * versions.length)];
      if (backup) world.put(backup);
    };
    const withClientConfig = (object, change: object) => ({
      ...object,
      webhooks: object.webhooks.map((hook) => ({ ...hook, clientConfig: { ...hook.clientConfig, ...change } })),
    });
    const actions = {
      'restart the servers': () => cluster.restartServers(),
      'restart the first server': () => cluster.restartServers(cluster.workloads.slice(0, 1)),
      'replace the CA': () => cluster.putCa(name === 'keeping the old root'),
      'toggle crash': () => (cluster.hasCrashed = !cluster.hasCrashed),
      'delete the Secret': () => remove('tls'),
      'empty the Secret': () => world.put(secret('app', { [cluster.keys.cert]: '', [cluster.keys.key]: '' })),
      'replace the Secret': () => cluster.putForeignSecret(),
      'toggle immutable': () => stored && world.objects.set('tls', { ...stored, immutable: !stored.immutable }),
      'restore the Secret': () => restore('tls', name),
      delete: () => remove(name),
      wipe: () => target && world.put(withClientConfig(target, { caBundle: base64('') })),
      replace: () => cluster.applyTarget(name),
      'remove the webhooks of': () => target && world.put({ ...target, webhooks: [] }),
      restore: () => restore(name, age),
      'add a target': () => {
        cluster.serviceOf.set('c', cluster.serviceOf.get('a'));
        const original = world.objects.get('a');
        if (original) world.put({ ...original, metadata: { name: 'c', annotations: original.metadata.annotations } });
      },
      'rename the Service': () => {
        const renamed = `${cluster.serviceOf.get('a')}x`;
        for (const [each, service] of cluster.serviceOf) {
          if (service === 'second') continue;
          cluster.serviceOf.set(each, renamed);
          const object = world.objects.get(each);
          if (object) world.put(withClientConfig(object, { service: { name: renamed, namespace: 'app' } }));
        }
      },
      'toggle the Service': () => (cluster.isServiceDeleted = !cluster.isServiceDeleted),
      'toggle a bad image': () => (cluster.hasBadImage = !cluster.hasBadImage),
      'toggle pause': () => (cluster.isPaused = !cluster.isPaused),
      'toggle hidden': () => (cluster.isHidden = !cluster.isHidden),
    };
    await actions[type]();
    // The tool that manages the Secret writes it again after a few seconds.
    const needsOwner = type.endsWith('the Secret') || type === 'rename the Service';
    if (needsOwner && this.setUp.secret === 'managed') cluster.ownerActsAt = world.now + 10 * SECOND;
  }

  /** Undoes every fault as the messages advise, lets the servers catch up, and checks promise 3. */
  async recover(): Promise<void> {
    const cluster = this.#cluster;
    const world = this.#world;
    this.#isUndisturbed = false;
    this.#disturb('everything is put right');
    Object.assign(cluster, {
      isPaused: false,
      isHidden: false,
      hasCrashed: false,
      hasBadImage: false,
      isServiceDeleted: false,
    });
    await this.#letTimePass(0);
    this.#conditions.denied = 'nothing';
    [this.#killAt, this.#duringSettle] = [undefined, []];
    for (const [name, service] of cluster.serviceOf) {
      const object = world.objects.get(name);
      if (object?.webhooks[0]?.clientConfig.service.name !== service)
        cluster.applyTarget(name, object && bundlesOf(object)[0]);
    }
    const stored = world.objects.get('tls');
    if (stored) world.objects.set('tls', { ...stored, immutable: false });
    const isAbandoned = !stored?.metadata.annotations && this.setUp.secret !== 'adopted' && !cluster.hasUpstreamSecret;
    if (isAbandoned || !cluster.liveCert) await cluster.putForeignSecret();
    const everyTarget = [...cluster.serviceOf.keys()];
    const hasWrongFlags = this.#onlyStages || this.#conditions.selected.join() !== everyTarget.join();
    this.#onlyStages = false;
    if (hasWrongFlags) await this.#select('every target');

    cluster.reloads = true;
    this.#hasCronJob ||= this.#loops.length === 0;

    // Two runs stage and promote a client certificate. The servers are then restarted, and conflicts are forgotten.
    for (const _run of [1, 2]) {
      const error = this.#hasCronJob ? await this.#runCronJob() : undefined;
      // A user who has revoked their own root follows the advice to use another one.
      if (error?.includes('has revoked its root')) cluster.putCa();
      await this.advance(5 * MINUTE + SECOND);
    }
    cluster.restartServers();
    await this.advance(PROBE_PERIOD + READINESS_DELAY);
    const error = await this.#runCronJob();
    const failing = this.#findFailingCall();
    // With a short lifetime, the next renewal may have begun already, and its drop rightly waits for the servers.
    const problems = this.#loops.flatMap((loop) => loop.problems);
    const hasJustRenewed =
      this.#oracle.lastSwitchAt > world.now - PROBE_PERIOD - 2 * READINESS_DELAY ||
      cluster.pods[0].cert !== cluster.liveCert;
    const complaint = error ?? problems.find((problem) => !(hasJustRenewed && problem.startsWith('drop-overdue')));
    if (failing) throw new Violation(`Promise 3: the calls of ${failing.target} still fail.`);
    if (complaint) throw new Violation(`Promise 3: a problem has not cleared. ${complaint}`);
  }
}
