import { X509Certificate } from 'node:crypto';
import { MINUTE } from '../common/time.ts';
import { canonicalHost } from './hosts.ts';
import { keyTypeOf } from './keys.ts';

/** How early a certificate starts, for clocks that run behind. kube-webhook-certgen does the same. */
export const BACKDATE = 5 * MINUTE;

export interface Certificate {
  x509: X509Certificate;
  /** SHA-256. */
  fingerprint: string;
  hosts: ReadonlySet<string>;
  keyType: string;
  notBefore: number;
  notAfter: number;
  /** The backdated start does not count. */
  lifetime: number;
}

// Go finds a block only at the start of a line, and so do we: what it skips, the API server does not trust.
const PEM_BLOCK =
  /(?<=^|\n)-----BEGIN CERTIFICATE-----[ \t\r]*\n([^-]*)(?<=\n)-----END CERTIFICATE-----(?=[ \t\r]*(?:\n|$))/g;

/** The certificates that can be read, in order. Like Go, passes over the rest. */
export function parseCertificates(pem: string): Certificate[] {
  return [...pem.matchAll(PEM_BLOCK)].flatMap(([, body = '']) => parseDer(Buffer.from(body, 'base64')) ?? []);
}

export function parseDer(der: Buffer): Certificate | undefined {
  try {
    const x509 = new X509Certificate(der);
    const notBefore = Date.parse(x509.validFrom);
    const notAfter = Date.parse(x509.validTo);
    const span = notAfter - notBefore;
    if (Number.isNaN(span)) return undefined;
    return {
      x509,
      fingerprint: x509.fingerprint256,
      hosts: new Set(hostsOf(x509)),
      keyType: keyTypeOf(x509.publicKey),
      notBefore,
      notAfter,
      lifetime: span > BACKDATE ? span - BACKDATE : span,
    };
  } catch {
    return undefined;
  }
}

function hostsOf(x509: X509Certificate): string[] {
  // Node escapes a comma inside a name, so this split is safe.
  const names = x509.subjectAltName?.split(', ') ?? [];
  return names.flatMap((name) => canonicalHost(/^(?:DNS|IP Address):(.*)$/.exec(name)?.[1] ?? '') ?? []);
}

export function toPem(der: Buffer): string {
  return `-----BEGIN CERTIFICATE-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;
}

/** Whether a value seems to hold a certificate or key in any form, even one that we cannot use. */
export function looksLikeKeyMaterial(value: string): boolean {
  const pem = /(?:CERTIFICATE|PRIVATE KEY)-----[^-]{60,}-----END|Proc-Type: 4,ENCRYPTED/;
  return pem.test(value) || value.startsWith('\x30\x82') || value.startsWith('\x30\x81');
}
