// What all steps have in common: their context, the form of their results, and how they describe problems.

export { CONFLICT_QUIET_TIME, type Conflict, currentConflict, withRedo, withSighting } from './conflict.ts';
export { logDetails, parseStoredSecret, type StepContext, type StepLog } from './context.ts';
export { type BlockedStep, type Obstacle, type ObstacleCode, reportObstacle } from './obstacle.ts';
export { catchRejection, updateIfAllowed } from './optional-write.ts';
export {
  PER_OBJECT_FAILURE_CODES,
  PROBLEM_KINDS,
  type Problem,
  type ProblemCode,
  problemKey,
  problemText,
  REJECTED_WRITE_CODES,
  RETRY_AT_ONCE_CODES,
  RETRY_UNTIL_TIMEOUT_CODES,
} from './problems.ts';
export {
  failed,
  type Notice,
  ProblemFailure,
  type ProblemNotice,
  problem,
  type SecretResult,
  type StepResult,
  unchanged,
  warning,
  warningWithCause,
  writeWarning,
} from './result.ts';
