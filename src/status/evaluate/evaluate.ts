// Step 2 of a check: turns the snapshot into findings, and into a verdict for each entry.

import type { Workspace } from '../../backends/workspace.ts';
import { memoize } from '../../common/collections.ts';
import { createBundleParser } from '../../pki/bundle.ts';
import type { Probe } from '../../probe/result.ts';
import { mayBlockNewPods } from '../../targets/pod-admission.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { ClusterSnapshot } from '../collect/collect.ts';
import { type Finding, mergeFindings, type RequiredAction } from '../findings.ts';
import { uncheckedRouteFindings } from './api-server-route.ts';
import { coverageFindings, selectionFindings } from './coverage.ts';
import { type EntryEvaluation, evaluateEntry } from './entry.ts';
import type { EvaluationContext } from './entry-context.ts';
import { evaluateNamedSecret, type SecretCondition, type ServedCertificate, whichIsServed } from './named-secret.ts';
import { missingServiceRemedy, namedSecretRemedy } from './remedies.ts';
import { standaloneProbeFindings } from './server.ts';

export interface EvaluatedEntry extends TargetEntry, EntryEvaluation {}

export interface EvaluatedServer {
  probe: Probe;
  serves: ServedCertificate;
}

export interface Evaluation {
  entries: EvaluatedEntry[];
  /** The named Secret's condition, and how each probed server compares with it. It needs --secret-name. */
  namedSecret: { condition: SecretCondition; servers: EvaluatedServer[] } | undefined;
  /** All findings, in the order in which they are printed. */
  findings: Finding[];
}

export function evaluate(workspace: Workspace, snapshot: ClusterSnapshot): Evaluation {
  const context = createContext(workspace, snapshot);
  const entries = evaluateEntries(context, snapshot.targetEntries);
  const secret = context.namedSecret && evaluateNamedSecret(workspace, context.namedSecret);
  const findings = [
    ...(secret?.findings ?? []),
    ...mergeEntryFindings(workspace, entries),
    ...selectionFindings(workspace, snapshot.targetsRead),
    ...standaloneProbeFindings(workspace, snapshot),
    ...coverageFindings(workspace, snapshot, entries),
    ...uncheckedRouteFindings(snapshot.apiServerRoutes),
  ];
  const namedSecret = secret && { condition: secret.condition, servers: evaluateServers(workspace, snapshot, entries) };
  return { entries, namedSecret, findings };
}

function createContext(workspace: Workspace, snapshot: ClusterSnapshot): EvaluationContext {
  const { namespaces, namespaceLabels, probes, apiServerRoutes, namedSecret, targetEntries } = snapshot;
  const parseBundle = createBundleParser();
  // The command in a remedy may name a thousand targets, so it is built only once.
  const remedyFor = memoize((action) => {
    const cas = targetEntries.flatMap(({ entry }) => parseBundle(entry.bundle));
    return namedSecretRemedy(workspace, namedSecret?.state, action as RequiredAction, cas);
  });
  return {
    workspace,
    calledHosts: new Set(targetEntries.map(({ entry }) => entry.host)),
    podWebhooks: targetEntries.filter(({ target }) => mayBlockNewPods(target.object)),
    namespaceLabels,
    namespaces,
    probesByEntry: probes,
    apiServerRoutes,
    parseBundle,
    namedSecret: namedSecret && { ...namedSecret, remedyFor },
  };
}

function evaluateEntries(context: EvaluationContext, targetEntries: TargetEntry[]): EvaluatedEntry[] {
  // Hundreds of entries may differ only in name, and they share one evaluation.
  const cache = new Map<string, EntryEvaluation>();
  return targetEntries.map((targetEntry) => {
    const key = cacheKeyOf(targetEntry);
    const evaluation = cache.get(key) ?? evaluateEntry(context, targetEntry);
    cache.set(key, evaluation);
    const findings = evaluation.findings.map((finding) => ({ ...finding, targetEntries: [targetEntry] }));
    return { ...targetEntry, ...evaluation, findings };
  });
}

function cacheKeyOf({ target, entry }: TargetEntry): string {
  const { name, path, owners, ...relevantFields } = entry;
  return JSON.stringify([relevantFields, target.otherInjector, target.ref.kind === 'APIService']);
}

/** Returns the entries' findings. One about a Service or a Secret appears once, with all the entries that it affects. */
function mergeEntryFindings(workspace: Workspace, entries: EvaluatedEntry[]): Finding[] {
  const findings = entries.flatMap((evaluated) => evaluated.findings);
  const merged = mergeFindings(findings, (finding) => (finding.ref ? finding.severity + finding.problem : finding));
  return merged.map((finding) => {
    if (finding.code !== 'service-missing' || workspace.options.secretName) return finding;
    return { ...finding, remedy: missingServiceRemedy(workspace, finding.targetEntries) };
  });
}

function evaluateServers(
  { clock }: Workspace,
  snapshot: ClusterSnapshot,
  entries: EvaluatedEntry[],
): EvaluatedServer[] {
  const now = clock.now();
  const probes = new Set([...snapshot.standaloneProbes, ...entries.flatMap((evaluated) => evaluated.probes)]);
  return [...probes].map((probe) => ({ probe, serves: whichIsServed(snapshot.namedSecret?.state, probe, now) }));
}
