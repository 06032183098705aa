// Reads DER as strictly as Go does; node-forge and OpenSSL both forgive more. Bytes are latin1 strings, which compare with ===.

export const TAG = { boolean: 1, integer: 2, bits: 3, octets: 4, oid: 6, sequence: 0x30, set: 0x31 };

/** So Go refuses identifiers that are made from a UUID. */
const LARGEST_ARC = 2 ** 31 - 1;

export interface Element {
  tag: number;
  content: string;
}

export class MalformedDer extends Error {}

/** The elements that stand side by side in these bytes. It does not descend, so nesting costs nothing. */
export function readElements(bytes: string): Element[] {
  const elements: Element[] = [];
  let position = 0;
  while (position < bytes.length) {
    const tag = bytes.charCodeAt(position++);
    let length = bytes.charCodeAt(position++);
    if (length >= 0x80) {
      const digits = bytes.slice(position, position + length - 0x80);
      position += length - 0x80;
      length = toNumber(digits);
      if (length < 0x80 || digits.startsWith('\0')) throw new MalformedDer();
    }
    // Past the end the length is NaN, which fails this too.
    if (!(position + length <= bytes.length)) throw new MalformedDer();
    elements.push({ tag, content: bytes.slice(position, position + length) });
    position += length;
  }
  return elements;
}

export function contentOf(element: Element | undefined, tag: number): string {
  if (element?.tag !== tag) throw new MalformedDer();
  return element.content;
}

export function childrenOf(element: Element | undefined, tag = TAG.sequence): Element[] {
  return readElements(contentOf(element, tag));
}

export function readBoolean(element: Element | undefined): boolean {
  const content = contentOf(element, TAG.boolean);
  if (content !== '\xff' && content !== '\0') throw new MalformedDer();
  return content === '\xff';
}

/** An integer that may not be negative. */
export function readCount(element: Element | undefined): number {
  const content = contentOf(element, TAG.integer);
  if (content === '' || content.charCodeAt(0) >= 0x80) throw new MalformedDer();
  return toNumber(content);
}

/** In dotted form. */
export function readOid(element: Element | undefined): string {
  const content = contentOf(element, TAG.oid);
  let dotted = '';
  let arc = 0;
  for (let index = 0; index < content.length; index++) {
    const byte = content.charCodeAt(index);
    arc = arc * 0x80 + (byte & 0x7f);
    if (byte >= 0x80) continue;
    if (arc > LARGEST_ARC) throw new MalformedDer();
    // The first number holds two arcs.
    if (dotted !== '') dotted += `.${arc}`;
    else dotted = arc < 80 ? `${Math.floor(arc / 40)}.${arc % 40}` : `2.${arc - 80}`;
    arc = 0;
  }
  if (dotted === '' || arc !== 0) throw new MalformedDer();
  return dotted;
}

function toNumber(bytes: string): number {
  let value = 0;
  for (let index = 0; index < bytes.length; index++) value = value * 0x100 + bytes.charCodeAt(index);
  return value;
}
