// The state that the steps share while they work on one Secret, and the loop that repeats them.

import type { Backend } from '../backends/backend.ts';
import { writeSecretToManifests } from '../backends/cluster-secrets.ts';
import { Failure, isFailure } from '../common/failure.ts';
import type { LogDetails } from '../common/log.ts';
import { retryWithBackoff } from '../common/retry.ts';
import { formatTime } from '../common/time.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { WriteOptions } from '../kube/store.ts';
import { requestedKeys, secretRefOf } from '../options/options.ts';
import type { CertificateRequest, IssuedCertificate } from '../pki/issue.ts';
import { probeServers } from '../probe/probe.ts';
import { checkLayout, layoutKeys } from '../secret/layout.ts';
import { type KeyPair, parseSecret, type SecretState, withOccupiedKeys } from '../secret/state.ts';
import { FailureCollector, TRANSIENT_CODES } from './failures.ts';
import { ProbeHistory } from './probe-history.ts';
import { Summary } from './summary.ts';

export interface Run extends Backend {
  secret: SecretReader;
  /** Makes the TLS handshakes with the servers. */
  probeServers: typeof probeServers;
  probeHistory: ProbeHistory;
  summary: Summary;
  /** The failures that this attempt has gone on from. They are thrown together at its end. */
  failures: FailureCollector;
}

/** Repeats `attempt` from its first read until it succeeds, fails permanently or runs out of time. */
export async function retryUntilDone(
  backend: Backend,
  attempt: (run: Run) => Promise<SecretState>,
): Promise<SecretState> {
  const { options, manifests, canWait } = backend;
  const summary = new Summary(backend.log);
  const shared = {
    ...backend,
    secret: new SecretReader(backend),
    probeServers,
    probeHistory: new ProbeHistory(),
    summary,
  };
  const nextAttempt = async (): Promise<SecretState> => {
    summary.startAttempt();
    const failures = new FailureCollector(backend.log);
    const state = await attempt({ ...shared, failures });
    failures.throwIfAny();
    return state;
  };
  const isTransient = ({ code }: Failure): boolean => TRANSIENT_CODES.includes(code) && (canWait || code !== 'missing');
  const state = await retryWithBackoff(backend, nextAttempt, isTransient).finally(() => summary.flush());
  if (options.live && manifests) await writeSecretToManifests(manifests.store, state, options);
  return state;
}

/** Makes an update that the run can do without. A refusal is returned instead of thrown, and a 403 is not retried. */
export async function updateIfAllowed(
  { store, command }: Run,
  before: KubeObject,
  after: KubeObject,
  options: WriteOptions = {},
): Promise<KubeObject | Failure> {
  try {
    return await store.update(before, after, { ...options, optional: true });
  } catch (error) {
    if (isFailure(error, 'denied', 'rejected')) return error;
    // `create` must not fail because of a webhook that the `patch` after it would repair.
    if (command === 'create' && error instanceof Failure && error.webhook) return error;
    throw error;
  }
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

/** Reads the Secret for one run, and remembers how the run first found it and what the run has issued. */
export class SecretReader {
  #first: { state: SecretState | undefined } | undefined;
  readonly #issued = new Map<string, readonly string[]>();

  constructor(private readonly backend: Backend) {}

  async read(): Promise<SecretState | undefined> {
    const secret = await this.backend.store.get(secretRefOf(this.backend.options));
    const state = secret && this.parseSecret(secret);
    this.#first ??= { state };
    return state;
  }

  parseSecret(secret: KubeObject): SecretState {
    const state = parseSecret(secret, requestedKeys(this.backend.options));
    checkLayout(withOccupiedKeys(state).layout);
    return state;
  }

  /** The Secret as this run first read it. */
  get first(): SecretState | undefined {
    return this.#first?.state;
  }

  /** Returns true if the pair was created after the first read, either by this run or by a concurrent one. */
  isNew(pair: KeyPair | undefined): boolean {
    return pair !== undefined && pair.cert !== this.first?.live.cert && pair.cert !== this.first?.staged?.cert;
  }

  recordIssued({ cert }: IssuedCertificate, { hosts }: CertificateRequest): void {
    this.#issued.set(cert, hosts);
  }

  /** Returns true if this run issued the pair, and requested all of `hosts` for it. */
  hasIssued({ cert }: KeyPair, hosts: readonly string[]): boolean {
    const requested = this.#issued.get(cert);
    return requested !== undefined && hosts.every((host) => requested.includes(host));
  }
}
