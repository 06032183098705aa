// Gathers the parts of the snapshot that concern one entry.

import type { Workspace } from '../../backends/workspace.ts';
import type { JsonObject } from '../../common/json.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Certificate } from '../../pki/certificate.ts';
import type { Probe } from '../../probe/result.ts';
import { findService, isListed, type Route, routeOf } from '../../probe/routes.ts';
import { mayModify } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { RoutesByProbe } from '../collect/api-server-routes.ts';
import type { NamespaceSnapshots } from '../collect/collect.ts';
import type { NamespaceSnapshot } from '../collect/namespace.ts';
import { mountsSecret, type Pod, podsSelectedBy } from '../collect/pods.ts';
import { findServingSecret, type SecretMatch } from './find-serving-secret.ts';
import type { NamedSecretContext } from './named-secret.ts';
import {
  defaultExpiryWindows,
  type ServingCertificate,
  type Verification,
  type VerifyOptions,
  verifyCertificate,
} from './verify-certificate.ts';

/** What the evaluations of all entries share. */
export interface EvaluationContext {
  workspace: Workspace;
  namespaces: NamespaceSnapshots;
  probesByEntry: ReadonlyMap<Entry, Probe[]>;
  apiServerRoutes: RoutesByProbe;
  /** The hosts that the checked entries call. */
  calledHosts: ReadonlySet<string | undefined>;
  /** The entries of the targets that have a rule for new pods or their workloads, and the labels of their namespaces. */
  podWebhooks: TargetEntry[];
  namespaceLabels: ReadonlyMap<string, JsonObject>;
  parseBundle(pem: string): Certificate[];
  /** This is undefined without --secret-name. */
  namedSecret: NamedSecretContext | undefined;
}

export interface EntryContext extends EvaluationContext, TargetEntry, SecretMatch {
  /** The namespace of the entry's Service. */
  namespaceSnapshot: NamespaceSnapshot | undefined;
  route: Route;
  probes: Probe[];
  /** The certificates of the entry's caBundle. */
  cas: Certificate[];
  /** The Service's pods that get its calls, or would if they were ready. */
  pods: Pod[];
}

export function entryContextOf(context: EvaluationContext, targetEntry: TargetEntry): EntryContext {
  const { entry } = targetEntry;
  const namespaceSnapshot = context.namespaces.get(entry.service?.namespace ?? '');
  const route = routeOf(entry, namespaceSnapshot);
  const probes = context.probesByEntry.get(entry) ?? [];
  const cas = context.parseBundle(entry.bundle);
  const pods = namespaceSnapshot ? backingPods(entry, namespaceSnapshot, route) : [];
  const certificates = namespaceSnapshot?.certificates;
  const match = findServingSecret({
    host: entry.host ?? '',
    cas,
    certificates: isListed(certificates) ? certificates : [],
    pods,
    served: probes.flatMap(({ chain }) => chain[0] ?? []),
    now: context.workspace.clock.now(),
  });
  return { ...context, ...targetEntry, ...match, namespaceSnapshot, route, probes, cas, pods };
}

function backingPods({ service }: Entry, namespaceSnapshot: NamespaceSnapshot, route: Route): Pod[] {
  const selected = podsSelectedBy(findService(namespaceSnapshot, service?.name ?? ''), namespaceSnapshot.pods);
  const endpoints = Array.isArray(route) ? route : [];
  const ready = selected.filter(({ name }) => endpoints.some(({ pod }) => pod?.name === name));
  return ready.length > 0 ? ready : selected;
}

/** Returns the Secret that --secret-name names. Without that flag, returns the Secret that was found for the entry. */
export function servingSecretOf({ namedSecret, stored }: EntryContext): KubeObject | undefined {
  return namedSecret ? namedSecret.state?.secret : stored?.secret;
}

/** Verifies a certificate against the entry. With no certificate or an empty chain, only the caBundle is checked. */
export function verifyForEntry(context: EntryContext, serving?: ServingCertificate): Verification {
  const options: VerifyOptions = {
    time: context.workspace.clock,
    expiryWindows: expiryWindowsOf(context),
    lenient: isBundleOptional(context),
  };
  return verifyCertificate(context.entry, context.cas, serving?.chain.length ? serving : undefined, options);
}

function expiryWindowsOf({ workspace, namedSecret }: EntryContext): VerifyOptions['expiryWindows'] {
  const { expiresWithin } = workspace.options;
  if (expiresWithin !== undefined) return () => ({ warning: expiresWithin, error: expiresWithin });
  // A named Secret is checked against its renewal window instead.
  if (namedSecret) return undefined;
  return defaultExpiryWindows;
}

function isBundleOptional({ namedSecret, entry }: EntryContext): boolean {
  if (!namedSecret) return true;
  // If another tool's Secret has no CA and is served at a URL, a public CA signed its certificate.
  const { state } = namedSecret;
  return state !== undefined && !mayModify(state) && state.bundle.cas.length === 0 && !entry.service;
}

/** Returns true if the pod mounts none of the certificates for the host, while another pod of the Service does. */
export function isStrayPod({ candidates, pods }: EntryContext, pod: Pod): boolean {
  const mountsCandidate = (other: Pod): boolean => candidates.some(({ secret }) => mountsSecret(other, secret));
  return !mountsCandidate(pod) && pods.some(mountsCandidate);
}
