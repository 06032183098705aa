// Reports another writer that keeps undoing this process's work.

import type { WipeMemory } from '../injection/index.ts';
import { DISPUTE_PAUSE, MAX_REDOS, type SecretConflicts } from '../issuing/index.ts';
import { CONFLICT_QUIET_TIME, type Conflict, problem, type StepResult } from '../step/index.ts';

interface ConflictKind {
  /** The conflict is a problem once the work has been redone this often, and until it has been quiet for `quietTime`. */
  minRedos: number;
  quietTime: number;
  /** Returns the message and the remedy. */
  describe(object: string, detail: string | undefined): [string, string];
}

const BUNDLE_WIPED: ConflictKind = {
  minRedos: 3,
  quietTime: CONFLICT_QUIET_TIME,
  describe: (object, manager) => [
    `${manager ? `The field manager "${manager}"` : 'Another writer'} keeps overwriting the caBundle of ${object}. Calls fail each time, until the bundle is restored.`,
    manager
      ? 'Remove the caBundle from the manifests that it applies. If you cannot, make it ignore that field: in Argo CD with ignoreDifferences and RespectIgnoreDifferences=true, and in Flux with spec.ignore.'
      : 'Kubernetes does not record who removes a field. Look for "kubectl replace", Argo CD with Replace=true or a controller that updates the whole object, or search the audit log.',
  ],
};

const SECRET_EMPTIED: ConflictKind = {
  minRedos: MAX_REDOS + 1,
  quietTime: CONFLICT_QUIET_TIME,
  describe: (object) => [
    `Another writer keeps deleting or emptying ${object}, so it is now restored with the same key instead of a new one.`,
    'Remove the Secret from the manifests that you deploy, and check that no GitOps tool prunes it. To get a new key, run "ensure --renew".',
  ],
};

const CERTIFICATE_REPLACED: ConflictKind = {
  minRedos: MAX_REDOS,
  quietTime: DISPUTE_PAUSE,
  describe: (object, difference) => [
    `Another writer keeps putting a certificate into ${object} that does not match the flags of this process: ${difference}. This process leaves that certificate in place, and tries again at ever longer intervals.`,
    'Find the other Deployment, CronJob or Job that manages the Secret, and remove it or give it the same flags. During a rolling update of this Deployment, the other writer is the old pod, and you need not do anything.',
  ],
};

/** The time of the next work is when the first of the problems will end. */
export function reportOtherWriters(
  secretName: string,
  { secretConflicts, wipes }: { secretConflicts: SecretConflicts; wipes: WipeMemory },
  now: number,
): StepResult {
  const conflicts: [ConflictKind, string, Conflict | undefined][] = [
    [SECRET_EMPTIED, secretName, secretConflicts.emptied],
    [CERTIFICATE_REPLACED, secretName, secretConflicts.replaced],
  ];
  for (const [target, conflict] of wipes.byTarget) conflicts.push([BUNDLE_WIPED, target, conflict]);

  const reports = conflicts.flatMap(([{ minRedos, quietTime, describe }, object, conflict]) => {
    if (!conflict || conflict.redoCount < minRedos || now >= conflict.lastSeen + quietTime) return [];
    const notice = problem('other-writer', ...describe(object, conflict.detail), object);
    return { notice, endsAt: conflict.lastSeen + quietTime };
  });
  return { notices: reports.map(({ notice }) => notice), nextWorkAt: Math.min(...reports.map(({ endsAt }) => endsAt)) };
}
