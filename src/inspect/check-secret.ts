import type { Backend } from '../backends/backend.ts';
import { groupBy } from '../common/collections.ts';
import { Failure, orFailure } from '../common/failure.ts';
import { diagnose, type Observations, type Probed } from '../inspect/diagnose.ts';
import { UNREADABLE } from '../inspect/findings.ts';
import { destinationKey, probe, probeAll } from '../inspect/probe.ts';
import type { Diagnosis } from '../inspect/report.ts';
import { gapsIn } from '../inspect/rows.ts';
import { destinationsOf, type Network, readNetwork, routeOf, whyNoRoute } from '../inspect/services.ts';
import type { Options } from '../options/flags.ts';
import { askedKeys, secretOf, selectionOf } from '../options/options.ts';
import { SecretReader } from '../rotation/run.ts';
import type { Policy } from '../secret/checks.ts';
import type { Entry } from '../targets/entries.ts';
import { readTargets } from '../targets/read.ts';
import { probeTimeoutOf } from './probe.ts';

type Servers = Pick<Observations, 'probed' | 'routing'>;

export async function checkSecret(run: Backend): Promise<Diagnosis> {
  const { options } = run;
  // The Secret after the targets, so that a renewal under way never makes a target look ahead of it.
  const reading = await readTargets(run, selectionOf(options), UNREADABLE);
  const secret = await orFailure(new SecretReader(run).read(), ...UNREADABLE);

  const entries = reading.targets.flatMap((target) => target.entries);
  let servers: Servers = { probed: [], routing: [] };
  if (options.probe === 'auto') servers = await probeEndpoints(run, entries, probeTimeoutOf(options));
  else if (options.probe) {
    const hosts = [...((secret instanceof Failure ? undefined : secret)?.live.chain[0]?.hosts ?? [])];
    const serverName = hosts.find((host) => host.endsWith('.svc')) ?? hosts[0];
    const served = await probe({ address: options.probe, serverName }, probeTimeoutOf(options));
    servers.probed.push({ address: options.probe, served, entries });
  }
  const expectations = { ...options, ref: secretOf(options), asked: askedKeys(options), policy: policyOf(options) };
  return diagnose({ secret, reading, ...servers, offline: run.offline }, expectations, run.clock);
}

async function probeEndpoints(run: Backend, entries: Entry[], timeout: number): Promise<Servers> {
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

export function policyOf({ host, renewBefore }: Options): Policy {
  return { hosts: host, renewBefore };
}
