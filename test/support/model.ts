// The commands on a store in memory, with a clock and an order of steps that the test chooses. Only decisions are
// judged here; how Kubernetes behaves is for test/e2e.

import { X509Certificate } from 'node:crypto';
import { runModeOf } from '../../src/backends/workspace.ts';
import { Failure } from '../../src/common/failure.ts';
import { createLog, type Log } from '../../src/common/log.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import type { Store, WriteOptions } from '../../src/kube/store.ts';
import { runPass } from '../../src/loop/pass.ts';
import { parseCertificates } from '../../src/pki/certificate.ts';
import type { Endpoint } from '../../src/probe/routes.ts';
import {
  createOnce,
  EMPTY_MEMORY,
  ensureOnce,
  patchOnce,
  problemText,
  runToCompletion,
} from '../../src/rotation/index.ts';
import { commandOf, words } from './cli.ts';
import { bundlesOf, decoded, encoded, webhooks } from './objects.ts';
import { pemBlocks } from './openssl.ts';

export const TARGETS = ['a', 'b'];
export const ALL = `--validating-name ${TARGETS.join(',')}`;
export const HOST = 'hook.app.svc';

/** Is awaited before each step, such as "get tls", "update a" or "sleep 2000". A request also passes its options. */
export type Gate = (step: string, options?: WriteOptions) => unknown;

const verdicts = new Map<string, boolean>();

/** Remembered, for the same pairs are asked about after every write. */
export function signedByAny(bundle: string, cert: string): boolean {
  return pemBlocks(bundle).some((ca) => {
    const signed = verdicts.get(ca + cert) ?? new X509Certificate(cert).verify(new X509Certificate(ca).publicKey);
    verdicts.set(ca + cert, signed);
    return signed;
  });
}

export class World {
  now = Date.parse('2030-01-01T00:00:00Z');
  readonly objects = new Map<string, KubeObject>();
  /** Whether RBAC lets a run list the targets, which a chart's stock RBAC does not. */
  mayList = false;
  /** Whether a run has a cluster in which to probe servers and to look for a cert-manager Certificate. */
  hasServers = false;
  /**
   * The certificate that the one server presents. An empty string is a failed probe, and "absent" is a server that is not
   * running. Setting it implies `hasServers`.
   */
  served: string | undefined;
  /** For a run with -f and --live, `objects` stands for the manifests, and this map for the cluster. */
  deployed: Map<string, KubeObject> | undefined;
  /** The endpoint that the probes report for that server. */
  endpoint: Endpoint | undefined;
  inPod = false;
  probeCount = 0;
  onWrite = (_name: string): void => {};
  /** As a mutating admission policy. */
  admit = (object: KubeObject) => object;
  /** The log of the run that started last. */
  said = '';
  #version = 0;

  constructor() {
    for (const name of TARGETS) this.put(webhooks('Validating', name, { name: 'hook', namespace: 'app' }));
  }

  put(object: KubeObject): KubeObject {
    const resourceVersion = String(++this.#version);
    const metadata = { uid: `uid-${resourceVersion}`, ...object.metadata, resourceVersion, generation: this.#version };
    const stored = { ...object, metadata };
    this.objects.set(object.metadata.name, stored);
    this.onWrite(object.metadata.name);
    return stored;
  }

  get values(): Record<string, string> {
    return decoded((this.objects.get('tls') ?? {}) as never);
  }

  damage(values: Record<string, string>): void {
    this.put({ ...(this.objects.get('tls') as KubeObject), data: encoded({ ...this.values, ...values }) });
  }

  bundle(name: string): string {
    return bundlesOf(this.objects.get(name))[0];
  }

  async *#list(objects: Map<string, KubeObject>, kind: string, step: Gate) {
    if (!this.mayList) throw new Failure('denied', 'Denied.');
    await step(`list ${kind}`);
    yield* [...objects.values()].filter((object) => object.kind === kind);
  }

  #probeServers = async (_workspace, targetEntries: unknown[]) => {
    this.probeCount += Math.min(targetEntries.length, 1);
    const chain = parseCertificates(this.served ?? '');
    const outcome = chain.length > 0 ? 'certificate' : this.served || 'unknown';
    return () => [{ server: 'server', endpoint: this.endpoint, outcome, chain, reason: `it is ${outcome}` }];
  };

