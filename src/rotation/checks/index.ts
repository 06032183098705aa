// Looks at how a round has left things, and reports what is wrong. Nothing here writes.

export { reportOtherWriters } from './other-writers.ts';
export { checkServersReloaded, type NextReloadCheck } from './reload-check.ts';
export { type CertificateTimes, certificateTimes, checkRenewalTime } from './renewal-timer.ts';
export { missingSecretFailure, throwIfBundleUnusable, throwIfRenewalAfterLeakFailed } from './secret-checks.ts';
export { warnAboutFailingCalls, warnAboutKeptCas } from './warnings.ts';
