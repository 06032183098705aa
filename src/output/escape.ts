// Names and messages come from users and servers, and must not forge a line or steer a terminal.
import { unicodeEscape } from '../common/json.ts';

export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, unicodeEscape);
}

/** Parses to the same value. JSON.stringify by itself escapes only the controls below U+0020. */
export function printableJson(value: object, indent = 0): string {
  return JSON.stringify(value, null, indent).split('\n').map(printable).join('\n');
}
