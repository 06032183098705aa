// Findings about the check itself: targets that were not found, and objects or servers that could not be checked.

import type { Workspace } from '../../backends/workspace.ts';
import { groupBy } from '../../common/collections.ts';
import { Failure } from '../../common/failure.ts';
import { pluralize } from '../../common/text.ts';
import { type Kind, TARGETS } from '../../kube/kinds.ts';
import { displayName, notFoundMessage } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { flagsThatSelect } from '../../options/missing-flags.ts';
import { type Probe, serverNamesOf } from '../../probe/result.ts';
import { isListed } from '../../probe/routes.ts';
import { otherInjectorMessage } from '../../targets/other-injectors.ts';
import {
  CHECK_GROUPS_REMEDY,
  CHECK_SERVICE_REMEDY,
  emptyGroupMessage,
  missingTargetRemedy,
  type TargetsRead,
  uncalledServicesMessage,
} from '../../targets/read.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { ClusterSnapshot, NamespaceSnapshots } from '../collect/collect.ts';
import { error, type Finding, isHealthy, unreadable, warning } from '../findings.ts';
import type { EntryEvaluation } from './entry.ts';

/** Returns the findings about what the target flags select. */
export function selectionFindings({ options, usesManifests }: Workspace, targetsRead: TargetsRead): Finding[] {
  const { targets, unreadTargets, uncalledServices, emptyGroups } = targetsRead;
  const findings = unreadTargets.map(({ ref, failure }) => {
    if (failure) return unreadable(ref, failure);
    return error(
      'target-missing',
      notFoundMessage(ref, usesManifests),
      [{ advice: missingTargetRemedy(ref, usesManifests) }],
      ref,
    );
  });
  if (uncalledServices.length > 0)
    findings.push(
      error('target-missing', uncalledServicesMessage(uncalledServices), [{ advice: CHECK_SERVICE_REMEDY }]),
    );
  if (options.wait) {
    for (const group of emptyGroups)
      findings.push(error('target-missing', emptyGroupMessage(group), [{ advice: CHECK_GROUPS_REMEDY }]));
  }
  for (const { ref, allEntries, otherInjector } of targets) {
    if (allEntries.length === 0) {
      const problem = `${displayName(ref)} ${TARGETS[ref.kind].noEntriesReason}, so it needs no caBundle.`;
      findings.push(warning('target-idle', problem, [], ref));
    }
    if (otherInjector && options.secretName) {
      const advice = 'If that is not intended, remove the annotation with "kubectl annotate".';
      findings.push(warning('target-claimed', otherInjectorMessage(ref, otherInjector), [{ advice }], ref));
    }
  }
  if (options.all || findings.length > 0 || targets.length > 0) return findings;
  const advice =
    'Select targets with a flag such as --webhook-name or --service, or run "status --all" to check the whole cluster.';
  return [warning('not-checked', 'No webhook configuration, APIService or CRD was checked.', [{ advice }])];
}

/** Returns the findings about the parts of the check that were skipped or interrupted. */
export function coverageFindings(
  workspace: Workspace,
  { namespaces, probeInterruption, namedSecret, unselectedEntries, failedDefaultProbes }: ClusterSnapshot,
  entries: (TargetEntry & EntryEvaluation)[],
): Finding[] {
  const findings = unlistedKindFindings(workspace, namespaces);
  // An interrupted probe looks like an unreachable server, which by itself is only a warning.
  if (probeInterruption)
    findings.push(error('unreadable', `Some servers were not probed. ${probeInterruption.message}`));
  findings.push(
    ...unselectedTargetFindings(workspace.options, unselectedEntries),
    ...failedProbeFindings(failedDefaultProbes),
  );
  if (!namedSecret) findings.push(...bundleOnlyFindings(entries));
  return findings;
}

function unselectedTargetFindings(options: Options, unselected: TargetEntry[]): Finding[] {
  return [...groupBy(unselected, ({ target }) => displayName(target.ref))].map(([name, targetEntries]) => {
    const problem = `${name} uses the same certificate, but the flags do not select it, so it was not checked. It would block the next renewal.`;
    const flags = flagsThatSelect(options, targetEntries);
    const advice = flags
      ? `Add ${flags} to this command, and to the command that renews the certificate.`
      : "Remove --service, and name all of the Secret's targets.";
    return warning('target-not-selected', problem, [{ advice }], targetEntries[0].target.ref);
  });
}

/** The user has not asked for these probes, so their failures are one warning. */
function failedProbeFindings(probes: Probe[]): Finding[] {
  const [first] = probes;
  if (!first) return [];
  const servers = serverNamesOf(probes);
  const problem = `These pods may not serve the certificate that is in their Secret, and could not be probed: ${servers}. For the first of them, ${first.reason}.`;
  return [
    warning('not-checked', problem, [{ advice: 'Add --probe=auto for details, or --probe=none to skip the probes.' }]),
  ];
}

/**
 * Returns at most one finding for each kind that could not be listed, however many namespaces that affects. A denial by
 * RBAC is an error only if it prevents the requested probes.
 */
function unlistedKindFindings({ options, cluster }: Workspace, namespaces: NamespaceSnapshots): Finding[] {
  const probesNeedEndpoints = options.probe === 'auto' && !cluster?.connection.inCluster;
  const warnsOfRouting = options.probe === 'auto' || !options.secretName;
  const findings = new Map<Kind, Finding>();
  for (const [namespace, { services, slices, certificates, pods }] of namespaces) {
    const lists = { Service: services, EndpointSlice: slices, Secret: certificates, Pod: pods };
    for (const kind of ['Service', 'EndpointSlice', 'Secret', 'Pod'] as const) {
      const list = lists[kind];
      if (isListed<unknown>(list)) continue;
      const isRouting = kind === 'Service' || kind === 'EndpointSlice';
      if (list instanceof Failure && (list.code !== 'denied' || (isRouting && probesNeedEndpoints))) {
        findings.set(kind, unreadable({ kind, name: '', namespace }, list));
      } else if (isRouting && warnsOfRouting && !findings.has(kind)) {
        const reason = list ? 'permission to list them was denied' : 'the manifests contain none';
        findings.set(kind, warning('not-checked', `${kind}s were not checked, because ${reason}.`));
      }
    }
  }
  return [...findings.values()];
}

/** Warns of the entries that look healthy although no certificate was found to verify against their caBundle. */
function bundleOnlyFindings(entries: (TargetEntry & EntryEvaluation)[]): Finding[] {
  const bundleOnly = entries.filter(
    ({ entry, basis, secret, findings }) => entry.bundle && basis === 'bundle' && !secret && isHealthy(findings),
  );
  const count = new Set(bundleOnly.map(({ entry }) => entry.host)).size;
  if (count === 0) return [];
  const problem = `Only the caBundle was checked for ${pluralize(count, 'Service or URL', 'Services or URLs')}. The serving certificate is not in any readable Secret, and no probe has seen it.`;
  return [warning('not-checked', problem)];
}
