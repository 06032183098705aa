// The signatures and keys that Go accepts. Key types are named as keyTypeOf names them.
import { childrenOf, type Element, MalformedDer, readCount } from './der-reader.ts';
import { type Algorithm, readAlgorithm } from './fields.ts';

const SMALLEST_RSA = 1024;
const LARGEST_RSA = 8192;
const SERVER_KEYS = ['ecdsa-p256', 'ecdsa-p384', 'ecdsa-p521', 'ed25519'];
const P224 = 'ecdsa-secp224r1';

const ACCEPTED_SIGNATURES = [
  '1.2.840.10045.4.3.2', // ECDSA with SHA-256
  '1.2.840.10045.4.3.3', // ECDSA with SHA-384
  '1.2.840.10045.4.3.4', // ECDSA with SHA-512
  '1.2.840.113549.1.1.11', // RSA with SHA-256
  '1.2.840.113549.1.1.12', // RSA with SHA-384
  '1.2.840.113549.1.1.13', // RSA with SHA-512
  '1.3.101.112', // Ed25519
];
const WEAK_SIGNATURES: Record<string, string> = {
  '1.2.840.113549.1.1.4': 'MD5',
  '1.2.840.113549.1.1.5': 'SHA-1',
  '1.2.840.10045.4.1': 'SHA-1',
  '1.2.840.113549.1.1.14': 'SHA-224',
  '1.2.840.10045.4.3.1': 'SHA-224',
};
const RSA_PSS = '1.2.840.113549.1.1.10';
const PSS_TAG = { hash: 0xa0, mask: 0xa1, salt: 0xa2 };
/** Of SHA-256, SHA-384 and SHA-512. */
const HASH_LENGTHS: Record<string, number> = {
  '2.16.840.1.101.3.4.2.1': 32,
  '2.16.840.1.101.3.4.2.2': 48,
  '2.16.840.1.101.3.4.2.3': 64,
};

/** The algorithm's name if Go refuses it. Fits after "signed with". */
export function refusedSignature({ id, parameters }: Algorithm): string | undefined {
  if (ACCEPTED_SIGNATURES.includes(id)) return undefined;
  if (id === RSA_PSS)
    return isPlainPss(parameters) ? undefined : 'RSA-PSS with a salt or hash that Go does not support';
  return WEAK_SIGNATURES[id] ?? `an algorithm that Go does not support (${id})`;
}

/** One hash throughout, and a salt as long as the hash. OpenSSL 3.0 makes a longer one unless told. */
function isPlainPss(parameters: Element | undefined): boolean {
  try {
    const [hash, mask, salt] = childrenOf(parameters);
    const hashId = readAlgorithm(childrenOf(hash, PSS_TAG.hash)[0]).id;
    const maskHashId = readAlgorithm(readAlgorithm(childrenOf(mask, PSS_TAG.mask)[0]).parameters).id;
    return maskHashId === hashId && readCount(childrenOf(salt, PSS_TAG.salt)[0]) === HASH_LENGTHS[hashId];
  } catch (error) {
    // What is left out means SHA-1.
    if (error instanceof MalformedDer) return false;
    throw error;
  }
}

/** NaN for another kind of key, RSA-PSS keys included. */
function rsaBits(keyType: string): number {
  return keyType.startsWith('rsa-') ? Number(keyType.slice('rsa-'.length)) : Number.NaN;
}

export function isServerKey(keyType: string): boolean {
  return SERVER_KEYS.includes(keyType) || rsaBits(keyType) >= SMALLEST_RSA;
}

export function isCaKey(keyType: string): boolean {
  return isServerKey(keyType) || keyType === P224;
}

/** The limit holds for what a server sends, not for the bundle. */
export function isTooLargeToServe(keyType: string): boolean {
  return rsaBits(keyType) > LARGEST_RSA;
}
