import { getSystemErrorMap } from 'node:util';
import { messageOf, systemCode } from './failure.ts';

/** Such as "too many open files (EMFILE)". Node's own message often has only the code. */
export function describeSystemError(error: unknown): string {
  const code = systemCode(error);
  const known = [...getSystemErrorMap().values()].find(([name]) => name === code);
  return known ? `${known[1]} (${code})` : messageOf(error).trim().replace(/\.$/, '');
}
