// Builds DER values with node-forge's ASN.1 layer. Its X.509 layer is not used, because that supports only RSA.

import asn1 from 'node-forge/lib/asn1.js';

export type Der = ReturnType<typeof asn1.create>;
const { Class, Type } = asn1;

function primitive(type: number, bytes: string): Der {
  return asn1.create(Class.UNIVERSAL, type, false, bytes);
}

export const sequence = (...items: Der[]): Der => asn1.create(Class.UNIVERSAL, Type.SEQUENCE, true, items);
/** Wraps bytes that are already encoded in a SEQUENCE. 0x20 is the bit that marks a tag as constructed. */
export const rawSequence = (content: string): Der => primitive(Type.SEQUENCE | 0x20, content);
export const set = (...items: Der[]): Der => asn1.create(Class.UNIVERSAL, Type.SET, true, items);
export const explicit = (tag: number, item: Der): Der => asn1.create(Class.CONTEXT_SPECIFIC, tag, true, [item]);
export const implicit = (tag: number, bytes: Buffer): Der =>
  asn1.create(Class.CONTEXT_SPECIFIC, tag, false, bytes.toString('latin1'));
export const oid = (id: string): Der => primitive(Type.OID, asn1.oidToDer(id).getBytes());
export const octets = (bytes: Buffer): Der => primitive(Type.OCTETSTRING, bytes.toString('latin1'));
export const utf8 = (text: string): Der => primitive(Type.UTF8, Buffer.from(text).toString('latin1'));
export const bits = (bytes: Buffer, unused = 0): Der =>
  primitive(Type.BITSTRING, String.fromCharCode(unused) + bytes.toString('latin1'));
export const TRUE = primitive(Type.BOOLEAN, '\xff');
export const NULL = primitive(Type.NULL, '');

/**
 * Returns a non-negative INTEGER in the minimal encoding, which Go requires. node-forge alone would strip only one
 * leading zero, and would never add one.
 */
export function integer(magnitude: Buffer): Der {
  const digits = magnitude.toString('latin1').replace(/^\0+/, '');
  return primitive(Type.INTEGER, digits !== '' && digits.charCodeAt(0) < 0x80 ? digits : `\0${digits}`);
}

/** Returns a UTCTime for dates through 2049 and a GeneralizedTime from 2050, as RFC 5280 requires. */
export function time(milliseconds: number): Der {
  const date = new Date(milliseconds);
  return date.getUTCFullYear() < 2050
    ? primitive(Type.UTCTIME, asn1.dateToUtcTime(date))
    : primitive(Type.GENERALIZEDTIME, asn1.dateToGeneralizedTime(date));
}

export function encode(value: Der): Buffer {
  return Buffer.from(asn1.toDer(value).getBytes(), 'latin1');
}

export function decode(bytes: Buffer): Der {
  // By default, node-forge decodes a key's BIT STRING whenever its content happens to look like ASN.1.
  return asn1.fromDer(bytes.toString('latin1'), { decodeBitStrings: false });
}
