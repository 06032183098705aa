// Judges every entry of a cluster, in one row for each Service or URL that is called.
import { rootCertificates } from 'node:tls';
import { Failure } from '../common/failure.ts';
import { bundleParser } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { covers, formatHostPort } from '../pki/hosts.ts';
import { whyUntrusted } from '../pki/trust.ts';
import { perRole } from '../secret/layout.ts';
import { inspect, type SecretState } from '../secret/state.ts';
import type { Entry } from '../targets/entries.ts';
import type { Caller } from './callers.ts';
import { type Candidate, findSecret, type Holdings, mountedBy } from './find-secret.ts';
import { type Finding, isHealthy, unreachable, warning } from './findings.ts';
import type { Destination, Served } from './probe.ts';
import type { EntryReport } from './report.ts';
import { destinationsOf, findService, isKnown, type Network, routeOf, whyNoRoute } from './services.ts';
import { entryReport, type Judgement, judgeEntry, type Standard } from './verdict.ts';

export interface Facts {
  namespaces: Map<string, Network & Holdings>;
  /** Undefined for what was not probed. */
  servedAt(destination: Destination): Served | undefined;
}

export interface Judged extends Caller {
  report: EntryReport;
  findings: Finding[];
  secret: SecretState | undefined;
  /** Whether a certificate was judged, and not the bundle alone. */
  seen: boolean;
}

export function judgeCallers(callers: Caller[], facts: Facts, standard: Standard): Judged[] {
  const parse = bundleParser();
  // Hundreds of entries may differ only in name.
  const verdicts = new Map<string, Assessment>();
  return callers.map((caller) => {
    const { ref, entry } = caller;
    const key = JSON.stringify([entry.host, entry.service, entry.port, entry.skipsVerification, entry.bundle]);
    const assessment = verdicts.get(key) ?? assess(entry, parse, facts, standard);
    verdicts.set(key, assessment);
    const { secret, seen } = assessment;
    const findings = assessment.findings.map((finding) =>
      finding.entry ? { ...finding, ref, entry: entry.name } : finding,
    );
    const where = secret && `${secret.secret.metadata.namespace}/${secret.secret.metadata.name}`;
    return { ...caller, report: entryReport(entry, assessment, where), findings, secret, seen };
  });
}

interface Assessment extends Judgement {
  secret: SecretState | undefined;
  seen: boolean;
}

function assess(entry: Entry, parse: (pem: string) => Certificate[], facts: Facts, standard: Standard): Assessment {
  const namespace = entry.service && facts.namespaces.get(entry.service.namespace);
  const route = routeOf(entry, namespace);
  const cas = parse(entry.bundle);
  const answers = destinationsOf(entry, route).map((destination) => ({
    address: formatHostPort(destination.address),
    served: facts.servedAt(destination),
  }));
  const servers = answers.flatMap(({ address, served }) => (Array.isArray(served) ? { address, chain: served } : []));
  const candidate = secretFor(entry, cas, namespace, servers, standard.time.now());
  const secret =
    candidate &&
    inspect(
      candidate.secret,
      perRole(() => []),
    );

  const inSecret = candidate && { chain: candidate.chain, name: `the certificate in ${secret?.name}` };
  const stored = judgeEntry(entry, cas, inSecret, standard);
  const judgements = candidate || servers.length === 0 ? [stored] : [];
  const warnings = answers.flatMap(({ served }) => (served instanceof Failure ? unreachable(served) : []));
  for (const { address, chain } of servers) {
    if (chain[0]?.fingerprint === candidate?.leaf.fingerprint) continue;
    const live = judgeEntry(entry, cas, { chain, name: `the certificate that ${address} serves` }, standard);
    const behind = secret && isHealthy(stored.findings) && !entry.skipsVerification;
    judgements.push(
      behind ? { ...live, findings: live.findings.map((found) => ({ ...found, remedy: 'restart' })) } : live,
    );
    if (behind && live.findings.length === 0)
      warnings.push(
        warning(
          'server-not-reloaded',
          `${address} has not loaded the certificate in ${secret.name}. Calls work for now.`,
          'restart',
        ),
      );
    if (!entry.service && !entry.bundle) warnings.push(...unlessPublic(address, chain, parse, standard.time.now()));
  }

  const routing = whyNoRoute(entry, route);
  const worst = judgements.find(({ findings }) => !isHealthy(findings)) ?? judgements[0] ?? stored;
  const ends = judgements.flatMap(({ expires }) => expires ?? []);
  return {
    verdict: isHealthy(routing) ? worst.verdict : 'service-missing',
    findings: [...routing, ...judgements.flatMap(({ findings }) => findings), ...warnings],
    expires: ends.length > 0 ? Math.min(...ends) : undefined,
    secret,
    seen: candidate !== undefined || servers.length > 0,
  };
}

function secretFor(
  { service, host = '' }: Entry,
  cas: Certificate[],
  namespace: (Network & Holdings) | undefined,
  servers: { chain: Certificate[] }[],
  now: number,
): Candidate | undefined {
  if (!service || !namespace || !isKnown(namespace.candidates)) return undefined;
  const mounted = mountedBy(findService(namespace, service.name), namespace.pods);
  const guess = findSecret(namespace.candidates, mounted, host, cas, now);
  if (servers.length === 0 || (guess && mounted?.has(guess.secret.metadata.name))) return guess;

  // Where the pods do not tell, the servers do. A Secret that none of them has, and that would not work, is a leftover.
  const served = new Set(servers.map(({ chain }) => chain[0]?.fingerprint));
  const proven = namespace.candidates.find(({ leaf }) => served.has(leaf.fingerprint));
  return (
    proven ?? (guess && !whyUntrusted(guess.chain, cas, now) && covers(guess.leaf.hosts, host) ? guess : undefined)
  );
}

/** A warning only, for the API server's system may trust more CAs than Node does. */
function unlessPublic(
  address: string,
  chain: Certificate[],
  parse: (pem: string) => Certificate[],
  now: number,
): Finding[] {
  if (whyUntrusted(chain, parse(rootCertificates.join('\n')), now)?.code !== 'unknown-authority') return [];
  const problem = `No public CA signed the certificate that ${address} serves, and there is no caBundle. Calls fail unless the API server's system trusts it.`;
  return [warning('server-not-public', problem)];
}
