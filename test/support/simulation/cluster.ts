// Everything in the simulation that is not webhook-certgen: the targets, the Services, the pods and their rollouts, and
// the tool that may manage the Secret. The objects are in the in-memory store.

import { issueCertificate } from '../../../src/pki/issue.ts';
import { World } from '../model.ts';
import { base64, bundlesOf, secret, webhooks } from '../objects.ts';
import { goValues, type Identity, makeCa } from '../openssl.ts';
import { caSecret } from '../own-ca.ts';
import { MINUTE, SECOND, type SetUp } from './scenarios.ts';

export interface Pod {
  name: string;
  address: string;
  cert: string;
  /** The CA bundle with which the pod verifies other pods. */
  ca: string;
  reloadAt?: number;
}

export interface Workload {
  name: string;
  pods: Pod[];
  /** The pod template of the running pods. */
  runningTemplate: string;
  /** When the current rollout began, or undefined if every pod has the current template. */
  rolloutStart?: number;
  /** True if webhook-certgen has restarted the workload for a promotion while its rollout was stuck. */
  wasStuckAtRestart?: boolean;
}

/** One entry of a target, with the pods that its calls reach. */
export interface Call {
  target: string;
  host: string;
  bundle: string;
  pods: Pod[];
  /** The same pods, even while they have crashed or their Service is deleted for a moment. */
  eventualPods: Pod[];
}

const HOSTS = ['hook.app.svc', 'second.app.svc'];
const ROLLOUT_TIME = 30 * SECOND;
const PROGRESS_DEADLINE = 10 * MINUTE;
const REPLICAS = 2;
/** This Secret and these CAs are made once, because openssl is slow. */
let upstream: Record<string, string> | undefined;
const roots: Identity[] = [];

export class SimulatedCluster {
  readonly world = new World();
  readonly workloads: Workload[] = [];
  /** The Service that each target calls, according to the manifests. */
  readonly serviceOf = new Map<string, string>();
  /** Every version that each object has had, oldest first. */
  readonly backups = new Map<string, object[]>();
  readonly keys: Record<'ca' | 'cert' | 'key', string>;
  reloads: boolean;
  isPaused = false;
  isHidden = false;
  hasCrashed = false;
  /** True if new pods never become ready, as with a wrong image. */
  hasBadImage = false;
  isServiceDeleted = false;
  /** The user's roots that the CA's Secret no longer lists, as a bundle. */
  formerRoots = '';
  /** When the tool that manages the Secret next writes it. */
  ownerActsAt = Number.POSITIVE_INFINITY;
  #podCount = 0;
  #stagedCert: string | undefined;
  #wereStuckAtSwitch = new Set<Workload>();
  #caCount = 0;

  constructor(readonly setUp: SetUp) {
    const hasTlsKeys = setUp.tlsKeys && setUp.secret !== 'kube-webhook-certgen';
    this.keys = hasTlsKeys ? { ca: 'ca.crt', cert: 'tls.crt', key: 'tls.key' } : { ca: 'ca', cert: 'cert', key: 'key' };
    this.reloads = setUp.reloads;
    Object.assign(this.world, { mayList: true, hasServers: true, inPod: true });
    this.serviceOf.set('a', 'hook').set('b', setUp.second === 'same Service' ? 'hook' : 'second');
    for (const name of setUp.second === 'second workload' ? ['server', 'other'] : ['server']) {
      this.workloads.push({ name, pods: [], runningTemplate: '', rolloutStart: this.world.now });
      this.world.put({ kind: 'Deployment', metadata: { name, namespace: 'app' }, spec: { replicas: REPLICAS } });
    }
    for (const name of this.serviceOf.keys()) this.applyTarget(name);
    this.world.put(webhooks('Validating', 'empty', { name: 'hook', namespace: 'app' }, 0));
    this.putCa();
    this.#publish();
  }

  /** The certificate that a pod would load now, or undefined if it would not find its keys. */
  get liveCert(): string | undefined {
    const { values } = this.world;
    return values[this.keys.key] && values[this.keys.cert] ? values[this.keys.cert] : undefined;
  }

  get hasUpstreamSecret(): boolean {
    return upstream !== undefined && this.liveCert === upstream.cert;
  }

  get pods(): Pod[] {
    return this.workloads.flatMap(({ pods }) => pods);
  }

