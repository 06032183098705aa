// Looks at how a round has left things, and reports what is wrong. Nothing here writes.

export { judge } from './judgement.ts';
export { warnAboutKeptCas } from './kept-cas.ts';
export { findNeededCas } from './needed-cas.ts';
export { type Observation, observeServers } from './observe.ts';
export { reportOtherWriters } from './other-writers.ts';
export { missingSecretFailure, throwIfBundleUnusable, throwIfRenewalAfterLeakFailed } from './secret-checks.ts';
export { checkReplacedKeysUntrusted } from './shared-root.ts';
