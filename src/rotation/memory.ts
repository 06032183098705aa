// What earlier attempts and passes have seen of one Secret and its targets. The memory lives in the process, so a new
// process starts without it.

import { MINUTE } from '../common/time.ts';
import { displayName, type ObjectRef } from '../kube/objects.ts';
import type { SecretState } from '../secret/state.ts';
import type { Entry } from '../targets/entries.ts';
import type { DropObstacle } from './drop-obstacles.ts';
import { ProbeHistory } from './probe-history.ts';

/** Flux undoes a change every ten minutes by default, and that must count as one continuing conflict. */
export const CONFLICT_QUIET_TIME = 15 * MINUTE;

/** How another writer can undo this process's work. */
export type ConflictKind = 'bundle-wiped' | 'secret-emptied' | 'certificate-replaced';

export interface Conflict {
  kind: ConflictKind;
  /** The display name of the target or the Secret. */
  object: string;
  /** How often this process has redone its work. */
  rounds: number;
  lastRedone: number;
  lastSeen: number;
  /** The field manager of the other writer, or the difference between the two certificates. */
  detail: string | undefined;
}

export type RememberedBundle = Pick<Entry, 'bundle' | 'owners'>;

export class Memory {
  readonly probeHistory = new ProbeHistory();
  /** The last version of the Secret that held a CA, a certificate and a private key. */
  lastSecret: SecretState | undefined;
  /** The UID of the Secret as it was last read or written, whatever it held. */
  secretUid: unknown;
  /** The targets that the flags selected when they were last read. */
  selectedTargets: ObjectRef[] = [];
  hasSeenOwner = false;
  /** How often a wiped bundle has been restored. */
  repairCount = 0;
  /** The most CAs from outside the Secret that an entry kept in the last injection. */
  keptCaCount = 0;
  /** After a check that found no overdue server, the next one for the same certificate waits until this time. */
  nextReloadCheck: { fingerprint: string; time: number } | undefined;
  /** After a timed drop that had to wait, the next attempt waits until this time. */
  blockedDrop: { obstacle: DropObstacle; until: number } | undefined;
  /** The fingerprint of the certificate for which each workload was last restarted, by display name. */
  readonly restarts = new Map<string, string>();
  readonly #bundles = new Map<string, RememberedBundle>();
  readonly #conflicts = new Map<string, Conflict>();

  rememberSecret(state: SecretState): void {
    const { secret, bundle, live } = state;
    this.secretUid = secret.metadata.uid ?? this.secretUid;
    if (bundle.cas.length > 0 && live.chain.length > 0 && live.privateKey) this.lastSecret = state;
  }

  /** Entries are remembered by their host, so that a webhook that is renamed or added gets the same CAs. */
  rememberBundle(target: ObjectRef, { host }: Entry, bundle: RememberedBundle): void {
    this.#bundles.set(`${displayName(target)} ${host}`, bundle);
  }

  recallBundle(target: ObjectRef, { host }: Entry): RememberedBundle | undefined {
    return this.#bundles.get(`${displayName(target)} ${host}`);
  }

  /** Records that another writer has undone the work. `wasRedone` is false if this process has stopped redoing it. */
  noteConflict(kind: ConflictKind, object: string, now: number, detail?: string, wasRedone = true): void {
    const { rounds = 0, lastRedone = now } = this.conflictOver(kind, object) ?? {};
    const progress = wasRedone ? { rounds: rounds + 1, lastRedone: now } : { rounds, lastRedone };
    this.#conflicts.set(`${kind} ${object}`, { kind, object, ...progress, lastSeen: now, detail });
  }

  conflictOver(kind: ConflictKind, object: string): Conflict | undefined {
    return this.#conflicts.get(`${kind} ${object}`);
  }

  /** Forgets the conflicts that have been quiet for a while, and returns the others. */
  currentConflicts(now: number): Conflict[] {
    for (const [key, { lastSeen }] of this.#conflicts)
      if (now - lastSeen >= CONFLICT_QUIET_TIME) this.#conflicts.delete(key);
    return [...this.#conflicts.values()];
  }
}
