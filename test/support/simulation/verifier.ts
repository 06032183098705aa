// Verifies certificates for the oracle, with node:crypto alone.

import { X509Certificate } from 'node:crypto';
import { MINUTE } from './scenarios.ts';

export const BACKDATE = 5 * MINUTE;

export interface Dates {
  issuedAt: number;
  expiresAt: number;
}

interface Parsed extends Dates {
  x509: X509Certificate;
}

export class Verifier {
  readonly #parsed = new Map<string, Parsed>();

  constructor(private readonly clock: { now: number }) {}

  parse(pem: string): Parsed {
    if (!this.#parsed.has(pem)) {
      const x509 = new X509Certificate(pem);
      this.#parsed.set(pem, {
        x509,
        issuedAt: Date.parse(x509.validFrom) + BACKDATE,
        expiresAt: Date.parse(x509.validTo),
      });
    }
    return this.#parsed.get(pem);
  }

  isValid(pem: string): boolean {
    const { issuedAt, expiresAt } = this.parse(pem);
    return issuedAt - BACKDATE <= this.clock.now && this.clock.now <= expiresAt;
  }

  trusts(bundle: string | undefined, cert: string): boolean {
    const leaf = this.parse(cert).x509;
    const cas = bundle?.match(/-----BEGIN[^-]+-----[^-]+-----END[^-]+-----/g) ?? [];
    const hasSigned = ({ x509 }: Parsed) => leaf.issuer === x509.subject && leaf.verify(x509.publicKey);
    return this.isValid(cert) && cas.some((ca) => this.isValid(ca) && hasSigned(this.parse(ca)));
  }

  accepts({ host, bundle }: { host: string; bundle: string }, cert: string): boolean {
    return this.trusts(bundle, cert) && this.parse(cert).x509.checkHost(host, { subject: 'never' }) !== undefined;
  }
}
