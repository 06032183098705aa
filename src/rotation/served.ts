// Before a drop: what the servers present, since a flag or a rollout only says that they should have reloaded.

import { isFailure } from '../common/failure.ts';
import type { Certificate } from '../pki/certificate.ts';
import { issuersOf, trusts } from '../pki/trust.ts';
import { type Answer, askServers } from '../servers/ask.ts';
import { type Network, readNetwork } from '../servers/routes.ts';
import type { Entry } from '../targets/entries.ts';
import type { Caller } from '../targets/selection.ts';
import type { Run } from './run.ts';

/** The answers for each of the entries. A server that cannot be asked has none, and holds nothing back. */
export async function askBeforeDrop(run: Run, callers: Caller[]): Promise<Map<Entry, Answer[]>> {
  const { cluster, log } = run;
  // With --live, the Services that count are the cluster's.
  const source = cluster && { ...run, store: cluster, offline: false };
  if (!source) return new Map();

  const networks = new Map<string, Network>();
  for (const namespace of new Set(callers.flatMap(({ entry }) => entry.service?.namespace ?? []))) {
    const network = await readNetwork(source, namespace);
    // A hiccup is no reason to drop unasked.
    for (const listed of Object.values(network)) if (isFailure(listed, 'unavailable', 'timeout')) throw listed;
    networks.set(namespace, network);
  }
  const answersFor = await askServers(source, callers, networks);
  run.clock.signal.throwIfAborted();

  const answers = new Map<Entry, Answer[]>();
  for (const caller of callers) {
    const all = answersFor(caller);
    const silent = all.flatMap(({ name, fault }) => (fault ? `${name} did not answer (${fault})` : []));
    for (const why of all.length > 0 ? silent : ['this run can find none'])
      log.info(`A server of ${caller.entry.host} was not asked whether it still needs a CA: ${why}.`);
    answers.set(caller.entry, all);
  }
  return answers;
}

/** The CAs that a server's calls depend on, and that are about to go. */
export function neededBy({ chain }: Answer, before: Certificate[], after: Certificate[], now: number): Certificate[] {
  return trusts(before, chain, now) && !trusts(after, chain, now) ? issuersOf(chain, before) : [];
}
