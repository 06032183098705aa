// Parses X.509 certificates from PEM and DER.

import { X509Certificate } from 'node:crypto';
import { EXT_KEY_USAGE_OID, GENERAL_NAME_TAG } from './extensions.ts';
import { type CertificateFields, EMPTY_FIELDS, readFields } from './fields.ts';
import { goParseError } from './go-parse-errors.ts';
import { canonicalHost, ipFromBytes, isIpAddress } from './hosts.ts';
import { keyTypeOf } from './keys.ts';
import { BACKDATE, lifetimeOf } from './lifetime.ts';

interface ParsedDetails {
  fields: CertificateFields;
  parseError: string | undefined;
  hosts: ReadonlySet<string>;
}

/**
 * A parsed certificate. The DER fields are parsed lazily, because only the dates and the fingerprint are needed for a
 * CA that just stays in a bundle.
 */
export class Certificate {
  readonly x509: X509Certificate;
  /** The SHA-256 fingerprint, as hex bytes separated by colons. */
  readonly fingerprint: string;
  readonly keyType: string;
  readonly notBefore: number;
  readonly notAfter: number;
  #details: ParsedDetails | undefined;

  constructor(private readonly der: Buffer) {
    const x509 = new X509Certificate(der);
    this.x509 = x509;
    this.fingerprint = x509.fingerprint256;
    this.keyType = keyTypeOf(x509.publicKey);
    this.notBefore = Date.parse(x509.validFrom);
    this.notAfter = Date.parse(x509.validTo);
  }

  /** Returns the value of --validity, in milliseconds, that gives a certificate like this one. */
  get lifetime(): number {
    return lifetimeOf(this.notAfter - this.notBefore);
  }

  get issuedAt(): number {
    return this.notAfter - this.notBefore > BACKDATE ? this.notBefore + BACKDATE : this.notBefore;
  }

  get fields(): CertificateFields {
    return this.#read().fields;
  }

  get hosts(): ReadonlySet<string> {
    return this.#read().hosts;
  }

  /** Returns the reason why Go cannot parse the certificate, as a phrase that follows "the certificate". */
  get parseError(): string | undefined {
    return this.#read().parseError;
  }

  /** Returns true if the extended key usage includes clientAuth. */
  get clientAuth(): boolean {
    return this.fields.extensions.extKeyUsages.includes(EXT_KEY_USAGE_OID.clientAuth);
  }

  #read(): ParsedDetails {
    this.#details ??= parseDetails(this.der);
    return this.#details;
  }
}

function parseDetails(der: Buffer): ParsedDetails {
  const parsedFields = readFields(der);
  const fields = parsedFields ?? EMPTY_FIELDS;
  return { fields, parseError: goParseError(parsedFields), hosts: new Set(subjectAltHosts(fields)) };
}

// Like Go, this pattern matches a PEM block only at the start of a line. The API server does not trust a block that Go
// skips.
const PEM_BLOCK =
  /(?<=^|\n)-----BEGIN CERTIFICATE-----[ \t\r]*\n([^-]*)(?<=\n)-----END CERTIFICATE-----(?=[ \t\r]*(?:\n|$))/g;

/** Returns the certificates that Node can parse, in order, and skips the rest. Some may have a `parseError` for Go. */
export function parseCertificates(pem: string): Certificate[] {
  return [...pem.matchAll(PEM_BLOCK)].flatMap(([, body = '']) => parseDer(Buffer.from(body, 'base64')) ?? []);
}

export function parseDer(der: Buffer): Certificate | undefined {
  try {
    const certificate = new Certificate(der);
    return Number.isNaN(certificate.lifetime) ? undefined : certificate;
  } catch {
    return undefined;
  }
}

/**
 * Returns true if Go can parse the certificate. Go skips an unparsable certificate in a bundle, and aborts the
 * handshake if a server sends one.
 */
export function isReadableByGo({ parseError }: Certificate): boolean {
  return parseError === undefined;
}

function subjectAltHosts({ extensions }: CertificateFields): string[] {
  return extensions.subjectAltNames.flatMap(({ tag, content }) => {
    if (tag === GENERAL_NAME_TAG.ip) return ipFromBytes(content) ?? [];
    // Go does not normalise DNS names, so one that ends in a dot or holds an IP address never matches the host that is
    // called.
    const name = content.toLowerCase();
    return tag === GENERAL_NAME_TAG.dns && canonicalHost(name) === name && !isIpAddress(name) ? name : [];
  });
}

export function toPem(der: Buffer): string {
  return `-----BEGIN CERTIFICATE-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;
}

/** Returns true if a value appears to hold a certificate or key in PEM or DER, even one that we cannot use. */
export function looksLikeKeyMaterial(value: string): boolean {
  const pem = /(?:CERTIFICATE|PRIVATE KEY)-----[^-]{60,}-----END|Proc-Type: 4,ENCRYPTED/;
  return pem.test(value) || value.startsWith('\x30\x82') || value.startsWith('\x30\x81');
}
