// The parts of a certificate as they are encoded, for Go compares bytes where OpenSSL compares meanings.
import {
  childrenOf,
  contentOf,
  type Element,
  MalformedDer,
  readCount,
  readElements,
  readOid,
  TAG,
} from './der-reader.ts';
import { type Extensions, readExtensions } from './extensions.ts';

export interface Algorithm {
  id: string;
  parameters: Element | undefined;
}

export interface Fields {
  version: number;
  serial: string;
  signatureAlgorithm: Algorithm;
  issuer: string;
  subject: string;
  /** The values in the issuer and the subject. */
  nameValues: Element[];
  keyAlgorithm: Algorithm;
  /** The curve, if the key names one. */
  curve: string | undefined;
  key: string;
  extensions: Extensions;
}

const VERSION_TAG = 0xa0;
const EXTENSIONS_TAG = 0xa3;
const NO_ALGORITHM: Algorithm = { id: '', parameters: undefined };

/** Stands in for the fields of a certificate that is not well encoded. */
export const NO_FIELDS: Fields = {
  version: 0,
  serial: '',
  signatureAlgorithm: NO_ALGORITHM,
  issuer: '',
  subject: '',
  nameValues: [],
  keyAlgorithm: NO_ALGORITHM,
  curve: undefined,
  key: '',
  extensions: readExtensions([]),
};

export function readFields(der: Buffer): Fields | undefined {
  try {
    const [certificate, trailing] = readElements(der.toString('latin1'));
    return trailing ? undefined : readBody(childrenOf(childrenOf(certificate)[0]));
  } catch (error) {
    if (error instanceof MalformedDer) return undefined;
    throw error;
  }
}

function readBody(parts: Element[]): Fields {
  const version = parts[0]?.tag === VERSION_TAG ? readCount(childrenOf(parts.shift(), VERSION_TAG)[0]) + 1 : 1;
  const [serial, signatureAlgorithm, issuer, , subject, keyInfo, ...optional] = parts;
  const [algorithm, key] = childrenOf(keyInfo);
  const keyAlgorithm = readAlgorithm(algorithm);
  const extensions = version === 3 && optional.find(({ tag }) => tag === EXTENSIONS_TAG);
  return {
    version,
    serial: contentOf(serial, TAG.integer),
    signatureAlgorithm: readAlgorithm(signatureAlgorithm),
    issuer: contentOf(issuer, TAG.sequence),
    subject: contentOf(subject, TAG.sequence),
    nameValues: [...readNameValues(issuer), ...readNameValues(subject)],
    keyAlgorithm,
    curve: keyAlgorithm.parameters?.tag === TAG.oid ? readOid(keyAlgorithm.parameters) : undefined,
    key: contentOf(key, TAG.bits).slice(1),
    extensions: readExtensions(extensions ? childrenOf(childrenOf(extensions, EXTENSIONS_TAG)[0]) : []),
  };
}

export function readAlgorithm(element: Element | undefined): Algorithm {
  const [id, parameters] = childrenOf(element);
  return { id: readOid(id), parameters };
}

function readNameValues(name: Element | undefined): Element[] {
  const values: Element[] = [];
  for (const set of childrenOf(name)) {
    for (const attribute of childrenOf(set, TAG.set)) values.push(...childrenOf(attribute).slice(1));
  }
  return values;
}
