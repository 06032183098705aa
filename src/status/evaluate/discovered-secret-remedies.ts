// Builds the remedies for a Secret that `status` has found by itself, whose commands cannot repeat the flags of this run.

import type { Workspace } from '../../backends/workspace.ts';
import { isFailure } from '../../common/failure.ts';
import { stringAt } from '../../common/json.ts';
import { type ObjectRef, refOf } from '../../kube/objects.ts';
import type { Parser } from '../../options/codecs.ts';
import type { CommandName } from '../../options/flags.ts';
import { readOptions, shellCommand, suggestedCommand } from '../../options/options.ts';
import { namespace as namespaceName, objectName, serviceName } from '../../options/value-parsers.ts';
import { bundleTrusts } from '../../pki/trust.ts';
import { isListed } from '../../probe/routes.ts';
import { mayBeForHost } from '../../secret/checks.ts';
import { certificateNameOf, mayModify, type SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import { mountedSecretNames, podsSelectedBy } from '../collect/pods.ts';
import type { RemedyStep, RequiredAction } from '../findings.ts';
import type { EntryContext } from './entry-context.ts';
import {
  accessFlags,
  BOTH_KEY_NAMES,
  describeOwner,
  HELM_RELEASE_PATH,
  kubectl,
  lifetimeShownBy,
  renewalFlags,
  validityFlags,
  workloadNames,
} from './remedies.ts';

const HELM_NAMESPACE_PATH = ['metadata', 'annotations', 'meta.helm.sh/release-namespace'];

/** Returns the remedy for a Secret that the check found by itself, or for an entry whose Secret is not known. */
export function discoveredSecretRemedy(
  context: EntryContext,
  state: SecretState | undefined,
  action: RequiredAction,
): RemedyStep[] {
  const { workspace, entry } = context;
  const { otherInjector } = context.target;
  const injectorSteps: RemedyStep[] = [];
  if (action === 'patch' && otherInjector) {
    const advice = `The annotation ${otherInjector.annotation} asks ${otherInjector.injector} to inject the caBundle. Check that the annotation is correct, and that ${otherInjector.injector} is running.`;
    injectorSteps.push({ advice });
  }
  if (!state || !entry.service) {
    if (action !== 'patch') return [{ advice: 'Renew the certificate with the tool that issued it.' }];
    return otherInjector ? injectorSteps : [{ advice: 'Rerun the Job or tool that injects this caBundle.' }];
  }

  const ref = refOf(state.secret);
  const { live, bundle } = state;
  const [leaf] = live.chain;
  // No CA can make a certificate for the wrong host work.
  const isForHost = mayBeForHost(live, entry.host);
  if (action === 'patch' && isForHost && bundleTrusts(bundle.cas, live.chain, leaf?.notBefore ?? 0)) {
    const advice = otherInjector ? 'As a temporary fix, run' : `To inject the CA bundle of ${state.name}, run`;
    return [...injectorSteps, commandStep(workspace, [entry.service.name], ref, advice, 'patch')];
  }
  const flags = renewalFlags(action, state);
  if (mayModify(state)) return [ensureStep(context, ref, `To fix ${state.name}, run`, flags)];
  const adoptionAdvice = `If no other tool manages ${state.name}, let webhook-certgen manage it`;
  const adoption = ensureStep(context, ref, adoptionAdvice, flags);

  // Another tool may still manage the Secret, so --adopt is suggested only if the Secret shows where it came
  // from, or if its certificate is for the wrong host, which suggests that it was made by hand.
  const ownerStep = fixAtOwnerStep(workspace, state, action);
  if (ownerStep) return [...injectorSteps, ownerStep, adoption];
  if (!isForHost) return [adoption];
  if (action === 'patch') {
    if (otherInjector) return injectorSteps;
    return [
      {
        advice: `Add the CA that signed the certificate in ${state.name} to the caBundle, or rerun the tool that manages the Secret.`,
      },
    ];
  }
  return [{ advice: `Issue a new certificate with the tool that manages ${state.name}.` }];
}

/** Returns the remedy for a mounted Secret that does not exist, or has no certificate. */
export function recreateSecretRemedy(context: EntryContext, secret: ObjectRef): RemedyStep[] {
  const advice =
    'Restore the Secret from a backup, or with the tool that manages it. To generate a new serving certificate instead, run';
  return [ensureStep(context, secret, advice, [...validityFlags(lifetimeShownBy(context.cas)), ...BOTH_KEY_NAMES])];
}

export function dropCommandStep(
  workspace: Workspace,
  entry: Entry,
  { secret }: SecretState,
  advice: string,
): RemedyStep {
  return commandStep(
    workspace,
    entry.service ? [entry.service.name] : [],
    refOf(secret),
    advice,
    'patch',
    '--drop-previous',
  );
}

/** Returns a step that runs a command on one Secret and all entries that call the Services, selected or not. */
function commandStep(
  { cliOptions }: Workspace,
  services: string[],
  { name, namespace }: ObjectRef,
  advice: string,
  command: CommandName,
  ...flags: string[]
): RemedyStep {
  // These names come from objects. Manifests may hold any name, and so may a webhook's reference to its Service.
  const invalidName =
    rejectedBy(namespaceName, namespace) ??
    rejectedBy(objectName, name) ??
    services.find((service) => rejectedBy(serviceName, service));
  if (invalidName !== undefined)
    return { advice: `"${invalidName}" is not a valid Kubernetes name. Correct it, and run this check again.` };

  const { kubeconfig, context, server, filename } = cliOptions;
  const options = { ...readOptions({}), kubeconfig, context, server, filename, namespace, secretName: name };
  return {
    advice,
    command: suggestedCommand({ ...options, service: services }, command, ...flags),
  };
}

/** Returns the value if the flag's parser rejects it, and otherwise undefined. */
function rejectedBy(parse: Parser<string>, value: string | undefined): string | undefined {
  try {
    if (value !== undefined) parse(value, '');
    return undefined;
  } catch (error) {
    if (isFailure(error, 'usage')) return value;
    throw error;
  }
}

/** Returns the step that runs `ensure`, and restarts the workloads that mount the Secret if it can. */
function ensureStep(context: EntryContext, secret: ObjectRef, advice: string, flags: string[]): RemedyStep {
  const { workspace, pods, stored } = context;
  const services = servicesUsing(context, secret);
  const workloads = workloadNames(pods.filter((pod) => mountedSecretNames([pod]).has(secret.name)));
  if (workloads.length > 0 && !workspace.usesManifests)
    return {
      ...commandStep(workspace, services, secret, advice, 'ensure', ...flags, `--restart=${workloads.join(',')}`),
      restarts: workloads,
    };
  const liveFlags = workspace.hasUnreadCluster && stored?.secret.metadata.name !== secret.name ? ['--live'] : [];
  const step = commandStep(workspace, services, secret, advice, 'ensure', ...flags, ...liveFlags);
  return { ...step, followUp: 'Then restart the server, unless it reloads its certificate automatically.' };
}

/**
 * A renewal waits for every target that uses the Secret. So the command also selects each other Service whose pods mount the
 * Secret, if a checked entry calls that Service, or if the certificate covers it.
 */
function servicesUsing({ entry, namespaceSnapshot, calledHosts, stored }: EntryContext, secret: ObjectRef): string[] {
  if (!entry.service) return [];
  const { services, pods } = namespaceSnapshot ?? {};
  const others = (isListed(services) ? services : []).filter((service) => {
    const host = `${service.metadata.name}.${secret.namespace}.svc`;
    if (!calledHosts.has(host) && !stored?.leaf.hosts.has(host)) return false;
    if (!isListed(pods)) return stored?.leaf.hosts.has(host);
    return mountedSecretNames(podsSelectedBy(service, pods)).has(secret.name);
  });
  return [...new Set([entry.service.name, ...others.map(({ metadata }) => metadata.name)])].sort();
}

/** Returns the step that fixes the Secret through cert-manager or Helm, or undefined if neither created it. */
function fixAtOwnerStep(workspace: Workspace, state: SecretState, action: RequiredAction): RemedyStep | undefined {
  const { secret } = state;
  const certificate = certificateNameOf(secret);
  if (certificate)
    return {
      advice: `${describeOwner(state)}Check the status of that Certificate`,
      command: kubectl(workspace, secret.metadata.namespace, 'describe', `certificate/${certificate}`),
    };
  const release = stringAt(secret, ...HELM_RELEASE_PATH);
  if (!release) return undefined;
  if (action !== 'patch')
    return { advice: `${describeOwner(state)}Upgrading the release may generate a new certificate.` };

  const namespace = stringAt(secret, ...HELM_NAMESPACE_PATH) ?? secret.metadata.namespace;
  const helmAccessFlags = accessFlags(workspace, namespace).map((flag) =>
    flag.replace(/^--context/, '--kube-context').replace(/^--server/, '--kube-apiserver'),
  );
  const getManifest = shellCommand('helm', 'get', 'manifest', ...helmAccessFlags, '--', release);
  const command = `${getManifest} | ${kubectl(workspace, namespace, 'apply', '--filename=-')}`;
  return { advice: `${describeOwner(state)}To restore the caBundle, reapply the manifests of the release`, command };
}
