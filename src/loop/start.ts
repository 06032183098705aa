// What the commands with --interval share: the checks at the start, the loop and the server of --listen.

import { findClusterAccess } from '../backends/cluster/find-access.ts';
import { type LoopContext, openConnection } from '../backends/workspace.ts';
import { withDeadline } from '../common/deadline.ts';
import { isFailure } from '../common/failure.ts';
import type { Options } from '../options/flags.ts';
import { requestTimeoutOf, timeoutOf } from '../options/options.ts';
import { Loop, SYSTEM_CLOCK } from './loop.ts';
import { type Endpoints, serve } from './server.ts';

export interface LoopTask extends Omit<Endpoints, 'whyUnhealthy'> {
  /** The first line of the log. */
  announcement: string;
  /** Runs one pass, and may ask for an early next pass. It throws only if a signal interrupts it. */
  step(): Promise<number | undefined>;
}

export interface PreparedLoop {
  /** The options with the default namespace filled in, so that a change of the kubeconfig does not move the loop. */
  options: Options;
  loop: Loop;
  /** Runs the loop until a signal arrives. */
  start(task: LoopTask): Promise<void>;
}

/** Throws if the kubeconfig or the credentials cannot be loaded. An API server that is down is not an error here. */
export async function prepareLoop({ options, log, interrupt }: LoopContext): Promise<PreparedLoop> {
  const timeoutMs = timeoutOf(options);
  await withDeadline(timeoutMs, interrupt, async ({ signal }) => {
    const connection = await openConnection(options, signal, requestTimeoutOf(options));
    await connection.requestOptions();
  }).catch((error: unknown) => {
    if (isFailure(error, 'usage', 'input')) throw error;
  });
  const namespace = options.namespace ?? (await findClusterAccess(options, process.env))?.namespace ?? 'default';
  const loop = new Loop({ intervalMs: options.interval ?? 0, timeoutMs, clock: SYSTEM_CLOCK, signal: interrupt });

  async function start({ announcement, step, ...endpoints }: LoopTask): Promise<void> {
    const whyUnhealthy = (): string | undefined => (loop.isStuck ? 'The loop is stuck.' : undefined);
    if (options.listen) await serve(options.listen, { ...endpoints, whyUnhealthy }, interrupt);
    log.info(announcement);
    await loop.run(step).catch((error: unknown) => {
      if (!interrupt.aborted) throw error;
    });
    log.info(interrupt.reason.problem);
  }
  return { options: { ...options, namespace }, loop, start };
}
