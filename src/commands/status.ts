import { Failure, orFailure } from '../common/failure.ts';
import { groupBy } from '../common/group.ts';
import { diagnose, type Expectations, type Observations, type Probed } from '../inspect/diagnose.ts';
import { UNREADABLE } from '../inspect/findings.ts';
import { destinationKey, probe, probeAll } from '../inspect/probe.ts';
import { readTargets } from '../inspect/read-targets.ts';
import type { Diagnosis } from '../inspect/report.ts';
import { gapsIn } from '../inspect/rows.ts';
import { destinationsOf, type Network, readNetwork, routeOf, whyNoRoute } from '../inspect/services.ts';
import type { Run } from '../rotation/run.ts';
import { SecretReader } from '../rotation/secret-reader.ts';
import type { Entry } from '../targets/entries.ts';
import type { Selection } from '../targets/selection.ts';

export interface StatusOptions extends Expectations {
  selection: Selection;
  probeTimeout: number;
}

type Servers = Pick<Observations, 'probed' | 'routing'>;

export async function status(run: Run, options: StatusOptions): Promise<Diagnosis> {
  // The Secret after the targets, so that a renewal under way never makes a target look ahead of it.
  const reading = await readTargets(run, options.selection, UNREADABLE);
  for (const group of reading.emptyGroups) run.report({ type: 'empty-group', group });
  const secret = await orFailure(new SecretReader(run, options).read(), ...UNREADABLE);

  const entries = reading.targets.flatMap((target) => target.entries);
  let servers: Servers = { probed: [], routing: [] };
  if (options.probe === 'auto') servers = await probeEndpoints(run, entries, options.probeTimeout);
  else if (options.probe) {
    const hosts = [...((secret instanceof Failure ? undefined : secret)?.live.chain[0]?.hosts ?? [])];
    const serverName = hosts.find((host) => host.endsWith('.svc')) ?? hosts[0];
    const served = await probe({ address: options.probe, serverName }, options.probeTimeout);
    servers.probed.push({ address: options.probe, served, entries });
  }
  return diagnose({ secret, reading, ...servers, offline: run.offline }, options, run.clock);
}

async function probeEndpoints(run: Run, entries: Entry[], timeout: number): Promise<Servers> {
  const networks = new Map<string, Network>();
  for (const namespace of new Set(entries.flatMap(({ service }) => service?.namespace ?? [])))
    networks.set(namespace, await readNetwork(run, namespace));
  const routes = entries.map((entry) => ({
    entry,
    route: routeOf(entry, networks.get(entry.service?.namespace ?? '')),
  }));
  const calls = routes.flatMap(({ entry, route }) =>
    destinationsOf(entry, route).map((destination) => ({ entry, ...destination })),
  );
  const servedAt = await probeAll(run.log, calls, timeout);

  const byServer = groupBy(calls, destinationKey);
  const probed = [...byServer.values()].flatMap((same): Probed[] => {
    const served = servedAt(same[0]);
    return served ? [{ address: same[0].address, served, entries: same.map(({ entry }) => entry) }] : [];
  });
  const faults = groupBy(
    routes.flatMap(({ entry, route }) => whyNoRoute(entry, route)),
    ({ problem }) => problem,
  );
  return { probed, routing: [...gapsIn(networks, true), ...[...faults.values()].map(([first]) => first)] };
}
