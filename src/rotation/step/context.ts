// What every step is given, apart from the objects that it works on.

import type { Workspace } from '../../backends/workspace.ts';
import type { Log, LogDetails } from '../../common/log.ts';
import { formatTime } from '../../common/time.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { requestedKeys } from '../../options/options.ts';
import type { probeServers } from '../../probe/probe.ts';
import { checkLayout, layoutKeys } from '../../secret/layout.ts';
import { type KeyPair, parseSecret, type SecretState, withOccupiedKeys } from '../../secret/state.ts';

/** A step logs its writes and its progress. It cannot log a warning or an error, and returns those as notices. */
export type StepLog = Pick<Log, 'changed' | 'info' | 'progress' | 'debug'>;

/** The flags, the clock and the access to the cluster. No step changes the context, and it holds no results. */
export interface StepContext extends Readonly<Omit<Workspace, 'log'>> {
  readonly log: StepLog;
  /** Makes the TLS handshakes with the servers. */
  readonly probeServers: typeof probeServers;
}

/** Parses a Secret with the key names of the flags. Throws if those names conflict with the Secret's own. */
export function parseStoredSecret(options: Options, secret: KubeObject): SecretState {
  const state = parseSecret(secret, requestedKeys(options));
  checkLayout(withOccupiedKeys(state).layout);
  return state;
}

/** Returns the fields that describe a certificate in a log line. */
export function logDetails(state: SecretState, { chain: [leaf] }: KeyPair = state.live): LogDetails {
  return {
    hosts: leaf && [...leaf.hosts],
    keyType: leaf?.keyType,
    expires: leaf && formatTime(leaf.notAfter),
    keys: layoutKeys(state.layout),
  };
}
