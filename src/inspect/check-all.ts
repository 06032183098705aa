import type { Backend } from '../backends/backend.ts';
import { mapConcurrently } from '../common/collections.ts';
import { Failure, orFailure } from '../common/failure.ts';
import { readHoldings } from '../inspect/find-secret.ts';
import { UNREADABLE, unreadable } from '../inspect/findings.ts';
import { probeAll } from '../inspect/probe.ts';
import { gapsIn, type Survey, summarise } from '../inspect/rows.ts';
import { destinationsOf, readNetwork, routeOf } from '../inspect/services.ts';
import { judgeCallers } from '../inspect/survey.ts';
import { TARGET_KINDS } from '../kube/kinds.ts';
import type { Certificate } from '../pki/certificate.ts';
import type { Caller } from '../targets/read.ts';
import { listCallers } from '../targets/read.ts';
import { probeTimeoutOf } from './probe.ts';

export async function checkAll(run: Backend): Promise<Survey> {
  const { store, log, clock, options } = run;
  const { expiresWithin } = options;
  const probe = options.probe === 'auto';
  const lists = await mapConcurrently(log, 'Listing kinds of target', TARGET_KINDS, async (kind) => ({
    kind,
    found: await orFailure(listCallers(store, kind), ...UNREADABLE),
  }));
  const callers = lists.flatMap(({ found }): Caller[] => (found instanceof Failure ? [] : found));
  const unread = lists.flatMap(({ kind, found }) =>
    found instanceof Failure ? unreadable({ kind, name: '' }, found) : [],
  );

  // The Secrets after the targets, so that a renewal under way never makes a target look ahead of its Secret.
  const names = [...new Set(callers.flatMap(({ entry }) => entry.service?.namespace ?? []))];
  const namespaces = new Map(
    await mapConcurrently(log, 'Reading namespaces', names, async (name) => {
      const [network, holdings] = await Promise.all([readNetwork(run, name), readHoldings(run, name)]);
      return [name, { ...network, ...holdings }] as const;
    }),
  );

  const destinations = callers.flatMap(({ entry }) =>
    destinationsOf(entry, routeOf(entry, namespaces.get(entry.service?.namespace ?? ''))),
  );
  const servedAt = await probeAll(log, probe ? destinations : [], probeTimeoutOf(options));
  const window = ({ lifetime }: Certificate): number => expiresWithin ?? lifetime / 10;
  const judged = judgeCallers(callers, { namespaces, servedAt }, { time: clock, window, lenient: true });
  return summarise(judged, [...unread, ...gapsIn(namespaces, probe)]);
}
