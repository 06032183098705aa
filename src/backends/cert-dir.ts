import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Failure, messageOf } from '../common/failure.ts';

export interface File {
  name: string;
  text: string;
  mode: number;
}

function inDirectory<T>(directory: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Failure(
      'input',
      `Cannot write to --cert-dir ${directory}: ${messageOf(error)}.`,
      'Give a writable folder, such as an emptyDir volume.',
    );
  }
}

/** Before any write to the cluster. */
export function prepareCertDir(directory: string): void {
  inDirectory(directory, () => {
    mkdirSync(directory, { recursive: true });
    accessSync(directory, constants.W_OK);
  });
}

export function staleFiles(directory: string, files: File[]): File[] {
  return inDirectory(directory, () =>
    files.filter(({ name, text, mode }) => !isCurrent(join(directory, name), text, mode)),
  );
}

export function writeFiles(directory: string, files: File[]): void {
  const draft = (index: number): string => join(directory, `.webhook-certgen-${process.pid}-${index}`);
  inDirectory(directory, () => {
    try {
      // All are written before the first is renamed, so that certificate and key change as nearly together as can be.
      for (const [index, { text, mode }] of files.entries()) {
        rmSync(draft(index), { force: true });
        writeFileSync(draft(index), text, { encoding: 'latin1', mode, flag: 'wx' });
      }
      for (const [index, { name }] of files.entries()) renameSync(draft(index), join(directory, name));
    } finally {
      for (const index of files.keys()) rmSync(draft(index), { force: true });
    }
  });
}

function isCurrent(path: string, text: string, mode: number): boolean {
  return existsSync(path) && (statSync(path).mode & 0o077 & ~mode) === 0 && readFileSync(path, 'latin1') === text;
}
