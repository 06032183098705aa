// JSON for the API server. A CRD's schema stays bytes: parsed, it takes many times the memory, and it may hold an int64
// that a JavaScript number would round. Nothing here looks into it, and an update has to send it back.
import { parseJson } from '../../common/json.ts';

const SCHEMA_START = Buffer.from('"openAPIV3Schema":');
const MARK = `schema-${Math.random().toString(36).slice(2)}:`;
const [QUOTE, BACKSLASH, OPENING, CLOSING] = Buffer.from('"\\{}');

class Schema {
  constructor(readonly bytes: Buffer) {}
}

export function fromWire(body: Buffer): unknown {
  const schemas: Schema[] = [];
  let text = '';
  let position = 0;
  for (let key = body.indexOf(SCHEMA_START); key >= 0; key = body.indexOf(SCHEMA_START, position)) {
    const start = key + SCHEMA_START.length;
    const end = endOfObject(body, start);
    text += body.toString('utf8', position, start);
    if (end > start) text += `"${MARK}${schemas.push(new Schema(body.subarray(start, end))) - 1}"`;
    position = end;
  }
  text += body.toString('utf8', position);
  if (schemas.length === 0) return parseJson(text);
  return parseJson(text, (_key, value) =>
    typeof value === 'string' && value.startsWith(MARK) ? schemas[Number(value.slice(MARK.length))] : value,
  );
}

/** Just past the object that follows `start`. With none there, or one that is cut short, `start` itself. */
function endOfObject(body: Buffer, start: number): number {
  let index = start;
  // The API server indents its answers for clients that it takes for a browser or for curl.
  while (body[index] === 0x20) index++;
  if (body[index] !== OPENING) return start;
  let depth = 0;
  let inString = false;
  for (; index < body.length; index++) {
    const byte = body[index];
    if (byte === BACKSLASH) index++;
    else if (byte === QUOTE) inString = !inString;
    else if (!inString && byte === OPENING) depth++;
    else if (!inString && byte === CLOSING && --depth === 0) return index + 1;
  }
  return start;
}

/** In pieces, so that no schema is copied. */
export function toWire(value: unknown): Buffer[] {
  const schemas: Buffer[] = [];
  const text = JSON.stringify(value, (_key, child: unknown) => {
    if (!(child instanceof Schema)) return child;
    schemas.push(child.bytes);
    return MARK;
  });
  return text.split(`"${MARK}"`).flatMap((piece, index) => [Buffer.from(piece), ...schemas.slice(index, index + 1)]);
}
