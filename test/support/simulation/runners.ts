// Runs the real steps of `ensure` in the simulation: as a Job, as a CronJob's Job, and as the passes of a loop.

import { Failure } from '../../../src/common/failure.ts';
import { createLog } from '../../../src/common/log.ts';
import { Controller } from '../../../src/loop/controller.ts';
import { runPass } from '../../../src/loop/pass.ts';
import { createPassLog } from '../../../src/loop/pass-log.ts';
import { parseCertificates } from '../../../src/pki/certificate.ts';
import { probeServers } from '../../../src/probe/probe.ts';
import { createOnce, EMPTY_MEMORY, ensureOnce, patchOnce, runToCompletion } from '../../../src/rotation/index.ts';
import type { Gate } from '../model.ts';
import type { SimulatedCluster } from './cluster.ts';
import { MINUTE } from './scenarios.ts';

/** A gate throws this to end the process at once. */
export class Killed extends Error {}

function workspaceFor(cluster: SimulatedCluster, line: string, gate: Gate) {
  const { workspace } = cluster.world.open(line, gate);
  const handshake = async ({ address }) => {
    const pod = cluster.pods.find((candidate) => candidate.address === address.host);
    if (!pod || cluster.isHidden) return { outcome: 'unknown', chain: [], reason: 'the server did not answer in time' };
    if (cluster.hasCrashed) return { outcome: 'absent', chain: [], reason: 'the connection was refused' };
    return { outcome: 'certificate', chain: parseCertificates(pod.cert) };
  };
  return { ...workspace, probeServers: (context, ...rest) => probeServers({ ...context, handshake }, ...rest) };
}

/** Returns the error message if the run exits with an error. Throws if the gate kills the run. */
export async function runOnce(cluster: SimulatedCluster, line: string, gate: Gate): Promise<string | undefined> {
  try {
    const workspace = workspaceFor(cluster, line, gate);
    await runToCompletion(workspace, { create: createOnce, patch: patchOnce, ensure: ensureOnce }[workspace.command]);
    return undefined;
  } catch (error) {
    if (error instanceof Failure) return error.message;
    throw error;
  }
}

/**
 * A process with `ensure --interval 10m`. Months of passes would take too long, so a loop that has had nothing to do for a few
 * passes skips its periodic ones. It still wakes for a change, and for every time that its steps have asked for.
 */
export class SimulatedLoop {
  nextPassAt: number;
  readonly #controller: Controller;
  #gate: Gate;
  #idlePasses = 0;
  #nextWorkAt = Number.POSITIVE_INFINITY;
  /** The pause that the real loop would make after its last pass. */
  #pause = 0;

  constructor(
    private readonly cluster: SimulatedCluster,
    flags: string,
  ) {
    const { world } = cluster;
    let memory = EMPTY_MEMORY;
    this.nextPassAt = world.now;
    this.#controller = new Controller({
      secretName: 'Secret app/tls',
      now: () => world.now,
      log: createPassLog(createLog({ level: 'error', json: false, write() {} })),
      onPass() {},
      pass: async () => {
        const result = await runPass(
          workspaceFor(cluster, `ensure --interval 10m ${flags}`, this.#gate),
          memory,
          (work) => work(new AbortController().signal),
        );
        memory = result.memory;
        this.#nextWorkAt = result.nextWorkAt;
        return {
          problems: result.problems,
          nextWorkIn: Math.min(result.nextWorkAt, result.nextProbeAt) - world.now,
          repairCount: 0,
        };
      },
    });
  }

  get isReady(): boolean {
    return this.#controller.blockingProblems.length === 0;
  }

  /** The problems of the last pass, as text. */
  get problems(): string[] {
    return this.#controller.status.problems.map(({ code, message }) => `${code}: ${message}`);
  }

  async runPass(gate: Gate): Promise<void> {
    const { world, setUp } = this.cluster;
    this.#gate = gate;
    this.#idlePasses++;
    this.nextPassAt = Number.POSITIVE_INFINITY;
    const wanted = (await this.#controller.runNextPass()) ?? Number.POSITIVE_INFINITY;
    this.#pause = Math.max(0, Math.min(wanted, 10 * MINUTE));
    const isBecomingNotReady = this.isReady && this.problems.length > 0 && this.#pause < MINUTE;
    const isIdle = this.#idlePasses >= 2 && !isBecomingNotReady;
    const idleUntil = Math.min(this.#nextWorkAt, world.now + setUp.lifetime / 6);
    this.nextPassAt = Math.min(this.nextPassAt, Math.max(world.now + this.#pause, isIdle ? idleUntil : 0));
  }

  /** Tells the loop that something has changed. A change that it cannot watch is noticed only at its next periodic pass. */
  disturb(isWatched: boolean): void {
    this.#idlePasses = 0;
    this.nextPassAt = Math.min(this.nextPassAt, this.cluster.world.now + (isWatched ? 0 : this.#pause));
  }
}
