import type { KubeObject, Ref } from '../kube/objects.ts';
import type { CertificateRequest, Generation } from '../pki/issue.ts';
import { clashingKey, type Layout } from '../secret/layout.ts';
import { inspect, type Pair, type SecretState, withTakenKeys } from '../secret/state.ts';
import type { Run } from './run.ts';

export interface SecretOptions {
  ref: Ref & { namespace: string };
  /** The key names that flags gave. */
  asked: Layout;
}

/** Reads the Secret for one run, and remembers how the run first found it and what the run has issued. */
export class SecretReader {
  #first: { state: SecretState | undefined } | undefined;
  readonly #issued = new Map<string, readonly string[]>();

  constructor(
    private readonly run: Run,
    private readonly options: SecretOptions,
  ) {}

  async read(): Promise<SecretState | undefined> {
    const secret = await this.run.store.get(this.options.ref);
    const state = secret && this.inspect(secret);
    this.#first ??= { state };
    return state;
  }

  inspect(secret: KubeObject): SecretState {
    const state = inspect(secret, this.options.asked);
    const key = clashingKey(withTakenKeys(state).layout);
    if (key !== undefined) throw this.run.failure('usage', { type: 'key-clash', key });
    return state;
  }

  get first(): SecretState | undefined {
    return this.#first?.state;
  }

  /** Whether the pair was made since the first read: by this run, even if the reply was lost, or by one beside it. */
  isNew(pair: Pair | undefined): boolean {
    return pair !== undefined && pair.cert !== this.first?.live.cert && pair.cert !== this.first?.staged?.cert;
  }

  noteIssued({ cert }: Generation, { hosts }: CertificateRequest): void {
    this.#issued.set(cert, hosts);
  }

  /** Whether this run made the pair, and asked for those hosts. */
  hasIssued({ cert }: Pair, hosts: readonly string[]): boolean {
    const asked = this.#issued.get(cert);
    return asked !== undefined && hosts.every((host) => asked.includes(host));
  }
}
