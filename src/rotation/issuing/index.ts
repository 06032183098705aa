// Makes the Secret hold a valid certificate. These steps write only the Secret.

export { DISPUTE_PAUSE, MAX_REDOS, type SecretConflicts } from './conflicts.ts';
export { findDependentTargets } from './dependent-targets.ts';
export {
  appearedDuringRun,
  NO_RUN_HISTORY,
  type RunHistory,
  type SecretMemory,
  withSecretSeen,
} from './memory.ts';
export { readOwner, setOwner } from './owner.ts';
export { planSecretWrite } from './plan.ts';
export { type SecretRequest, wouldRenew } from './policy.ts';
export { readSecret, readSecretToUpdate } from './read-secret.ts';
export { readSigner } from './signer.ts';
export { removeRevokedCas, writeSecret } from './write-secret.ts';
