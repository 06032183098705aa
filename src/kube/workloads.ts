// How to restart a Deployment, StatefulSet or DaemonSet, and how to tell that its rollout is complete.

import { createHash } from 'node:crypto';
import { type FieldPath, fieldAt, listAt, stringAt } from '../common/json.ts';
import { displayName, type KubeObject, type ObjectRef } from './objects.ts';

const MAX_ANNOTATION_NAME_LENGTH = 63;

/**
 * Returns the path of the pod template annotation that triggers a restart. Each Secret has its own annotation.
 * Otherwise two Secrets of one workload would overwrite each other's value and restart it forever.
 */
export function restartAnnotationPath(secretName: string): FieldPath {
  const digest = createHash('sha256').update(secretName).digest('hex').slice(0, 8);
  const name = secretName.length <= MAX_ANNOTATION_NAME_LENGTH ? secretName : `${secretName.slice(0, 54)}-${digest}`;
  return ['spec', 'template', 'metadata', 'annotations', `restart.webhook-certgen/${name}`];
}

/** Returns true if every pod of the workload has the current template and is available. */
export function isRolledOut(workload: KubeObject): boolean {
  const statusValue = (field: string): number => Number(fieldAt(workload, 'status', field) ?? 0);
  if (!(statusValue('observedGeneration') >= Number(workload.metadata.generation))) return false;
  if (workload.kind === 'DaemonSet') {
    // A pod keeps serving on a node that was tainted after it started, and only this count includes such a pod.
    if (statusValue('numberMisscheduled') > 0) return false;
    const desired = statusValue('desiredNumberScheduled');
    return statusValue('updatedNumberScheduled') === desired && statusValue('numberAvailable') === desired;
  }

  const desiredReplicas = fieldAt(workload, 'spec', 'replicas') ?? 1;
  // A StatefulSet has had availableReplicas only since Kubernetes 1.22.
  const availableField = workload.kind === 'Deployment' ? 'availableReplicas' : 'readyReplicas';
  return ['replicas', 'updatedReplicas', availableField].every((field) => statusValue(field) === desiredReplicas);
}

export interface StuckRollout {
  /** A clause that follows "because". */
  text: string;
  remedy: string;
}

function referenceTo({ kind, metadata }: KubeObject): string {
  return `${kind.toLowerCase()}/${metadata.name} --namespace=${metadata.namespace}`;
}

export function unreadyPodsRemedy(workload: KubeObject): string {
  return `Run "kubectl describe ${referenceTo(workload)}" to see why its new pods are not ready.`;
}

/** Returns the reason why a change of the pod template will not reach every pod unless someone acts. */
export function whyRolloutIsStuck(workload: KubeObject): StuckRollout | undefined {
  const { spec, metadata } = workload;
  if (fieldAt(spec, 'paused') === true)
    return { text: 'the rollout is paused', remedy: `Run "kubectl rollout resume ${referenceTo(workload)}".` };
  if (fieldAt(spec, 'updateStrategy', 'type') === 'OnDelete')
    return { text: 'its update strategy is OnDelete', remedy: 'Delete its pods, one at a time.' };
  if (Number(fieldAt(spec, 'updateStrategy', 'rollingUpdate', 'partition')) > 0)
    return { text: 'its update strategy has a partition', remedy: 'Set the partition to 0.' };

  const isCurrent = fieldAt(workload, 'status', 'observedGeneration') === metadata.generation;
  const reasons = listAt(workload, 'status', 'conditions').map((condition) => fieldAt(condition, 'reason'));
  if (!isCurrent || !reasons.includes('ProgressDeadlineExceeded')) return undefined;
  return { text: 'the rollout has exceeded its progress deadline', remedy: unreadyPodsRemedy(workload) };
}

/** Returns true if the workload has pods from an earlier template. */
export function hasOldPods(workload: KubeObject): boolean {
  const count = (field: string): number => Number(fieldAt(workload, 'status', field) ?? 0);
  if (workload.kind === 'DaemonSet') return count('currentNumberScheduled') > count('updatedNumberScheduled');
  // A StatefulSet does not count a terminating pod as updated, even if there is no rollout.
  const revision = stringAt(workload, 'status', 'currentRevision');
  if (revision && revision === stringAt(workload, 'status', 'updateRevision')) return false;
  return count('replicas') > count('updatedReplicas');
}

/** Returns the time of the last write by anyone who has set a part of the pod template, or undefined if none is recorded. */
export function lastTemplateWrite(workload: KubeObject): number | undefined {
  const times = listAt(workload, 'metadata', 'managedFields')
    .filter((entry) => fieldAt(entry, 'fieldsV1', 'f:spec', 'f:template'))
    .map((entry) => Date.parse(stringAt(entry, 'time') ?? ''))
    .filter(Number.isFinite);
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** Returns the time at which a Deployment's rollout last made progress. The other kinds do not record that time. */
export function lastProgressTime(workload: KubeObject): number | undefined {
  const condition = listAt(workload, 'status', 'conditions').find((each) => fieldAt(each, 'type') === 'Progressing');
  return Date.parse(stringAt(condition, 'lastUpdateTime') ?? '') || undefined;
}

export function notRolledOutMessage(workloads: readonly ObjectRef[]): string {
  const verb = workloads.length === 1 ? 'has' : 'have';
  return `${workloads.map(displayName).join(', ')} ${verb} not finished rolling out with the live certificate.`;
}
