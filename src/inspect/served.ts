// What a server's answer means for an entry.

import { rootCertificates } from 'node:tls';
import type { Backend } from '../backends/backend.ts';
import { nameOf, type Ref, refOf } from '../kube/objects.ts';
import { secretOf } from '../options/options.ts';
import { whyUntrusted } from '../pki/trust.ts';
import { type Answer, HTTP2_ONLY } from '../servers/ask.ts';
import { type Case, isStray } from './case.ts';
import { error, type Finding, isHealthy, type Step, warning } from './findings.ts';
import { mounts, type Stored } from './holdings.ts';
import { mountIt, narrowSelector, restartIt } from './remedies.ts';
import { compareServed } from './secret-report.ts';
import { type Judgement, namesIn } from './verdict.ts';

export function hasLoaded({ chain }: Answer, stored: Stored | undefined): boolean {
  return stored !== undefined && chain[0]?.fingerprint === stored.leaf.fingerprint;
}

export function judgeServer(subject: Case, answer: Answer, ofSecret: Judgement): Judgement {
  const { backend, entry, named, stored, pods, judge } = subject;
  const { name, chain, fault } = answer;
  const pod = pods.find((candidate) => candidate.name === answer.pod?.name);
  const service: Ref | undefined = entry.service && { kind: 'Service', ...entry.service };
  const stray = pod && service && isStray(subject, pod) ? narrowSelector(backend, service, pod) : undefined;
  if (fault)
    return { verdict: 'unknown', expires: undefined, findings: [noHandshake(backend, answer, stray, service)] };

  const isLoaded = hasLoaded(answer, stored);
  const place = isLoaded && stored ? `, from ${nameOf(refOf(stored.secret))}` : '';
  const served = judge(chain, `the certificate that ${name} serves (for ${namesIn(chain)}${place})`);
  const source = named ? named.state : stored;
  const isUnmounted = source && pod && !mounts(pod, source) && pod.secrets.length > 0;
  const reload =
    stray ?? (isUnmounted ? mountIt(backend, pod, source.secret) : restartIt(backend, entry, pod ? [pod] : pods));
  if (named) {
    const works = ['trusted', 'expires-soon', 'unverified', 'unknown'].includes(served.verdict);
    const findings = compareServed(named.state, answer, works, backend.clock.now());
    const ref = secretOf(backend.options);
    return { ...served, findings: findings.map((finding) => ({ ...finding, remedy: finding.remedy ?? reload, ref })) };
  }

  const findings = [...served.findings, ...(entry.service || entry.bundle ? [] : unlessPublic(subject, answer))];
  const withRemedy = (some: Finding[]): Judgement => ({
    ...served,
    findings: some.map((finding) => ({ ...finding, remedy: reload })),
  });
  if (stray) return withRemedy(findings);
  // A restart helps only if the Secret has something better.
  if (isLoaded || !stored || !isHealthy(ofSecret.findings)) return { ...served, findings };
  if (findings.length > 0 || (pod && !mounts(pod, stored))) return withRemedy(findings);
  const behind = `The server at ${name} has not loaded the certificate in ${nameOf(refOf(stored.secret))}. Calls work for now.`;
  return withRemedy([warning('server-not-reloaded', behind)]);
}

export function noHandshake(backend: Backend, { name, fault }: Answer, stray?: Step[], ref?: Ref): Finding {
  const problem = `No TLS handshake with ${name} (${fault}).`;
  if (fault === HTTP2_ONLY)
    return error(
      'server-http2-only',
      problem,
      [{ advice: 'The API server calls a webhook with HTTP/1.1, so have the server offer that.' }],
      ref,
    );
  if (stray) return error('stray-pod', `${problem} It gets calls, and does not mount the certificate.`, stray, ref);
  const remedy = [{ advice: 'Check that it is up, and within reach from here.' }];
  return typeof backend.options.probe === 'object'
    ? error('unreadable', problem, remedy, ref)
    : warning('server-unreachable', problem, remedy, ref);
}

/** A warning only, for the API server's system may trust more CAs than Node does. */
function unlessPublic({ backend, parse }: Case, { name, chain }: Answer): Finding[] {
  if (whyUntrusted(chain, parse(rootCertificates.join('\n')), backend.clock.now())?.code !== 'unknown-authority')
    return [];
  const problem = `No public CA signed the certificate that ${name} serves, and there is no caBundle. Calls fail unless the API server's system trusts it.`;
  return [warning('server-not-public', problem)];
}