  get calls(): Call[] {
    return [...this.serviceOf.keys()].flatMap((target) => {
      const object = this.world.objects.get(target);
      if (!object?.webhooks.length) return [];
      const service = object.webhooks[0].clientConfig.service.name;
      const pods = this.hasCrashed ? [] : (this.#services().get(service)?.pods ?? []);
      const eventualPods = this.#services(false).get(service)?.pods ?? [];
      return { target, host: `${service}.app.svc`, bundle: bundlesOf(object)[0], pods, eventualPods };
    });
  }

  /** Writes the target as its manifest has it, which is without annotations. */
  applyTarget(name: string, bundle = ''): void {
    const object = webhooks('Validating', name, { name: this.serviceOf.get(name), namespace: 'app' });
    if (bundle) object.webhooks[0].clientConfig.caBundle = base64(bundle);
    const uid = this.world.objects.get(name)?.metadata.uid;
    this.world.put({ ...object, metadata: { name, ...(uid && { uid }) } });
  }

  /** Writes the Secret as another tool would. */
  async putForeignSecret(): Promise<void> {
    const { lifetime, clientAuth } = this.setUp;
    const hosts = [...new Set([...HOSTS, ...[...this.serviceOf.values()].map((name) => `${name}.app.svc`)])];
    const issued = await issueCertificate({ hosts, keyType: 'ecdsa-p256', lifetime, clientAuth }, this.world.now);
    const values = Object.fromEntries(Object.entries(this.keys).map(([role, name]) => [name, issued[role]]));
    this.world.put(secret('app', values));
    if (this.setUp.secret === 'managed') this.ownerActsAt = this.world.now + (lifetime * 2) / 3;
  }

  /** Gives the user's CA a root that this cluster has not seen yet. */
  putCa(keepsOldRoot = false): void {
    const index = this.#caCount++;
    roots[index] ??= makeCa(`/CN=Root ${index}`, undefined, 2_000_000);
    this.world.put(caSecret('app', roots[index], keepsOldRoot ? [roots[index - 1]] : []));
    const former = roots.slice(0, keepsOldRoot ? index - 1 : index);
    this.formerRoots = former.map(({ cert }) => cert).join('');
  }

  putUpstreamSecret(): void {
    upstream ??= goValues(HOSTS);
    this.world.put(secret('app', upstream));
  }

  /** Is called after every write to the store, by anyone. */
  onWrite(name: string, isOurs: boolean): void {
    const { world } = this;
    const stored = world.objects.get(name);
    if (stored) this.backups.set(name, [...(this.backups.get(name) ?? []), stored]);
    if (name === 'tls') this.#noteStuckWorkloads(isOurs);
    if (name === 'tls' && this.reloads)
      for (const [index, pod] of this.pods.entries()) pod.reloadAt ??= world.now + (index % 2 ? 90 : 60) * SECOND;
    const workload = this.workloads.find((candidate) => candidate.name === name);
    if (workload && this.#templateOf(workload) !== workload.runningTemplate) {
      workload.wasStuckAtRestart = isOurs && this.#wereStuckAtSwitch.has(workload);
      workload.rolloutStart = world.now;
    }
    this.#publish();
  }

  #noteStuckWorkloads(isOurs: boolean): void {
    const isPromotion = isOurs && this.liveCert === this.#stagedCert;
    if (!isOurs) for (const workload of this.workloads) workload.wasStuckAtRestart = false;
    this.#wereStuckAtSwitch = new Set(isPromotion ? this.workloads.filter((each) => this.isStuck(each)) : []);
    this.#stagedCert = this.world.values['next.crt'];
  }

  /** Changes the pod template of each workload, as "kubectl rollout restart" does. */
  restartServers(workloads = this.workloads): void {
    for (const { name } of workloads) {
      const object = this.world.objects.get(name);
      const annotations = { ...object.spec.template?.metadata.annotations, restartedAt: `${this.#podCount++}` };
      this.world.put({ ...object, spec: { ...object.spec, template: { metadata: { annotations } } } });
    }
  }

  setClockBack(time: number): void {
    this.world.now -= time;
    this.ownerActsAt -= time;
    for (const pod of this.pods) pod.reloadAt &&= pod.reloadAt - time;
    for (const workload of this.workloads) workload.rolloutStart &&= workload.rolloutStart - time;
  }

  /** Returns true if the workload has old pods that will not be replaced unless someone acts. */
  isStuck(workload: Workload): boolean {
    return this.#looksStuck(workload) || (workload.rolloutStart !== undefined && workload.wasStuckAtRestart === true);
  }

