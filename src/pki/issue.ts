// Issues a serving certificate, which is signed by a new self-signed CA or by the user's own CA.

import { createHash, type KeyObject, randomBytes, sign } from 'node:crypto';
import { SECOND } from '../common/time.ts';
import { formatCertificates } from './bundle.ts';
import { type Certificate, toPem } from './certificate.ts';
import * as der from './der-writer.ts';
import { EXT_KEY_USAGE_OID, EXTENSION_OID } from './extensions.ts';
import { ipToBytes, isIpAddress } from './hosts.ts';
import { encodeKey, generateKeys, type KeyEncoding, type KeyType, keyTypeOf } from './keys.ts';
import { BACKDATE, timeAfterIssue } from './lifetime.ts';
import type { Signer } from './signer.ts';

export interface CertificateRequest {
  hosts: readonly string[];
  keyType: KeyType;
  lifetime: number;
  /** The encoding of the private key. The default is pkcs8. */
  keyEncoding?: KeyEncoding;
  clientAuth?: boolean;
  /** Without a signer, a new CA signs the certificate, and that CA's key is discarded. */
  signer?: Signer | undefined;
}

/** The CA that clients must trust, a certificate followed by any intermediates, and that certificate's key, all in PEM. */
export interface IssuedCertificate {
  ca: string;
  cert: string;
  key: string;
}

const OID = {
  commonName: '2.5.4.3',
  organization: '2.5.4.10',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
  ecdsaWithSha384: '1.2.840.10045.4.3.3',
  ecdsaWithSha512: '1.2.840.10045.4.3.4',
  rsaWithSha256: '1.2.840.113549.1.1.11',
};
const KEY_CERT_SIGN = der.bits(Buffer.of(0x04), 2);
const DIGITAL_SIGNATURE = der.bits(Buffer.of(0x80), 7);
const SIGNATURE_AND_ENCIPHERMENT = der.bits(Buffer.of(0xa0), 5);
const MAX_COMMON_NAME_LENGTH = 64;

const ORGANIZATION = 'webhook-certgen';

/** Returns true for a CA or a serving certificate that webhook-certgen has issued. */
export function isIssuedByUs({ x509 }: Certificate): boolean {
  return `${x509.subject}`.split('\n').includes(`O=${ORGANIZATION}`);
}

/** Returns true for a CA that webhook-certgen has generated. A user's own CA may have the same organization. */
export function isGeneratedCa(ca: Certificate): boolean {
  return isIssuedByUs(ca) && /^CN=webhook-certgen CA [0-9a-f]{16}$/m.test(ca.x509.subject);
}

/** What is needed to sign a certificate. `keyId` is empty if the CA's certificate has no key identifier. */
interface Authority {
  name: der.Der;
  keyId: Buffer;
  privateKey: KeyObject;
}

interface Template {
  subject: der.Der;
  key: PublicKeyInfo;
  validity: der.Der;
  serial: Buffer;
  extensions: der.Der[];
}

export async function issueCertificate(
  request: CertificateRequest,
  now: number,
  newSerial = (): Buffer => randomBytes(16),
): Promise<IssuedCertificate> {
  const { signer, keyType, hosts } = request;
  const issuedAt = now - (now % SECOND);
  const notAfter = Math.min(issuedAt + timeAfterIssue(request.lifetime), signer?.notAfter ?? Number.POSITIVE_INFINITY);
  const validity = der.sequence(der.time(issuedAt - BACKDATE), der.time(notAfter));
  const [{ authority, ca }, leafKeys] = await Promise.all([
    signer ? authorityOf(signer) : createAuthority(keyType, validity, newSerial()),
    generateKeys(keyType),
  ]);
  const leaf = signCertificate(authority, {
    subject: distinguishedName(hosts.find((host) => host.length <= MAX_COMMON_NAME_LENGTH) ?? 'webhook'),
    key: publicKeyInfo(leafKeys.publicKey),
    validity,
    serial: newSerial(),
    extensions: leafExtensions(request),
  });
  const cert = leaf + formatCertificates(signer?.intermediates ?? []);
  return { ca, cert, key: encodeKey(leafKeys.privateKey, request.keyEncoding ?? 'pkcs8') };
}

function authorityOf({ certificate: { fields }, privateKey, trustedCas: [top] }: Signer): {
  authority: Authority;
  ca: string;
} {
  // Go compares the bytes of a certificate's issuer with those of its CA's subject.
  const name = der.rawSequence(fields.subject);
  const keyId = Buffer.from(fields.extensions.subjectKeyId, 'latin1');
  return { authority: { name, keyId, privateKey }, ca: formatCertificates([top]) };
}

