// What a process remembers about the Secret, and what a single run remembers about its own rounds.

import { type KeyPair, mayModify, type SecretState } from '../../secret/state.ts';

export interface SecretMemory {
  /** The last version of the Secret that held a CA, a certificate and a private key. */
  readonly lastComplete?: SecretState | undefined;
  /** True if another tool managed the Secret when it last had any content. */
  readonly wasUnmanaged?: boolean | undefined;
  /** The UID of the Secret as it was last read or written, whatever it held. */
  readonly uid?: unknown;
}

/** This part of the memory starts afresh in each run, and in each pass of --interval. */
export interface RunHistory {
  /** The result of the run's first read of the Secret. Its `secret` is undefined if there was no Secret. */
  readonly firstRead: { secret: SecretState | undefined } | undefined;
  /** The hosts that the run requested for each certificate that it issued, by the certificate's PEM text. */
  readonly issued: ReadonlyMap<string, readonly string[]>;
}

export const NO_RUN_HISTORY: RunHistory = { firstRead: undefined, issued: new Map() };

/** Returns the memory after a step has read or written this version of the Secret. */
export function withSecretSeen(memory: SecretMemory, state: SecretState): SecretMemory {
  const { secret, bundle, live } = state;
  const isComplete = bundle.cas.length > 0 && live.chain.length > 0 && live.privateKey !== undefined;
  return {
    lastComplete: isComplete ? state : memory.lastComplete,
    wasUnmanaged: state.origin === 'placeholder' ? memory.wasUnmanaged : !mayModify(state),
    uid: secret.metadata.uid ?? memory.uid,
  };
}

/** Returns true if the pair was not in the Secret at the first read. This run or a concurrent one has added it. */
export function appearedDuringRun({ firstRead }: RunHistory, pair: KeyPair | undefined): boolean {
  const { live, staged } = firstRead?.secret ?? {};
  return pair !== undefined && pair.cert !== live?.cert && pair.cert !== staged?.cert;
}

/** Returns true if this run issued the pair, and requested all of `hosts` for it. */
export function wasIssuedForHosts({ issued }: RunHistory, { cert }: KeyPair, hosts: readonly string[]): boolean {
  const requested = issued.get(cert);
  return requested !== undefined && hosts.every((host) => requested.includes(host));
}