  /** Gives the steps that the run took and what it warned of. */
  async run(line: string, gate: Gate = () => {}) {
    const { workspace, steps, warnings, writes } = this.open(line, gate);
    const round = { create: createOnce, patch: patchOnce, ensure: ensureOnce }[workspace.command];
    await runToCompletion(workspace, round);
    return { steps, warnings, writes: writes() };
  }

  /** Starts `ensure --interval` with these flags. Returns a function that runs one pass, whose probes `change` may end. */
  loop(flags: string) {
    let memory = EMPTY_MEMORY;
    return async (gate: Gate = () => {}, change = new AbortController().signal) => {
      const { workspace, steps, writes } = this.open(`ensure --interval 10s ${flags}`, gate);
      const result = await runPass(workspace, memory, (work) => work(change));
      memory = result.memory;
      return {
        steps,
        writes: writes(),
        codes: result.problems.map(({ code }) => code),
        text: result.problems.map(problemText).join('\n'),
        wakeAt: result.nextWorkAt,
        repairs: memory.wipes.repairCount,
        secretUid: memory.secret.uid,
      };
    };
  }

  /** Returns a workspace for the command line, and the lists in which its steps and warnings are recorded. */
  open(line: string, gate: Gate) {
    const { command, options } = commandOf(['--namespace=app', '--secret-name=tls', ...words(line)]);
    const steps: string[] = [];
    const warnings: string[] = [];
    const step: Gate = async (name, options) => {
      if (steps.push(name) > 2000) throw new Error(`"${line}" does not come to an end.`);
      await gate(name, options);
    };
    const write = async (verb: string, object: KubeObject, options: WriteOptions = {}) => {
      await step(`${verb} ${object.metadata.name}`, options);
      // As in Kubernetes, an update with no resourceVersion would go through.
      const { resourceVersion } = object.metadata;
      const present = this.objects.get(object.metadata.name);
      const stale =
        verb === 'create' ? present : resourceVersion && resourceVersion !== present?.metadata.resourceVersion;
      if (stale) throw new Failure('conflict', 'Conflict.');
      if (verb === 'delete') this.objects.delete(object.metadata.name);
      return options.serverDryRun || verb === 'delete' ? object : this.put(this.admit(object));
    };
    const readerOf = (objects: Map<string, KubeObject>): Partial<Store> => ({
      async get({ name }, options) {
        await step(`get ${name}`, options);
        return objects.get(name);
      },
      list: (kind) => this.#list(objects, kind, step),
    });
    const store: Partial<Store> = {
      ...readerOf(this.objects),
      create: (object, options) => write('create', object, options),
      update: (_before, after, options) => write('update', after, options),
      delete: (object, options) => write('delete', object, options).then(() => {}),
    };
    this.said = '';
    const textLog = createLog({ level: 'info', json: false, dryRun: false, write: (text) => (this.said += text) });
    const warn = (message: string) => {
      warnings.push(message);
      textLog.warn(message);
    };
    const log = { ...textLog, warn };
    const clock = {
      now: () => this.now,
      authoritative: true,
      timeLeft: () => 60_000,
      signal: new AbortController().signal,
      sleep: (time) => step(`sleep ${Math.round(time)}`),
      uninterrupted: (work) => work(),
    };
    const hasCluster = this.hasServers || this.served !== undefined || this.deployed !== undefined;
    const workspace = {
      ...runModeOf(options),
      command,
      options,
      cliOptions: options,
      store: store as Store,
      log,
      clock,
      probeServers: this.#probeServers,
      cluster: hasCluster
        ? { ...readerOf(this.deployed ?? this.objects), connection: { inCluster: this.inPod } }
        : undefined,
    };
    return { workspace, steps, warnings, writes: () => steps.filter((name) => /^(create|update|delete)/.test(name)) };
  }
}

const nothing = () => {};
export const SILENT: Log = {
  debug: nothing,
  info: nothing,
  warn: nothing,
  error: nothing,
  changed: nothing,
  unchanged: nothing,
  progress: nothing,
};

/** A gate that lets `work` happen just before the first step that matches. */
export function justBefore(pattern: RegExp, work: () => unknown): Gate {
  let done = false;
  return async (step) => {
    if (done || !pattern.test(step)) return;
    done = true;
    await work();
  };
}
