// The entry point of the steps that change a Secret and its targets. To follow a command, start in rounds.ts.

export { EMPTY_MEMORY, type Memory } from './memory.ts';
export type { RunPolicy } from './round.ts';
export { createOnce, ensureOnce, ensureWithoutTargets, patchOnce } from './rounds.ts';
export { type RunSteps, type RunWorkspace, runRounds } from './runner.ts';
export { logNotice, runToCompletion } from './single-run.ts';
export {
  PROBLEM_KINDS,
  type Problem,
  ProblemFailure,
  problemKey,
  problemText,
  RETRY_AT_ONCE_CODES,
} from './step/index.ts';
