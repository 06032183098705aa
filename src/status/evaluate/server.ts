// Turns the probe of a server into findings.

import { rootCertificates } from 'node:tls';
import type { Workspace } from '../../backends/workspace.ts';
import { displayName, type ObjectRef, refOf } from '../../kube/objects.ts';
import { requestsProbes, secretRefOf } from '../../options/options.ts';
import { formatHostPort } from '../../pki/hosts.ts';
import { bundleTrusts, whyUntrusted } from '../../pki/trust.ts';
import { describeServer, type Probe, servesCertificate } from '../../probe/result.ts';
import { isListed } from '../../probe/routes.ts';
import type { ClusterSnapshot } from '../collect/collect.ts';
import { mountsSecret, type Pod } from '../collect/pods.ts';
import type { StoredCertificate } from '../collect/secrets.ts';
import { capitalize, error, type Finding, isHealthy, type RemedyStep, warning } from '../findings.ts';
import { routeFailureFinding } from './api-server-route.ts';
import { type EntryContext, isStrayPod, servingSecretOf, verifyForEntry } from './entry-context.ts';
import { isIntendedFor } from './find-serving-secret.ts';
import { compareWithLiveCertificate } from './named-secret.ts';
import { withOtherProgramCause } from './other-program.ts';
import { mountSecretRemedy, narrowSelectorRemedy, restartRemedy, selfSigningServerRemedy } from './remedies.ts';
import { CALLS_SUCCEED, type Verification } from './verify-certificate.ts';

/** `secretResult` is the verification of the certificate in the entry's Secret. */
export function evaluateServer(context: EntryContext, probe: Probe, secretResult: Verification): Verification {
  const { endpoint } = probe;
  const pod = context.pods.find(({ name }) => name === endpoint?.pod?.name);
  const result = onlyWarnIfUnrequested(context, probe, verifyServer(context, probe, secretResult, pod));
  if (!endpoint?.pod) return result;
  const affected = { name: endpoint.pod.name, workload: pod?.workload, address: formatHostPort(endpoint.address) };
  return { ...result, findings: result.findings.map((finding) => ({ ...finding, pod: affected })) };
}

/** Without --probe, a server that has another certificate than its Secret is an error only if calls to it fail. */
function onlyWarnIfUnrequested(context: EntryContext, probe: Probe, result: Verification): Verification {
  if (requestsProbes(context.workspace.options) || servesDiscoveredSecret(context, probe)) return result;
  if (!CALLS_SUCCEED.includes(result.verdict)) return result;
  return { ...result, findings: result.findings.map((finding) => ({ ...finding, severity: 'warning' })) };
}

/** Returns true if there is no --secret-name, and the server presents the certificate of the Secret that was found. */
function servesDiscoveredSecret({ namedSecret, stored }: EntryContext, probe: Probe): boolean {
  return !namedSecret && stored !== undefined && servesCertificate(probe, stored.leaf);
}

function verifyServer(
  context: EntryContext,
  probe: Probe,
  secretResult: Verification,
  pod: Pod | undefined,
): Verification {
  const { workspace, entry } = context;
  const service: ObjectRef | undefined = entry.service && { kind: 'Service', ...entry.service };
  const strayPodRemedy =
    pod && service && isStrayPod(context, pod) ? narrowSelectorRemedy(workspace, service, pod) : undefined;
  const routeFailure = strayPodRemedy ? undefined : routeFailureFinding(context, probe);
  if (probe.outcome !== 'certificate') {
    const isRouteOpen = context.apiServerRoutes.get(probe) === 'open';
    const finding = routeFailure ?? failedHandshakeFinding(workspace, probe, strayPodRemedy, service, isRouteOpen);
    return { verdict: 'unknown', expires: undefined, findings: [finding] };
  }
  const verified = verifyServedCertificate(context, probe, secretResult, pod, strayPodRemedy);
  const result = strayPodRemedy ? verified : withLikelyCause(context, probe, pod, verified);
  return routeFailure ? { ...result, findings: [routeFailure, ...result.findings] } : result;
}

