// Renders the Jobs, the CronJob, the Deployment and the RBAC objects, with their names and metadata.

import { randomUUID } from 'node:crypto';
import type { V1ObjectMeta } from '@kubernetes/client-node';
import type { Manifest } from '../kube/objects.ts';
import type { Options } from '../options/flags.ts';
import { selectsTargets } from '../options/options.ts';
import { checkSettleFitsTimeout } from '../options/settle-time.ts';
import { deploymentObject } from './deployment.ts';
import { hookAnnotations } from './hook-annotations.ts';
import type { Annotations } from './hook-order.ts';
import { COMMON_LABELS, type JobCommand, jobSpec, serviceAccountNameOf, shortHash } from './job-spec.ts';
import { withOverrides } from './overrides.ts';
import { rbacObjects } from './rbac.ts';

/** The TTL is not 0, because Argo CD waits forever for a Job that is deleted before it has seen the Job finish. */
const JOB_TTL_SECONDS = 600;

interface JobSettings {
  /** A value to hash into the Job's name along with its spec. A new revision makes the same spec run again. */
  revision?: unknown;
  ttlSeconds?: number;
}

/**
 * Returns the objects that the flags describe. After the RBAC comes a Deployment with --interval. Otherwise there is
 * one Job or two hook Jobs, and a CronJob with --schedule.
 */
export function renderObjects(cliOptions: Options): Manifest[] {
  // The kubeconfig's namespace is ignored, so that the same flags print the same bytes on any machine.
  const options = { ...cliOptions, namespace: cliOptions.namespace ?? 'default' };
  if (options.interval) return [...renderRbac(options, {}), renderDeployment(options, {})];
  const jobs = options.hook ? renderHookJobs(options) : [renderEnsureJob(options)];
  return [...renderRbac(options, hookAnnotations(options, 'rbac')), ...jobs, ...renderCronJob(options)];
}

function renderHookJobs(options: Options): Manifest[] {
  return (['create', 'patch'] as const).map((command) =>
    renderJob(options, command, hookAnnotations(options, command), { ttlSeconds: JOB_TTL_SECONDS }),
  );
}

function renderEnsureJob(options: Options): Manifest {
  const revision = options.rerun ? randomUUID() : undefined;
  return renderJob(options, 'ensure', {}, { ttlSeconds: JOB_TTL_SECONDS, revision });
}

function metadataOf(options: Options, annotations: Annotations): V1ObjectMeta {
  const metadata = { name: serviceAccountNameOf(options), namespace: options.namespace, labels: COMMON_LABELS };
  return Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata;
}

/**
 * Returns the ServiceAccount with its roles and bindings. Two namespaces may each have a Secret of the same name, so
 * the ClusterRole's name ends in the namespace, unless the user has chosen a unique name with --name.
 */
export function renderRbac(
  options: Options,
  annotations: Annotations,
  { isNameUnique = options.name !== undefined } = {},
): Manifest[] {
  const name = serviceAccountNameOf(options);
  const clusterRoleName = isNameUnique ? name : `${name}.${options.namespace}`;
  return rbacObjects(options, metadataOf(options, annotations), clusterRoleName);
}

export function renderJob(
  options: Options,
  command: JobCommand,
  annotations: Annotations,
  { revision, ttlSeconds }: JobSettings,
): Manifest {
  if (command !== 'create' || !selectsTargets(options)) checkSettleFitsTimeout(options);
  // A Job runs with a deploy. If it failed because of the old servers, it would block the deploy that replaces them.
  const withoutProbes = { ...options, probe: 'none' as const };
  const job = { metadata: metadataOf(options, annotations), spec: jobSpec(withoutProbes, command, ttlSeconds) };
  const { metadata, spec } = withOverrides(job, options.overrides);
  // A Job's pod template is immutable, so a different spec needs a different name.
  const name = `${metadata.name}-${shortHash(revision ? [spec, revision] : spec)}`;
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { ...metadata, name }, spec };
}

/** Returns a list that holds the CronJob, or an empty list without --schedule. */
export function renderCronJob(options: Options, annotations: Annotations = {}): Manifest[] {
  const { schedule, overrides } = options;
  if (!schedule) return [];
  // These Jobs have no TTL, so that the log of a failed renewal stays. The CronJob's history limits delete old ones.
  const jobTemplate = withOverrides({ spec: jobSpec(options, jobCommandOf(options)) }, overrides);
  const spec = { schedule, concurrencyPolicy: 'Forbid', jobTemplate };
  // The CronJob is not a hook itself, even if it uses the hooks' ServiceAccount.
  const metadata = metadataOf({ ...options, hook: undefined }, annotations);
  return [{ apiVersion: 'batch/v1', kind: 'CronJob', metadata, spec }];
}

export function renderDeployment(options: Options, annotations: Annotations): Manifest {
  checkSettleFitsTimeout(options);
  return deploymentObject(options, metadataOf(options, annotations));
}

export function jobCommandOf(options: Options): JobCommand {
  return selectsTargets(options) ? 'ensure' : 'create';
}
