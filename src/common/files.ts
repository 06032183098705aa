import { readFileSync } from 'node:fs';
import { Failure, messageOf, systemCode } from './failure.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

export function unreadableFile(path: string, error: unknown): Failure {
  return new Failure(
    'input',
    `Cannot read ${path}: ${CAUSES[systemCode(error)] ?? messageOf(error)}.`,
    'Check the path.',
  );
}

export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw unreadableFile(path, error);
  }
}
