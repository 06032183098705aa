// Judges every entry of a cluster, in one row for each Service or URL that is called.

import { rootCertificates } from 'node:tls';
import { Failure } from '../common/failure.ts';
import { nameOf, refOf } from '../kube/objects.ts';
import { bundleParser } from '../pki/bundle.ts';
import type { Certificate } from '../pki/certificate.ts';
import { covers, formatHostPort } from '../pki/hosts.ts';
import { trusts, whyUntrusted } from '../pki/trust.ts';
import { inspect, type SecretState } from '../secret/state.ts';
import type { Entry } from '../targets/entries.ts';
import type { Caller } from '../targets/read.ts';
import { type Candidate, findSecret, type Holdings, mountedBy } from './find-secret.ts';
import { type Finding, isHealthy, unreachable, warning } from './findings.ts';
import type { Destination, Served } from './probe.ts';
import type { EntryReport } from './report.ts';
import { destinationsOf, findService, isKnown, type Network, routeOf, whyNoRoute } from './services.ts';
import { type Evidence, entryReport, type Judgement, judgeEntry, type Standard } from './verdict.ts';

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

interface Server {
  address: string;
  chain: Certificate[];
}

/** An entry with all that is needed to hold a certificate against it. */
interface Case {
  entry: Entry;
  cas: Certificate[];
  standard: Standard;
}

function assess(entry: Entry, parse: (pem: string) => Certificate[], facts: Facts, standard: Standard): Assessment {
  const subject: Case = { entry, cas: parse(entry.bundle), standard };
  const namespace = entry.service && facts.namespaces.get(entry.service.namespace);
  const route = routeOf(entry, namespace);
  const findings = whyNoRoute(entry, route);
  const routed = isHealthy(findings);

  const servers: Server[] = [];
  for (const destination of destinationsOf(entry, route)) {
    const served = facts.servedAt(destination);
    if (served instanceof Failure) findings.push(unreachable(served));
    else if (served) servers.push({ address: formatHostPort(destination.address), chain: served });
  }
  if (!entry.service && !entry.bundle)
    findings.push(...servers.flatMap((server) => unlessPublic(server, parse, standard.time.now())));

  const candidate = namespace && secretFor(subject, namespace, servers);
  const judgements = judgeCertificates(subject, candidate, servers);
  const worst = judgements.find((judgement) => !isHealthy(judgement.findings)) ?? judgements[0];
  const ends = judgements.flatMap(({ expires }) => expires ?? []);
  return {
    verdict: routed ? (worst?.verdict ?? 'unknown') : 'service-missing',
    findings: [...findings, ...judgements.flatMap((judgement) => judgement.findings)],
    expires: ends.length > 0 ? Math.min(...ends) : undefined,
    secret: candidate && inspect(candidate.secret),
    seen: candidate !== undefined || servers.length > 0,
  };
}

/** What each server has now, and what the Secret has if no server does, since the next pod will. */
function judgeCertificates(subject: Case, candidate: Candidate | undefined, servers: Server[]): Judgement[] {
  const judge = (evidence?: Evidence): Judgement => judgeEntry(subject.entry, subject.cas, evidence, subject.standard);
  const ofServer = ({ address, chain }: Server): Judgement =>
    judge({ chain, name: `the certificate that ${address} serves` });
  if (!candidate) return servers.length > 0 ? servers.map(ofServer) : [judge()];

  const name = `the certificate in ${nameOf(refOf(candidate.secret))}`;
  const stored = judge({ chain: candidate.chain, name });
  const isLoaded = ({ chain }: Server): boolean => chain[0]?.fingerprint === candidate.leaf.fingerprint;
  const judgements = servers.map((server): Judgement => {
    // By the chain that it sends, which may not be the Secret's.
    if (isLoaded(server)) return judge({ chain: server.chain, name });
    const served = ofServer(server);
    if (stored.findings.length > 0) return served;
    const behind = warning('server-not-reloaded', `${server.address} has not loaded ${name}. Calls work for now.`);
    const findings = served.findings.length > 0 ? served.findings : [behind];
    return { ...served, findings: findings.map((finding) => ({ ...finding, remedy: 'restart' })) };
  });
  return servers.some(isLoaded) ? judgements : [stored, ...judgements];
}

function secretFor(
  { entry, cas, standard }: Case,
  namespace: Network & Holdings,
  servers: Server[],
): Candidate | undefined {
  const { service, host = '' } = entry;
  if (!service || !isKnown(namespace.candidates)) return undefined;
  const now = standard.time.now();
  const mounted = mountedBy(findService(namespace, service.name), namespace.pods);
  const guess = findSecret(namespace.candidates, mounted, host, cas, now);
  if (servers.length === 0) return guess;

  const forHost = guess && covers(guess.leaf.hosts, host) ? guess : undefined;
  if (forHost && mounted?.has(forHost.secret.metadata.name)) return forHost;
  // Where the pods do not tell, the servers do. A Secret that none of them has, and that would not work, is a leftover.
  const served = new Set(servers.map(({ chain }) => chain[0]?.fingerprint));
  const proven = namespace.candidates.find(({ leaf }) => served.has(leaf.fingerprint));
  return proven ?? (forHost && trusts(cas, forHost.chain, now) ? forHost : undefined);
}

/** A warning only, for the API server's system may trust more CAs than Node does. */
function unlessPublic({ address, chain }: Server, parse: (pem: string) => Certificate[], now: number): Finding[] {
  if (whyUntrusted(chain, parse(rootCertificates.join('\n')), now)?.code !== 'unknown-authority') return [];
  const problem = `No public CA signed the certificate that ${address} serves, and there is no caBundle. Calls fail unless the API server's system trusts it.`;
  return [warning('server-not-public', problem)];
}