  /** Kubernetes gives each new pod template a new deadline. */
  #looksStuck({ rolloutStart }: Workload): boolean {
    return rolloutStart !== undefined && (this.isPaused || this.world.now >= rolloutStart + PROGRESS_DEADLINE);
  }

  /** Returns the time at which a pod, a rollout or the Secret's owner next does something. */
  nextChangeAt(): number {
    const rolloutTimes = this.workloads.map(({ rolloutStart = Number.POSITIVE_INFINITY }) => {
      if (this.isPaused) return Number.POSITIVE_INFINITY;
      if (this.liveCert && !this.hasBadImage) return rolloutStart + ROLLOUT_TIME;
      const deadline = rolloutStart + PROGRESS_DEADLINE;
      return deadline > this.world.now ? deadline : Number.POSITIVE_INFINITY;
    });
    const reloadTimes = this.pods.map(({ reloadAt = Number.POSITIVE_INFINITY }) => reloadAt);
    return Math.min(...rolloutTimes, ...reloadTimes, this.ownerActsAt);
  }

  /** Makes the changes that are due. Returns true if that changed what a server presents, or the state of a rollout. */
  async catchUp(): Promise<boolean> {
    const { world } = this;
    if (world.now >= this.ownerActsAt) await this.putForeignSecret();
    const describe = () =>
      JSON.stringify(
        this.workloads.map(({ name, pods }) => [pods.map(({ cert }) => cert), world.objects.get(name).status]),
      );
    const before = describe();
    const loaded = this.liveCert && { cert: this.liveCert, ca: world.values[this.keys.ca] };
    for (const pod of this.pods)
      if (pod.reloadAt !== undefined && pod.reloadAt <= world.now) Object.assign(pod, loaded, { reloadAt: undefined });
    for (const workload of this.workloads) {
      const isDue = workload.rolloutStart !== undefined && workload.rolloutStart + ROLLOUT_TIME <= world.now;
      if (!isDue || this.isPaused || this.hasBadImage || !loaded) continue;
      workload.pods = Array.from({ length: REPLICAS }, () => this.#newPod(loaded));
      workload.runningTemplate = this.#templateOf(workload);
      workload.rolloutStart = undefined;
    }
    this.#publish();
    return describe() !== before;
  }

  #newPod(loaded: { cert: string; ca: string }): Pod {
    const number = ++this.#podCount;
    return { name: `pod-${number}`, address: `10.0.${number >> 8}.${number & 255}`, ...loaded };
  }

  #templateOf({ name }: Workload): string {
    return JSON.stringify(this.world.objects.get(name).spec.template ?? {});
  }

  /** Returns the workload behind each Service that exists. */
  #services(isServiceDeleted = this.isServiceDeleted): Map<string, Workload> {
    const names = [...this.serviceOf.values()].filter((name) => name === 'second' || !isServiceDeleted);
    return new Map(names.map((name) => [name, this.workloads.at(name === 'second' ? -1 : 0)]));
  }

  /** Writes the Services, the EndpointSlices and the status of the Deployments, as Kubernetes' controllers would. */
  #publish(): void {
    const { objects } = this.world;
    for (const [key, { kind }] of objects) if (kind === 'Service' || kind === 'EndpointSlice') objects.delete(key);
    for (const [name, { pods }] of this.#services()) {
      const metadata = { name, namespace: 'app', labels: { 'kubernetes.io/service-name': name } };
      const endpoints = pods.map((pod) => ({
        addresses: [pod.address],
        conditions: { ready: !this.hasCrashed },
        targetRef: { kind: 'Pod', name: pod.name, uid: pod.name },
      }));
      objects.set(`Service ${name}`, { kind: 'Service', metadata, spec: { ports: [{ port: 443 }] } });
      objects.set(`EndpointSlice ${name}`, { kind: 'EndpointSlice', metadata, ports: [{ port: 8443 }], endpoints });
    }
    for (const workload of this.workloads) {
      const object = objects.get(workload.name);
      const count = workload.pods.length;
      const hasExceededDeadline = !this.isPaused && this.#looksStuck(workload);
      const status = {
        observedGeneration: object.metadata.generation,
        replicas: count,
        updatedReplicas: workload.rolloutStart === undefined ? count : 0,
        availableReplicas: this.hasCrashed ? 0 : count,
        conditions: hasExceededDeadline ? [{ reason: 'ProgressDeadlineExceeded' }] : [],
      };
      const time = new Date(workload.rolloutStart ?? 0).toISOString();
      const metadata = { ...object.metadata, managedFields: [{ time, fieldsV1: { 'f:spec': { 'f:template': {} } } }] };
      objects.set(workload.name, { ...object, metadata, spec: { ...object.spec, paused: this.isPaused }, status });
    }
  }
}
