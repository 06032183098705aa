import { createHash } from 'node:crypto';
import { LONGEST_NAME } from './job.ts';

export function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 8);
}

/** Of the ServiceAccount, the Role and the CronJob. */
export function defaultName(secretName: string): string {
  const name = `${secretName}-certgen`;
  if (name.length <= LONGEST_NAME && !name.includes('.')) return name;
  const suffix = `-${digest(secretName)}`;
  return name.replaceAll('.', '-').slice(0, LONGEST_NAME - suffix.length) + suffix;
}
