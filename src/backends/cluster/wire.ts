// JSON for the API server. A CRD's schema may hold an int64 that a JavaScript number would round, and we write it back.
import { parseJson } from '../../common/json.ts';

const MARK = `int64-${Math.random().toString(36).slice(2)}:`;
const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

export function fromWire(text: string): unknown {
  if (!/\d{16}/.test(text)) return parseJson(text);
  return parseJson(
    text.replace(STRING_OR_LONG_INTEGER, (token) => (token.startsWith('"') ? token : `"${MARK}${token}"`)),
  );
}

export function toWire(value: unknown): string {
  return JSON.stringify(value).replace(new RegExp(`"${MARK}(-?\\d+)"`, 'g'), '$1');
}
