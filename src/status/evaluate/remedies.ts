// Builds the remedies of findings. Their commands are ready to paste, and reach the same cluster as this run.

import type { Workspace } from '../../backends/workspace.ts';
import { stringAt } from '../../common/json.ts';
import { formatDuration } from '../../common/time.ts';
import { displayName, type KubeObject, type ObjectRef, refOf } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import {
  requestedKeys,
  requestsProbes,
  selectsTargets,
  shellCommand,
  suggestedCommand,
  toArguments,
  usesCertificateResources,
} from '../../options/options.ts';
import { kubectlName } from '../../options/value-parsers.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { isGeneratedCa } from '../../pki/issue.ts';
import { KEY_ROLES, layoutKeys, TLS_KEYS } from '../../secret/layout.ts';
import { DEFAULT_VALIDITY } from '../../secret/plan.ts';
import { certificateNameOf, mayModify, type SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { TargetEntry } from '../../targets/selection.ts';
import type { Pod } from '../collect/pods.ts';
import type { RemedyStep, RequiredAction } from '../findings.ts';

export const HELM_RELEASE_PATH = ['metadata', 'annotations', 'meta.helm.sh/release-name'];

/** Nothing shows which key names the pods of a deleted Secret read, so it is recreated with both usual sets. */
export const BOTH_KEY_NAMES = KEY_ROLES.map((role) => `--${role}-name=${role},${TLS_KEYS[role]}`);

export function accessFlags({ cliOptions }: Workspace, namespace: string | undefined): string[] {
  return toArguments({ ...cliOptions, namespace }, ['namespace', 'kubeconfig', 'context', 'server']);
}

export function kubectl(workspace: Workspace, namespace: string | undefined, ...args: string[]): string {
  return shellCommand('kubectl', ...args, ...accessFlags(workspace, namespace));
}

/** Returns the remedy for the Secret that --secret-name names. Its command repeats the flags of this run. */
export function namedSecretRemedy(
  { cliOptions, options, usesManifests, hasUnreadCluster }: Workspace,
  state: SecretState | undefined,
  action: RequiredAction,
  trustedCas: Certificate[],
): RemedyStep[] {
  const input = options.filename.includes('-') ? ' on the same input,' : '';
  const run = usesManifests ? `run this command${input} and apply its output` : 'run';
  if (action === 'patch') {
    if (state?.bundle.cas.length === 0) return [{ advice: 'Add the CA that signed the certificate to the caBundle.' }];
    return [{ advice: `To inject the Secret's CA bundle, ${run}`, command: suggestedCommand(cliOptions, 'patch') }];
  }
  if (state?.origin === 'newer-release')
    return [{ advice: 'A newer release of webhook-certgen wrote the Secret. Use that release to fix it.' }];

  const isForeign = state?.origin === 'foreign';
  const advice = isForeign
    ? `${describeOwner(state)}Fix the Secret with the tool that manages it. To let webhook-certgen manage it instead, ${run}`
    : `To ${state ? 'fix' : 'create'} the Secret, ${run}`;
  const flags = renewalFlags(action, state);
  const liveFlags = hasUnreadCluster && !state?.live.chain[0] ? ['--live'] : [];
  if (usesCertificateResources(cliOptions))
    return [{ advice, command: suggestedCommand(cliOptions, 'ensure', ...flags, ...liveFlags) }];

  const hasTargets = selectsTargets(options);
  const leaf = state?.live.chain[0];
  if (!hasTargets && options.host.length === 0 && !leaf?.hosts.size)
    return [
      {
        advice: 'To get the command that creates the certificate, repeat this check with --host or with a target flag.',
      },
    ];
  const lostLifetime = leaf ? undefined : lifetimeShownBy(trustedCas);
  flags.unshift(...hostAndWindowFlags(options, leaf, hasTargets, lostLifetime), ...validityFlags(lostLifetime));
  if (!state && !usesManifests && layoutKeys(requestedKeys(options)).length === 0) flags.push(...BOTH_KEY_NAMES);
  if (!hasTargets) {
    const command = suggestedCommand(cliOptions, 'create', ...flags);
    return [{ advice, command, followUp: 'Then run "patch --promote" with the targets that use the Secret.' }];
  }
  const followUp = usesManifests
    ? 'If the command stages a certificate, run it again and pass its output to -f.'
    : undefined;
  return [{ advice, command: suggestedCommand(cliOptions, 'ensure', ...flags, ...liveFlags), followUp }];
}

/** Returns the lifetime of a lost certificate. Each CA from webhook-certgen lasts as long as its only certificate. */
export function lifetimeShownBy(trustedCas: Certificate[]): number | undefined {
  // A bundle is ordered newest first.
  return trustedCas.find(isGeneratedCa)?.lifetime;
}

export function validityFlags(lifetime = DEFAULT_VALIDITY): string[] {
  return lifetime === DEFAULT_VALIDITY ? [] : [`--validity=${formatDuration(lifetime)}`];
}

export function renewalFlags(action: RequiredAction, state: SecretState | undefined): string[] {
  const flags = action === 'force-renew' ? ['--renew'] : [];
  if (state && !mayModify(state)) flags.push('--adopt');
  if (state?.signer) flags.push(`--ca-secret=${state.signer.secret}`);
  return flags;
}

function hostAndWindowFlags(
  options: Options,
  leaf: Certificate | undefined,
  hasTargets: boolean,
  lostLifetime = DEFAULT_VALIDITY,
): string[] {
  let { host, renewBefore } = options;
  // `create` requires --host. One is enough, because a renewal keeps the other hosts of the live certificate.
  if (host.length === 0 && !hasTargets) host = [...(leaf?.hosts ?? [])].slice(0, 1);
  // A renewal keeps the lifetime too, and both commands refuse a window that is not shorter than the lifetime.
  if ((renewBefore ?? 0) >= (leaf?.lifetime ?? lostLifetime)) renewBefore = undefined;
  return toArguments({ ...options, host, renewBefore }, ['host', 'renewBefore']);
}

/** Returns the step that finds the workload that should have renewed a certificate from webhook-certgen. */
export function findRenewerStep(workspace: Workspace, { service }: Entry): RemedyStep {
  const selector = `--selector=app.kubernetes.io/name=webhook-certgen`;
  return {
    advice:
      'Look at the log of the Job, CronJob or Deployment that should have renewed the certificate. To find it, run',
    command: kubectl(workspace, service?.namespace, 'get', 'jobs,cronjobs,deployments', selector),
    followUp:
      'If a Deployment is scaled to zero or a CronJob is suspended, start it again. If the Secret has been renewed, restart the server.',
  };
}

/** Returns a sentence, with a trailing space, that names the tool that created the Secret. It is empty if unknown. */
export function describeOwner({ secret, name }: SecretState): string {
  const certificate = certificateNameOf(secret);
  const release = stringAt(secret, ...HELM_RELEASE_PATH);
  if (certificate) return `cert-manager created ${name} for the Certificate ${certificate}. `;
  return release ? `The Helm release ${release} created ${name}. ` : '';
}

export function workloadNames(pods: Pod[]): string[] {
  return [...new Set(pods.flatMap(({ workload }) => workload ?? []))];
}

export function restartRemedy(workspace: Workspace, { service }: Entry, pods: Pod[]): RemedyStep[] {
  const workloads = workloadNames(pods);
  if (workloads.length === 0) return [{ advice: 'Restart the server so that it loads the live certificate.' }];
  const command = kubectl(workspace, service?.namespace, 'rollout', 'restart', ...workloads);
  return [{ advice: 'Restart the server so that it loads the live certificate', command, restarts: workloads }];
}

export function mountSecretRemedy(workspace: Workspace, { name, workload }: Pod, secret: KubeObject): RemedyStep[] {
  const advice = `Pod ${name} does not mount ${displayName(refOf(secret))}. If the server reads the Secret through the API, restart the pod. Otherwise, mount the Secret`;
  if (!workload) return [{ advice: `${advice}.` }];
  return [{ advice, command: kubectl(workspace, secret.metadata.namespace, 'edit', workload) }];
}

/** Returns the remedy for a server that generates its own certificate. */
export function selfSigningServerRemedy(
  workspace: Workspace,
  namespace: string | undefined,
  { name }: Pod,
): RemedyStep[] {
  return [
    {
      advice: 'If the server is meant to write its own CA into the caBundle, look for an error in its log',
      command: kubectl(workspace, namespace, 'logs', name),
    },
    {
      advice:
        'Otherwise, configure the server to load its certificate from a Secret, which webhook-certgen can create.',
    },
  ];
}

export function narrowSelectorRemedy(workspace: Workspace, service: ObjectRef, { name, workload }: Pod): RemedyStep[] {
  const advice = `If ${workload ?? `pod ${name}`} is not the webhook server, narrow the Service's selector`;
  return [{ advice, command: kubectl(workspace, service.namespace, 'edit', `service/${service.name}`) }];
}

export function addProbeRemedy({ options }: Workspace): RemedyStep[] {
  return requestsProbes(options) ? [] : [{ advice: 'Add --probe=auto to see which certificate each server presents.' }];
}

/** Returns the remedy for the entries that call a Service which does not exist. */
export function missingServiceRemedy(workspace: Workspace, targetEntries: TargetEntry[]): RemedyStep[] {
  const toDelete = new Set<string>();
  const toEdit = new Set<string>();
  for (const { target, entry } of targetEntries) {
    // Deleting a CRD would delete its objects, and a target that calls other hosts too is still in use.
    const isSafeToDelete =
      target.ref.kind !== 'CustomResourceDefinition' && target.allEntries.every(({ host }) => host === entry.host);
    (isSafeToDelete ? toDelete : toEdit).add(kubectlName(target.ref));
  }
  const steps: RemedyStep[] = [];
  if (toDelete.size > 0) {
    const advice = 'If the server was uninstalled, delete the leftover configuration';
    steps.push({ advice, command: kubectl(workspace, undefined, 'delete', ...toDelete) });
  }
  if (toEdit.size > 0) {
    const advice = 'Correct or remove the references to the Service';
    steps.push({ advice, command: kubectl(workspace, undefined, 'edit', ...toEdit) });
  }
  return steps;
}
