import { Failure } from '../common/failure.ts';
import { nameOf } from '../kube/objects.ts';
import type { Outcome, WorkloadOutcome } from '../rotation/outcomes.ts';
import type { Reporter } from '../rotation/run.ts';
import type { OutcomeLog } from './log.ts';
import { explain } from './obstacles.ts';
import type { Invocation } from './remedies.ts';
import { logSecretOutcome } from './secret-outcomes.ts';
import { logStandInOutcome } from './stand-in-outcomes.ts';
import { logTargetOutcome } from './target-outcomes.ts';

export function createReporter(log: OutcomeLog, invocation: Invocation): Reporter {
  return {
    report(...outcomes) {
      for (const outcome of outcomes) logOutcome(log, outcome, invocation);
    },
    failure(code, obstacle) {
      const [problem, remedy] = explain(obstacle, invocation);
      return new Failure(code, problem, remedy, 'cause' in obstacle ? { cause: obstacle.cause } : {});
    },
  };
}

function logOutcome(log: OutcomeLog, outcome: Outcome, invocation: Invocation): void {
  if ('target' in outcome) logTargetOutcome(log, outcome);
  else if ('workload' in outcome) logWorkloadOutcome(log, outcome);
  else if ('state' in outcome) logSecretOutcome(log, outcome, invocation);
  else if (outcome.type === 'empty-group')
    log.warn(`No CustomResourceDefinition belongs to the group ${outcome.group}. Check --crd-api-groups.`);
  else if (outcome.type === 'uncalled') log.warn(explain(outcome, invocation).join(' '));
  else if (outcome.type === 'files') logFiles(log, outcome.directory, outcome.written);
  else logStandInOutcome(log, outcome);
}

function logWorkloadOutcome(log: OutcomeLog, outcome: WorkloadOutcome): void {
  const name = nameOf(outcome.workload);
  const certificate = `the live certificate in ${outcome.state.name}`;
  if (outcome.type === 'not-restarted')
    log.warn(`${name} is not restarted, since its new pods could not use ${certificate}: ${outcome.reason.text}.`);
  else if (outcome.type === 'restarted') log.changed(name, 'restart', `${name}, so that its pods load ${certificate}.`);
  else log.unchanged(name, `${name} has already been restarted for ${certificate}.`);
}

function logFiles(log: OutcomeLog, directory: string, written: string[]): void {
  if (written.length === 0) log.unchanged(directory, `The files in ${directory} are already right.`);
  else log.changed(directory, 'write', `${written.join(', ')} to ${directory}.`);
}
