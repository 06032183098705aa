// The `manifests` command, which prints Jobs and their RBAC instead of making a certificate itself.

import { leaveOutCaSecret } from '../backends/files/ca-secret.ts';
import type { ManifestSet } from '../backends/files/manifest-store.ts';
import { toYaml } from '../backends/files/yaml/write.ts';
import { type CommandContext, type CommandResult, openWorkspace } from '../backends/workspace.ts';
import { removeCaBundles, removePlaceholderSecret } from '../certmanager/placeholders.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { failIfUnsupported, type Unsupported } from '../certmanager/unsupported.ts';
import type { Manifest } from '../kube/objects.ts';
import { withResolvedSchedule } from '../options/default-schedule.ts';
import { usesCertificateResources } from '../options/options.ts';
import { checkScheduleFitsWindow } from '../options/renewal-window.ts';
import { exemptFromBlockingWebhooks } from '../render/blocking-webhooks.ts';
import { readDeployOrder } from '../render/deploy-order.ts';
import { renderOrderedJobs } from '../render/ordered-jobs.ts';
import { renderObjects } from '../render/render-objects.ts';
import { warnAboutUnconfinedAccounts } from '../render/unconfined-accounts.ts';

export async function manifests(context: CommandContext): Promise<CommandResult> {
  return usesCertificateResources(context.options) ? replaceCertificatesWithJobs(context) : renderFromFlags(context);
}

function renderFromFlags({ options: flags, log }: CommandContext): CommandResult {
  const options = withResolvedSchedule(flags);
  checkScheduleFitsWindow(options, log);
  const objects = renderObjects(options);
  warnAboutUnconfinedAccounts(log, objects);
  return { output: [objects.map(toYaml).join('---\n')] };
}

async function replaceCertificatesWithJobs(context: CommandContext): Promise<CommandResult> {
  const workspace = await openWorkspace(context);
  const manifestSet = workspace.manifests as ManifestSet;
  const replacements = await replaceCertificates(workspace);

  const unsupported: Unsupported[] = [];
  const rendered: Manifest[] = [];
  for (const replacement of replacements) {
    await removeCaBundles(manifestSet.store, replacement);
    const { deployOrder, unsupportedHooks } = await readDeployOrder(workspace, replacement);
    const objects = renderOrderedJobs(replacement.options, deployOrder);
    manifestSet.add(objects);
    rendered.push(...objects);
    warnAboutUnconfinedAccounts(workspace.log, objects);
    const unsupportedSecrets = await removePlaceholderSecret(manifestSet.store, replacement);
    unsupported.push(...unsupportedHooks, ...unsupportedSecrets);
  }
  failIfUnsupported(workspace.log, unsupported);
  await exemptFromBlockingWebhooks(workspace, rendered);
  // The Secret of a `ca` issuer stays, because it is part of the installation. Only the flag's Secret is left out.
  const { cliOptions, log } = workspace;
  for (const { namespace } of [cliOptions, ...replacements.map(({ options }) => options)])
    await leaveOutCaSecret(manifestSet.store, { ...cliOptions, namespace }, log);

  // The manifests are printed even with --dry-run, because that flag is passed on to the Jobs.
  return { output: await manifestSet.print() };
}