async function createAuthority(
  keyType: KeyType,
  validity: der.Der,
  serial: Buffer,
): Promise<{ authority: Authority; ca: string }> {
  const { publicKey, privateKey } = await generateKeys(keyType);
  const key = publicKeyInfo(publicKey);
  // Each CA gets a unique subject, because verifiers look up a CA by subject and a bundle can hold several of our CAs.
  const name = distinguishedName(`webhook-certgen CA ${key.id.toString('hex', 0, 8)}`);
  const authority = { name, keyId: key.id, privateKey };
  const extensions = [
    criticalExtension(EXTENSION_OID.basicConstraints, der.sequence(der.TRUE, der.integer(Buffer.of(0)))),
    criticalExtension(EXTENSION_OID.keyUsage, KEY_CERT_SIGN),
  ];
  return { authority, ca: signCertificate(authority, { subject: name, key, validity, serial, extensions }) };
}

function leafExtensions({ clientAuth, keyType, hosts }: CertificateRequest): der.Der[] {
  const usages = [EXT_KEY_USAGE_OID.serverAuth, ...(clientAuth ? [EXT_KEY_USAGE_OID.clientAuth] : [])];
  return [
    criticalExtension(EXTENSION_OID.basicConstraints, der.sequence()),
    criticalExtension(
      EXTENSION_OID.keyUsage,
      keyType.startsWith('rsa') ? SIGNATURE_AND_ENCIPHERMENT : DIGITAL_SIGNATURE,
    ),
    extension(EXTENSION_OID.extendedKeyUsage, der.sequence(...usages.map(der.oid))),
    extension(EXTENSION_OID.subjectAltName, der.sequence(...hosts.map(subjectAltName))),
  ];
}

function signCertificate(
  { name, keyId, privateKey }: Authority,
  { subject, key, validity, serial, extensions }: Template,
): string {
  const { hash, algorithm } = signatureAlgorithmFor(keyTypeOf(privateKey));
  const keyIds = [extension(EXTENSION_OID.subjectKeyId, der.octets(key.id))];
  if (keyId.length > 0) keyIds.push(extension(EXTENSION_OID.authorityKeyId, der.sequence(der.implicit(0, keyId))));
  const tbsCertificate = der.sequence(
    der.explicit(0, der.integer(Buffer.of(2))),
    der.integer(serial),
    algorithm,
    name,
    validity,
    subject,
    key.spki,
    der.explicit(3, der.sequence(...extensions, ...keyIds)),
  );
  const signature = sign(hash, der.encode(tbsCertificate), privateKey);
  return toPem(der.encode(der.sequence(tbsCertificate, algorithm, der.bits(signature))));
}

interface PublicKeyInfo {
  spki: der.Der;
  id: Buffer;
}

function publicKeyInfo(key: KeyObject): PublicKeyInfo {
  const spki = key.export({ type: 'spki', format: 'der' });
  return { spki: der.decode(spki), id: createHash('sha256').update(spki).digest().subarray(0, 20) };
}

function signatureAlgorithmFor(keyType: string): { hash: string; algorithm: der.Der } {
  if (keyType.startsWith('rsa'))
    return { hash: 'sha256', algorithm: der.sequence(der.oid(OID.rsaWithSha256), der.NULL) };
  if (keyType === 'ecdsa-p384') return { hash: 'sha384', algorithm: der.sequence(der.oid(OID.ecdsaWithSha384)) };
  if (keyType === 'ecdsa-p521') return { hash: 'sha512', algorithm: der.sequence(der.oid(OID.ecdsaWithSha512)) };
  return { hash: 'sha256', algorithm: der.sequence(der.oid(OID.ecdsaWithSha256)) };
}

function distinguishedName(commonName: string): der.Der {
  const attribute = (id: string, value: string): der.Der => der.set(der.sequence(der.oid(id), der.utf8(value)));
  return der.sequence(attribute(OID.organization, ORGANIZATION), attribute(OID.commonName, commonName));
}

function subjectAltName(host: string): der.Der {
  return isIpAddress(host) ? der.implicit(7, ipToBytes(host)) : der.implicit(2, Buffer.from(host));
}

function extension(id: string, value: der.Der): der.Der {
  return der.sequence(der.oid(id), der.octets(der.encode(value)));
}

function criticalExtension(id: string, value: der.Der): der.Der {
  return der.sequence(der.oid(id), der.TRUE, der.octets(der.encode(value)));
}
