// Issues a self-signed CA and a serving certificate that is signed by it.

import { createHash, type KeyObject, randomBytes, sign } from 'node:crypto';
import { SECOND } from '../common/time.ts';
import { type Certificate, toPem } from './certificate.ts';
import * as der from './der-writer.ts';
import { EXT_KEY_USAGE_OID, EXTENSION_OID } from './extensions.ts';
import { ipToBytes, isIpAddress } from './hosts.ts';
import { encodeKey, generateKeys, type KeyEncoding, type KeyType } from './keys.ts';
import { BACKDATE, timeAfterIssue } from './lifetime.ts';

export interface CertificateRequest {
  hosts: readonly string[];
  keyType: KeyType;
  lifetime: number;
  /** The encoding of the private key. The default is pkcs8. */
  keyEncoding?: KeyEncoding;
  clientAuth?: boolean;
}

/** A CA, the only certificate that it ever signs, and that certificate's key, all in PEM. The CA's key is discarded. */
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
  rsaWithSha256: '1.2.840.113549.1.1.11',
};
const KEY_CERT_SIGN = der.bits(Buffer.of(0x04), 2);
const DIGITAL_SIGNATURE = der.bits(Buffer.of(0x80), 7);
const SIGNATURE_AND_ENCIPHERMENT = der.bits(Buffer.of(0xa0), 5);
const MAX_COMMON_NAME_LENGTH = 64;

const ORGANIZATION = 'webhook-certgen';

/** Returns true for a CA or a serving certificate that webhook-certgen has issued. */
export function isIssuedByUs({ x509 }: Certificate): boolean {
  return `${x509.issuer}`.split('\n').includes(`O=${ORGANIZATION}`);
}

export async function issueCertificate(
  request: CertificateRequest,
  now: number,
  newSerial = (): Buffer => randomBytes(16),
): Promise<IssuedCertificate> {
  const [caKeys, leafKeys] = await Promise.all([generateKeys(request.keyType), generateKeys(request.keyType)]);
  const ca = publicKeyInfo(caKeys.publicKey);
  const leaf = publicKeyInfo(leafKeys.publicKey);
  // Each CA gets a unique subject, because verifiers look up a CA by subject and a bundle can hold several of our CAs.
  const issuer = distinguishedName(`webhook-certgen CA ${ca.id.toString('hex', 0, 8)}`);
  const issuedAt = now - (now % SECOND);
  const { hash, algorithm } = signatureAlgorithmFor(request.keyType);

  const signCertificate = (subject: der.Der, key: PublicKeyInfo, extensions: der.Der[]): string => {
    const tbsCertificate = der.sequence(
      der.explicit(0, der.integer(Buffer.of(2))),
      der.integer(newSerial()),
      algorithm,
      issuer,
      der.sequence(der.time(issuedAt - BACKDATE), der.time(issuedAt + timeAfterIssue(request.lifetime))),
      subject,
      key.spki,
      der.explicit(
        3,
        der.sequence(
          ...extensions,
          extension(EXTENSION_OID.subjectKeyId, der.octets(key.id)),
          extension(EXTENSION_OID.authorityKeyId, der.sequence(der.implicit(0, ca.id))),
        ),
      ),
    );
    const signature = sign(hash, der.encode(tbsCertificate), caKeys.privateKey);
    return toPem(der.encode(der.sequence(tbsCertificate, algorithm, der.bits(signature))));
  };

  const usages = request.clientAuth
    ? [EXT_KEY_USAGE_OID.serverAuth, EXT_KEY_USAGE_OID.clientAuth]
    : [EXT_KEY_USAGE_OID.serverAuth];
  const commonName = request.hosts.find((host) => host.length <= MAX_COMMON_NAME_LENGTH) ?? 'webhook';
  return {
    ca: signCertificate(issuer, ca, [
      criticalExtension(EXTENSION_OID.basicConstraints, der.sequence(der.TRUE, der.integer(Buffer.of(0)))),
      criticalExtension(EXTENSION_OID.keyUsage, KEY_CERT_SIGN),
    ]),
    cert: signCertificate(distinguishedName(commonName), leaf, [
      criticalExtension(EXTENSION_OID.basicConstraints, der.sequence()),
      criticalExtension(
        EXTENSION_OID.keyUsage,
        request.keyType.startsWith('rsa') ? SIGNATURE_AND_ENCIPHERMENT : DIGITAL_SIGNATURE,
      ),
      extension(EXTENSION_OID.extendedKeyUsage, der.sequence(...usages.map(der.oid))),
      extension(EXTENSION_OID.subjectAltName, der.sequence(...request.hosts.map(subjectAltName))),
    ]),
    key: encodeKey(leafKeys.privateKey, request.keyEncoding ?? 'pkcs8'),
  };
}

interface PublicKeyInfo {
  spki: der.Der;
  id: Buffer;
}

function publicKeyInfo(key: KeyObject): PublicKeyInfo {
  const spki = key.export({ type: 'spki', format: 'der' });
  return { spki: der.decode(spki), id: createHash('sha256').update(spki).digest().subarray(0, 20) };
}

function signatureAlgorithmFor(type: KeyType): { hash: string; algorithm: der.Der } {
  if (type === 'ecdsa-p256') return { hash: 'sha256', algorithm: der.sequence(der.oid(OID.ecdsaWithSha256)) };
  if (type === 'ecdsa-p384') return { hash: 'sha384', algorithm: der.sequence(der.oid(OID.ecdsaWithSha384)) };
  return { hash: 'sha256', algorithm: der.sequence(der.oid(OID.rsaWithSha256), der.NULL) };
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