/** Adds the likely cause to each finding about the server's certificate. */
function withLikelyCause(
  context: EntryContext,
  probe: Probe,
  pod: Pod | undefined,
  result: Verification,
): Verification {
  const { entry, cas } = context;
  const findings =
    pod && generatesOwnCertificate(context, probe, pod)
      ? result.findings.map((finding) => withSelfSigningCause(context, pod, finding))
      : result.findings;
  // If the pod serves its Secret and no Secret is for the host, it is the Secret that is wrong, not the port.
  if (servesDiscoveredSecret(context, probe) && context.candidates.length === 0) return { ...result, findings };
  const expected = { hosts: entry.host ? [entry.host] : [], cas };
  return { ...result, findings: withOtherProgramCause(findings, probe, expected) };
}

/** With no entry to verify against, the server at the address in --probe is compared with the named Secret alone. */
export function standaloneProbeFindings(
  workspace: Workspace,
  { namedSecret, standaloneProbes }: ClusterSnapshot,
): Finding[] {
  const state = namedSecret?.state;
  const now = workspace.clock.now();
  const expected = { hosts: [...(state?.live.chain[0]?.hosts ?? [])], cas: state?.bundle.cas ?? [] };
  return standaloneProbes.flatMap((probe) => {
    if (probe.outcome !== 'certificate') return failedHandshakeFinding(workspace, probe);
    const findings = compareWithLiveCertificate(state, probe, bundleTrusts(expected.cas, probe.chain, now), now);
    return withOtherProgramCause(findings, probe, expected);
  });
}

function verifyServedCertificate(
  context: EntryContext,
  probe: Probe,
  secretResult: Verification,
  pod: Pod | undefined,
  strayPodRemedy: RemedyStep[] | undefined,
): Verification {
  const { workspace, entry, namedSecret, stored } = context;
  const { chain } = probe;
  const server = describeServer(probe);
  const servesStored = stored !== undefined && servesCertificate(probe, stored.leaf);
  const source = servesStored ? ` from ${displayName(refOf(stored.secret))}` : '';
  const name = `the certificate that ${server} serves${source}`;
  const result = verifyForEntry(context, { chain, name });
  const remedy = strayPodRemedy ?? reloadRemedy(context, pod);

  if (namedSecret) {
    const callsSucceed = CALLS_SUCCEED.includes(result.verdict);
    const findings = compareWithLiveCertificate(namedSecret.state, probe, callsSucceed, workspace.clock.now());
    const ref = secretRefOf(workspace.options);
    return { ...result, findings: findings.map((finding) => ({ ...finding, remedy: finding.remedy ?? remedy, ref })) };
  }

  let findings = [...result.findings];
  if (!entry.service && !entry.bundle) findings.push(...privateCaFindings(context, probe));
  if (!strayPodRemedy) {
    // A reload helps only if the Secret has a different certificate that works.
    if (!stored || servesStored || !isHealthy(secretResult.findings)) return { ...result, findings };
    if (!pod || mountsSecret(pod, stored.secret)) findings = withNotReloadedCause(findings, probe, stored, entry.host);
  }
  return { ...result, findings: findings.map((finding) => ({ ...finding, remedy })) };
}

/** Says that the server has not loaded the Secret's valid certificate. If calls still work, that is a warning. */
function withNotReloadedCause(findings: Finding[], probe: Probe, { secret }: StoredCertificate, host = ''): Finding[] {
  const name = displayName(refOf(secret));
  if (findings.length === 0) {
    const problem = `${capitalize(describeServer(probe))} has not loaded the live certificate from ${name}. Calls work for now, because the certificate that it serves is still trusted.`;
    return [warning('server-not-reloaded', problem)];
  }
  // A certificate for another name may come from another program, which has nothing to reload.
  if (!probe.chain[0] || !isIntendedFor(probe.chain[0], host)) return findings;
  const cause = `${name} has a valid certificate, but the server has not loaded it.`;
  return findings.map((finding) =>
    finding.severity === 'error' ? { ...finding, problem: `${finding.problem} ${cause}` } : finding,
  );
}

/** Returns the steps that make a server load the certificate in the entry's Secret. */
function reloadRemedy(context: EntryContext, pod: Pod | undefined): RemedyStep[] {
  const { workspace, entry, pods } = context;
  const secret = servingSecretOf(context);
  const mountsOnlyOthers = secret && pod && pod.secrets.length > 0 && !mountsSecret(pod, secret);
  if (mountsOnlyOthers) return mountSecretRemedy(workspace, pod, secret);
  return restartRemedy(workspace, entry, pod ? [pod] : pods);
}

