// The `ensure` command: does the work of `create` and `patch --promote`, for the hosts that the targets call.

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
import { Failure } from '../common/failure.ts';
import { displayName } from '../kube/objects.ts';
import { caSecretRefOf, requestedKeys, secretRefOf, usesCertificateResources } from '../options/options.ts';
import { ensureOnce, ensureWithoutTargets, runToCompletion } from '../rotation/index.ts';
import { mayModify, parseSecret } from '../secret/state.ts';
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
 * Throws if the manifests have no certificate to keep, while a cluster is configured that may have one from another CA. Applying
 * the output would then make every call fail until the servers reload. The cluster is not contacted.
 */
async function requireChoiceOfLive({ hasUnreadCluster, options, store }: Workspace): Promise<void> {
  if (!hasUnreadCluster) return;
  const ref = secretRefOf(options);
  const secret = await store.get(ref);
  const state = secret && parseSecret(secret, requestedKeys(options));
  if (state && (state.live.chain.length > 0 || !(mayModify(state) || options.adopt))) return;
  const problem = caSecretRefOf(options)
    ? `This run would make the targets trust only your current CA. If ${displayName(ref)} in the cluster has a certificate from another CA`
    : `This run would generate a new CA for ${displayName(ref)}. If the cluster has that Secret already`;
  throw new Failure(
    'usage',
    `${problem}, applying the output would make calls fail until the servers reload.`,
    'Add --live to keep the CA that the cluster has, which also works for a first install. To go ahead without contacting the cluster, add --live=false.',
  );
}
