// The `ensure` command: does the work of `create` and `patch --promote`, for the hosts that the targets call.

import { findClusterAccess } from '../backends/cluster/find-access.ts';
import { leaveOutCaSecret } from '../backends/files/ca-secret.ts';
import type { ManifestSet } from '../backends/files/manifest-store.ts';
import {
  type CommandContext,
  type CommandResult,
  manifestOutput,
  openWorkspace,
  type Workspace,
} from '../backends/workspace.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { catchFailure, Failure } from '../common/failure.ts';
import { displayName } from '../kube/objects.ts';
import { caSecretRefOf, requestedKeys, secretRefOf, usesCertificateResources } from '../options/options.ts';
import { ensureOnce, ensureWithoutTargets, runToCompletion } from '../rotation/index.ts';
import { parseSecret } from '../secret/state.ts';
import { runAndWriteOutput } from './create.ts';

export async function ensure(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace(context);
  if (usesCertificateResources(workspace.options)) return ensureEachCertificate(workspace);
  await requireChoiceOfLive(workspace);
  return runAndWriteOutput(workspace, ensureOnce);
}

/** Replaces each cert-manager Certificate in the manifests with a Secret. */
async function ensureEachCertificate(workspace: Workspace): Promise<CommandResult> {
  const replacements = await replaceCertificates(workspace);
  for (const { options, targetEntries } of replacements) {
    await requireChoiceOfLive({ ...workspace, options });
    await runToCompletion({ ...workspace, options }, targetEntries.length > 0 ? ensureOnce : ensureWithoutTargets);
  }
  const { store } = workspace.manifests as ManifestSet;
  for (const { options } of replacements) await leaveOutCaSecret(store, options, workspace.log);
  return manifestOutput(workspace);
}

/**
 * Throws if the manifests have no certificate to keep, while a cluster is configured that may have one. Applying a new CA over
 * that certificate would make every call fail until the servers reload. The cluster is not contacted.
 */
async function requireChoiceOfLive({ usesManifests, options, store }: Workspace): Promise<void> {
  if (!usesManifests || options.live !== undefined || caSecretRefOf(options)) return;
  const ref = secretRefOf(options);
  const secret = await store.get(ref);
  if (secret && parseSecret(secret, requestedKeys(options)).origin !== 'placeholder') return;
  // A kubeconfig that cannot be read still shows that the user has a cluster.
  if (!(await catchFailure(findClusterAccess(options, process.env), 'input'))) return;
  throw new Failure(
    'usage',
    `This run would generate a new CA for ${displayName(ref)}. If the cluster has that Secret already, applying the output would make calls fail until the servers reload.`,
    'Add --live to keep the CA that the cluster has, which also works for a first install. To generate a new CA without contacting the cluster, add --live=false.',
  );
}