/** Returns true if no Secret holds the served certificate, and the pod mounts none that could have held it earlier. */
function generatesOwnCertificate({ namespaceSnapshot, target }: EntryContext, probe: Probe, pod: Pod): boolean {
  // An injector can also deliver a certificate without a Secret, as cert-manager's CSI driver does.
  if (!namespaceSnapshot || !isListed(namespaceSnapshot.certificates) || target.otherInjector) return false;
  if (pod.secrets.some(({ name }) => namespaceSnapshot.loadErrors.has(name))) return false;
  return !namespaceSnapshot.certificates.some(
    (stored) => servesCertificate(probe, stored.leaf) || mountsSecret(pod, stored.secret),
  );
}

function withSelfSigningCause(context: EntryContext, pod: Pod, finding: Finding): Finding {
  if (finding.severity !== 'error') return finding;
  const { workspace, entry } = context;
  const cause = `The served certificate is not in any Secret, and the pod mounts no Secret with a certificate. The server probably generates its own certificate.`;
  const secret = servingSecretOf(context);
  const remedy = secret
    ? mountSecretRemedy(workspace, pod, secret)
    : selfSigningServerRemedy(workspace, entry.service?.namespace, pod);
  return { ...finding, problem: `${finding.problem} ${cause}`, remedy };
}

function failedHandshakeFinding(
  workspace: Workspace,
  probe: Probe,
  strayPodRemedy?: RemedyStep[],
  ref?: ObjectRef,
  isRouteOpen = false,
): Finding {
  const { server, endpoint, outcome, reason = '', cause } = probe;
  const isPodPortClosed = cause === 'port-closed' && endpoint?.pod !== undefined;
  const failure = outcome === 'broken' ? `The TLS handshake with ${server} failed` : `Could not probe ${server}`;
  const problem = isPodPortClosed
    ? `Nothing accepted a connection on port ${endpoint.address.port} of ${server}.`
    : `${failure}. ${capitalize(reason)}.`;
  if (cause === 'http2-only') {
    const advice = 'Enable HTTP/1.1 on the server, because the API server uses it to call webhooks.';
    return error('server-http2-only', problem, [{ advice }], ref);
  }
  if (strayPodRemedy)
    return error(
      'stray-pod',
      `${problem} The Service sends calls to this pod, but the pod does not mount the Secret with the serving certificate.`,
      strayPodRemedy,
      ref,
    );
  if (outcome === 'broken') {
    const advice = `Check that the server uses TLS on port ${endpoint?.address.port}, and look for a certificate error in its log.${endpoint?.pod ? " If the port is wrong, correct the Service's targetPort." : ''}`;
    return error('server-tls-error', problem, [{ advice }], ref);
  }
  const advice = isPodPortClosed
    ? closedPortAdvice(probe, isRouteOpen)
    : 'Check that the server is running, and that it is reachable from where this command runs.';
  const isExplicitAddress = typeof workspace.options.probe === 'object';
  if (isExplicitAddress) return error('unreadable', problem, [{ advice }], ref);
  return warning('server-unreachable', problem, [{ advice }], ref);
}

function closedPortAdvice({ outcome }: Probe, isRouteOpen: boolean): string {
  if (isRouteOpen)
    return "The server listens only on the pod's address, where the API server can connect but a port-forward cannot. To check its certificate, run this command in a pod.";
  const advice = "Check the Service's targetPort.";
  if (outcome === 'absent') return advice;
  return `${advice} If the server listens only on the pod's address, a port-forward cannot reach it. In that case, run this command in a pod.`;
}

/** Checks a URL that has no caBundle. This is only a warning, because the API server may trust more CAs than Node. */
function privateCaFindings({ workspace, parseBundle }: EntryContext, probe: Probe): Finding[] {
  const publicCas = parseBundle(rootCertificates.join('\n'));
  if (whyUntrusted(probe.chain, publicCas, workspace.clock.now())?.code !== 'unknown-authority') return [];
  const problem = `There is no caBundle, and ${describeServer(probe)} serves a certificate that no public CA signed. Calls fail unless its CA is in the API server's system trust store.`;
  return [warning('server-not-public', problem)];
}
