// Reads the Secret for one run, and remembers how the run first found it and what the run has issued.

import type { Workspace } from '../backends/workspace.ts';
import type { KubeObject } from '../kube/objects.ts';
import { requestedKeys, secretRefOf } from '../options/options.ts';
import type { CertificateRequest, IssuedCertificate } from '../pki/issue.ts';
import { checkLayout } from '../secret/layout.ts';
import { type KeyPair, parseSecret, type SecretState, withOccupiedKeys } from '../secret/state.ts';
import type { Memory } from './memory.ts';

export class SecretReader {
  #firstRead: { state: SecretState | undefined } | undefined;
  readonly #issued = new Map<string, readonly string[]>();

  constructor(
    private readonly workspace: Pick<Workspace, 'store' | 'options'>,
    private readonly memory: Memory,
  ) {}

  async read(): Promise<SecretState | undefined> {
    const secret = await this.workspace.store.get(secretRefOf(this.workspace.options));
    const state = secret && this.parseSecret(secret);
    this.#firstRead ??= { state };
    return state;
  }

  parseSecret(secret: KubeObject): SecretState {
    const state = parseSecret(secret, requestedKeys(this.workspace.options));
    checkLayout(withOccupiedKeys(state).layout);
    this.memory.rememberSecret(state);
    return state;
  }

  /** The Secret as this run first read it. */
  get initialState(): SecretState | undefined {
    return this.#firstRead?.state;
  }

  /** Returns true if the pair was not in the Secret at the first read. This run or a concurrent one has added it. */
  appearedDuringRun(pair: KeyPair | undefined): boolean {
    const { live, staged } = this.initialState ?? {};
    return pair !== undefined && pair.cert !== live?.cert && pair.cert !== staged?.cert;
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
