// Makes the staged certificate live, if that breaks no call that works now. This step writes only the Secret.

export { describeNextStep } from './next-step.ts';
export { stillStagedWarning } from './notices.ts';
export { promoteIfSafe } from './promote.ts';
