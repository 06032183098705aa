import type { V1ObjectMeta } from '@kubernetes/client-node';
import { toYaml } from '../backends/files/yaml/write.ts';
import { type JsonObject, objectAt } from '../common/json.ts';
import type { Manifest } from '../kube/objects.ts';
import { isEmpty } from '../targets/selection.ts';
import { jobSpec, LABELS, type Pod } from './job.ts';
import { defaultName, digest } from './names.ts';
import { withOverrides } from './overrides.ts';
import { type Grant, rbac } from './rbac.ts';

export interface ManifestsOptions extends Grant, Pod {
  namespace: string;
  name: string | undefined;
  schedule: string | undefined;
  hook: 'helm' | 'argocd' | undefined;
  overrides: JsonObject | undefined;
  /** The container's arguments for each command that a Job may run. */
  args: Record<'create' | 'patch' | 'ensure', string[]>;
  /** For a Job that is part of an install: what it is for, beyond its arguments. It stays, or GitOps would see drift. */
  revision?: unknown;
}

type Part = 'rbac' | 'create' | 'patch';

/** Argo CD waits for ever on a Job that is gone before it has seen it finish. */
const SECONDS_KEPT = 600;

export function renderManifests(options: ManifestsOptions): string {
  return certgenObjects(options).map(toYaml).join('---\n');
}

export function podLabelsOf(objects: Manifest[]): JsonObject {
  return objectAt(
    objects.find(({ kind }) => kind === 'Job'),
    'spec',
    'template',
    'metadata',
    'labels',
  );
}

export function certgenObjects(options: ManifestsOptions): Manifest[] {
  const { namespace, schedule, hook, args, revision, overrides } = options;
  const whole = isEmpty(options.selection) ? 'create' : 'ensure';
  const name = options.name ?? defaultName(options.secretName);
  const metadata = (ownName: string, part?: Part): V1ObjectMeta => ({
    name: ownName,
    namespace,
    labels: LABELS,
    ...(hook && part && { annotations: hookAnnotations(hook, part, schedule !== undefined) }),
  });
  const job = (command: keyof typeof args): Manifest => {
    const template = {
      metadata: metadata(name, command === 'ensure' ? undefined : command),
      spec: jobSpec(options, name, args[command], revision ? undefined : SECONDS_KEPT),
    };
    const { metadata: own, spec } = withOverrides(template, overrides);
    // A Job's template cannot be changed, so another template is another Job.
    const hash = digest(revision ? [spec, revision] : spec);
    return { apiVersion: 'batch/v1', kind: 'Job', metadata: { ...own, name: `${name}-${hash}` }, spec };
  };

  // Two namespaces may each have a Secret of this name.
  const objects = rbac(options, metadata(name, 'rbac'), options.name ?? `${name}.${namespace}`);
  objects.push(...(hook ? [job('create'), job('patch')] : [job(whole)]));
  if (schedule) {
    // With no TTL, so that the log of a failed renewal stays. The CronJob's history limits tidy up.
    const jobTemplate = withOverrides({ spec: jobSpec(options, name, args[whole]) }, overrides);
    const spec = { schedule, concurrencyPolicy: 'Forbid', jobTemplate };
    objects.push({ apiVersion: 'batch/v1', kind: 'CronJob', metadata: metadata(name), spec });
  }
  return objects;
}

function hookAnnotations(hook: 'helm' | 'argocd', part: Part, scheduled: boolean): Record<string, string> {
  const order = part === 'rbac' ? '-1' : '0';
  if (hook === 'argocd') {
    return {
      // Not PostSync, which waits for a health that may need the bundle.
      'argocd.argoproj.io/hook': part === 'patch' ? 'Sync' : 'PreSync',
      'argocd.argoproj.io/sync-wave': order,
      'argocd.argoproj.io/hook-delete-policy':
        part === 'rbac' ? 'BeforeHookCreation' : 'BeforeHookCreation,HookSucceeded',
    };
  }
  const phases = { create: 'pre-install,pre-upgrade', patch: 'post-install,post-upgrade' };
  // A CronJob needs its RBAC between releases too.
  const stays = part === 'rbac' && scheduled;
  return {
    'helm.sh/hook': part === 'rbac' ? (stays ? phases.create : `${phases.create},${phases.patch}`) : phases[part],
    'helm.sh/hook-weight': order,
    'helm.sh/hook-delete-policy': stays ? 'before-hook-creation' : 'before-hook-creation,hook-succeeded',
  };
}
