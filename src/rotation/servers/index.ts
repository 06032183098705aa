// Observes the running servers: which certificate they present, and how far their rollouts are. Nothing here writes.

export { previousValidities } from './previous-certificates.ts';
export type { ProbeHistory } from './probe-history.ts';
export {
  findUnfinishedRollouts,
  type RestartMemory,
  readWorkloads,
  waitForOldPodsToLeave,
  wasRestarted,
  workloadsOf,
} from './rollouts.ts';
export {
  addressOf,
  findCasInUse,
  findServedCertificates,
  type ProbesByEntry,
  probeAllServers,
} from './server-probes.ts';
export { type RolloutFacts, rolloutDeadline, whyOldPodsStay } from './stuck-rollouts.ts';
