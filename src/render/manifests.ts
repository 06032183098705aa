import { createHash } from 'node:crypto';
import type { V1ObjectMeta } from '@kubernetes/client-node';
import { toYaml } from '../backends/files/yaml/write.ts';
import { jobSpec, LABELS, LONGEST_NAME, type Pod } from './job.ts';
import { type Grant, type Manifest, rbac } from './rbac.ts';

export interface ManifestsOptions extends Grant, Pod {
  namespace: string;
  name: string | undefined;
  schedule: string | undefined;
  hook: 'helm' | 'argocd' | undefined;
  /** The container's arguments for each command that a Job may run. */
  args: Record<'create' | 'patch' | 'ensure', string[]>;
}

type Part = 'rbac' | 'create' | 'patch';

export function renderManifests(options: ManifestsOptions): string {
  const { namespace, schedule, hook, args } = options;
  const name = options.name ?? defaultName(options.secretName);
  const metadata = (ownName: string, part?: Part): V1ObjectMeta => ({
    name: ownName,
    namespace,
    labels: LABELS,
    ...(hook && part && { annotations: hookAnnotations(hook, part, schedule !== undefined) }),
  });
  const job = (command: keyof typeof args): Manifest => {
    const spec = jobSpec(options, name, args[command]);
    // A Job's template cannot be changed, so another template is another Job.
    return {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: metadata(`${name}-${digest(spec)}`, command === 'ensure' ? undefined : command),
      spec,
    };
  };

  // Two namespaces may each have a Secret of this name.
  const objects = rbac(options, metadata(name, 'rbac'), options.name ?? `${name}.${namespace}`);
  objects.push(...(hook ? [job('create'), job('patch')] : [job('ensure')]));
  if (schedule) {
    const spec = { schedule, concurrencyPolicy: 'Forbid', jobTemplate: { spec: jobSpec(options, name, args.ensure) } };
    objects.push({ apiVersion: 'batch/v1', kind: 'CronJob', metadata: metadata(name), spec });
  }
  return objects.map(toYaml).join('---\n');
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 8);
}

function defaultName(secretName: string): string {
  const name = `${secretName}-certgen`;
  if (name.length <= LONGEST_NAME && !name.includes('.')) return name;
  const suffix = `-${digest(secretName)}`;
  return name.replaceAll('.', '-').slice(0, LONGEST_NAME - suffix.length) + suffix;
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
