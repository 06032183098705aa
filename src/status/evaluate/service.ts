// Findings that an entry's Service and its pods show without a probe.

import { fieldAt } from '../../common/json.ts';
import { displayName, type ObjectRef } from '../../kube/objects.ts';
import { kubectlName } from '../../options/value-parsers.ts';
import { findService } from '../../probe/routes.ts';
import { mountedSecretNames, mountsSecret } from '../collect/pods.ts';
import { type LoadError, privateKeyLoadError } from '../collect/secrets.ts';
import { error, type Finding, warning } from '../findings.ts';
import { type EntryContext, isStrayPod } from './entry-context.ts';
import { explainNoEndpoints } from './no-endpoints.ts';
import { addProbeRemedy, kubectl, narrowSelectorRemedy } from './remedies.ts';

/** Checks that the entry's calls can reach a pod. */
export function routeFindings(context: EntryContext): Finding[] {
  const { workspace, target, entry, namedSecret, namespaceSnapshot, route, probes } = context;
  if (!entry.service || !namespaceSnapshot) return [];
  const ref: ObjectRef = { kind: 'Service', ...entry.service };
  // Scripts check a Secret before they deploy its server, so these problems are then only warnings.
  const routingFinding = namedSecret && workspace.options.probe !== 'auto' ? warning : error;
  if (route === 'no-service')
    return [routingFinding('service-missing', `${displayName(ref)} does not exist.`, [], ref)];
  if (route === 'no-port') {
    const advice = 'Add the port to the Service, or correct the port that the API server calls.';
    return [routingFinding('port-missing', `${displayName(ref)} has no TCP port ${entry.port}.`, [{ advice }], ref)];
  }

  const callsFail = entry.failurePolicy === 'Ignore' ? warning : routingFinding;
  const service = findService(namespaceSnapshot, ref.name);
  if (service && route.length === 0) {
    const { cause, remedy } = explainNoEndpoints(workspace, service, entry.port, namespaceSnapshot.pods);
    const problem = `${displayName(ref)} has no ready endpoint. ${cause}`.trim();
    return [callsFail('no-endpoints', problem, remedy, ref)];
  }
  // Only a probe from inside the cluster can report a pod as absent.
  if (
    probes.length > 0 &&
    probes.every(({ outcome, endpoint }) => outcome === 'absent' && endpoint?.type === 'endpoint')
  ) {
    const problem = `Every ready endpoint of ${displayName(ref)} refuses the connection, so calls to it fail.`;
    const advice =
      "Check the Service's targetPort, and that the server is listening. If calls do work, a NetworkPolicy is rejecting the probes.";
    return [callsFail('server-unreachable', problem, [{ advice }], ref)];
  }
  if (entry.unavailable) {
    const problem = `The APIService is not available, so requests to its API fail with status 503. Its Available condition says "${entry.unavailable}".`;
    const advice = 'For details, run';
    const command = kubectl(workspace, undefined, 'describe', kubectlName(target.ref));
    return [routingFinding('apiservice-unavailable', problem, [{ advice, command }])];
  }
  if (fieldAt(service, 'spec', 'clusterIP') !== 'None') return [];
  const problem = `${displayName(ref)} is headless, so calls fail unless the API server runs with --enable-aggregator-routing.`;
  return [warning('service-headless', problem, [{ advice: 'Recreate the Service with a cluster IP.' }], ref)];
}

/** Checks the Secrets that the Service's pods mount. */
export function podFindings(context: EntryContext): Finding[] {
  const { workspace, entry, namedSecret, namespaceSnapshot, ambiguity, pods, probes } = context;
  if (!entry.service || !namespaceSnapshot) return [];
  const ref: ObjectRef = { kind: 'Service', ...entry.service };
  const findings: Finding[] = [];
  for (const pod of pods) {
    // A probe of the pod says more than its mounts do.
    const wasProbed = probes.some(({ endpoint }) => endpoint?.pod?.name === pod.name);
    if (wasProbed || !isStrayPod(context, pod)) continue;
    const problem = `${displayName(ref)} also selects pod ${pod.name}, which does not mount the Secret with the serving certificate.`;
    const remedy = [...addProbeRemedy(workspace), ...narrowSelectorRemedy(workspace, ref, pod)];
    findings.push({ ...warning('stray-pod', problem, remedy, ref), pod });
  }
  if (ambiguity) {
    const problem = `It is unclear which certificate ${displayName(ref)} uses. ${ambiguity}`;
    findings.push(warning('secret-unclear', problem, addProbeRemedy(workspace), ref));
  }
  if (!namedSecret) findings.push(...relevantLoadErrors(context).map(loadErrorFinding));
  return findings;
}

/** Returns the errors that would keep a new pod of the Service from loading its certificate. */
function relevantLoadErrors({ namespaceSnapshot, stored, ambiguity, pods, probes }: EntryContext): LoadError[] {
  const certificate = ambiguity ? undefined : stored;
  const isMounted = certificate !== undefined && pods.some((pod) => mountsSecret(pod, certificate.secret));
  // Unless the pods are known to mount the certificate, any of their broken Secrets may be the one that held it.
  const suspects = isMounted ? [] : [...mountedSecretNames(pods)];
  const errors = suspects.flatMap((name) => namespaceSnapshot?.loadErrors.get(name) ?? []);
  if (!certificate || (!isMounted && probes.length > 0)) return errors;
  const keyError = privateKeyLoadError(certificate);
  return keyError ? [...errors, keyError] : errors;
}

function loadErrorFinding(loadError: LoadError): Finding {
  const { ref } = loadError;
  const name = displayName(ref);
  if (loadError.type === 'missing')
    return error('secret-missing', `${name} does not exist. New pods that mount it cannot start.`, 'renew', ref);
  const { code, text } = loadError.reason;
  if (loadError.type === 'mislabelled-key')
    return warning(code, `Only a server written in Go can load ${name}, because ${text}.`, 'renew', ref);
  return error(code, `New pods cannot load the certificate in ${name}, because ${text}.`, 'renew', ref);
}
